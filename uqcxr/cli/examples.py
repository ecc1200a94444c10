"""`uqcxr examples`."""

from typing import Annotated

import typer

from uqcxr.cli.console import complain, progress_bar, tell
from uqcxr.errors import DownloadError


def examples(
    offline: Annotated[
        bool, typer.Option("--offline", help="List those at hand, and download nothing.")
    ] = False,
) -> None:
    """Download twelve public NIH films (5 MB), and print the path of every example."""
    from uqcxr.examples import NIH_CREDIT, available_examples, fetch_examples, nih_examples

    if not offline:
        try:
            with progress_bar() as progress:
                task = progress.add_task("Fetching", total=len(nih_examples()))
                fetch_examples(lambda: progress.advance(task))
        except DownloadError as error:
            complain(str(error))
            raise typer.Exit(1) from None
        tell(f"The PNG films are from {NIH_CREDIT}")
    for example in available_examples():
        typer.echo(example.path)
