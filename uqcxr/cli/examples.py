"""`uqcxr examples`."""

from typing import TYPE_CHECKING, Annotated

import typer

from uqcxr.cli.console import complain, progress_bar, tell
from uqcxr.errors import DownloadError

if TYPE_CHECKING:
    from uqcxr.examples import FilmSet


def examples(
    offline: Annotated[
        bool, typer.Option("--offline", help="List those at hand, and download nothing.")
    ] = False,
) -> None:
    """Download twelve public NIH films (5 MB), and print the path of every example.

    They go into examples/ in the data folder, if their SHA-256 is right. Behind a firewall, set
    UQCXR_EXAMPLES_MIRROR to the address of a folder that holds them.
    """
    from uqcxr.examples import available_examples

    if not (offline or fetch("examples")):
        raise typer.Exit(1)
    for example in available_examples():
        typer.echo(example.path)


def fetch(which: "FilmSet") -> bool:
    """Download what a set lacks, with progress. Return whether it is whole, or else say why not."""
    from uqcxr.examples import NIH_CREDIT, fetch_examples, nih_examples

    wanted = [each for each in nih_examples(which) if not each.is_whole()]
    try:
        with progress_bar() as progress:
            task = progress.add_task("Fetching", total=len(wanted))
            fetch_examples(wanted, lambda: progress.advance(task))
    except DownloadError as error:
        complain(str(error))
        return False
    tell(f"The PNG films are from {NIH_CREDIT}")
    return True
