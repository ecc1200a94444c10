"""`uqcxr demo`: the app on public films, apart from all that a site has."""

import os
import secrets
import shutil
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from uqcxr.cli.console import progress_bar, tell
from uqcxr.cli.examples import fetch
from uqcxr.cli.serve import serve

# Of uqcxr's variables, only these reach the demo. Any other may lead to a site's data.
_KEPT_VARIABLES = ("UQCXR_RUNTIME", "UQCXR_EXAMPLES_MIRROR")


def demo(
    all_films: Annotated[
        bool, typer.Option("--all", help="Fetch all 340 films (140 MB), for the Errors page.")
    ] = False,
    offline: Annotated[
        bool, typer.Option("--offline", help="Use the films at hand, and download nothing.")
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="The port to listen on; by default any free one."),
    ] = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The model; by default the one shipped.")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the app, if there is a desktop.")] = True,
) -> None:
    """Show the app on public films, with a tour. They are fetched once (10 MB); no case is kept.

    It listens on this computer only, and may run beside `uqcxr serve`. The films were chosen for
    the shipped model. After --all, `uqcxr serve` shows them on its Errors page too.
    """
    if all_films and offline:
        raise typer.BadParameter("--all downloads films, which --offline forbids.")
    if not offline:
        fetch("all" if all_films else "demo")
    # A plain `kill` must also erase the worklist.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with _new_data_folder() as folder:
        _isolate(folder, bundle)
        _fill_worklist()
        serve(port=port or _free_port(), bundle=bundle, browser=browser)


@contextmanager
def _new_data_folder() -> Iterator[Path]:
    """Yield a folder that is erased afterwards, or by the next demo if this one is killed."""
    from filelock import FileLock, Timeout

    from uqcxr.paths import cache_folder

    parent = cache_folder().absolute() / "demos"
    parent.mkdir(parents=True, exist_ok=True)
    for earlier in parent.glob("*/"):
        with suppress(Timeout, PermissionError):
            with FileLock(earlier.with_suffix(".lock"), timeout=0):
                pass
            _erase(earlier)
    folder = parent / secrets.token_hex(8)
    try:
        with FileLock(folder.with_suffix(".lock")):
            folder.mkdir(mode=0o700)
            yield folder
    finally:
        _erase(folder)


def _erase(folder: Path) -> None:
    # Windows keeps a database that is still open. The next demo then erases it.
    shutil.rmtree(folder, ignore_errors=True)
    folder.with_suffix(".lock").unlink(missing_ok=True)


def _isolate(folder: Path, bundle: Path | None) -> None:
    """Make this process use `folder` for its data. It shares only fetched films and the cache."""
    from uqcxr.examples import DEMO_VARIABLE, examples_folder
    from uqcxr.paths import DEFAULT_BUNDLE, cache_folder

    own = {
        "UQCXR_HOME": folder,
        "UQCXR_CACHE": cache_folder(),
        "UQCXR_BUNDLE": bundle or DEFAULT_BUNDLE,
        DEMO_VARIABLE: examples_folder(),
        # A file that does not exist. A site's own holds its sign-in, and can set any variable.
        "STREAMLIT_SECRETS_FILES": f"{folder.name}.toml",
    }
    for name in list(os.environ):
        if name.startswith("UQCXR_") and name not in _KEPT_VARIABLES:
            del os.environ[name]
    os.environ.update({name: str(value) for name, value in own.items()})


def _fill_worklist() -> None:
    from uqcxr import examples
    from uqcxr.imaging.inputs import Input
    from uqcxr.review.ingest import ingest
    from uqcxr.review.store import open_store
    from uqcxr.ui import shell
    from uqcxr.ui.demo import how_to_fetch

    chosen = examples.nih_examples("demo")
    at_hand = [each for each in chosen if each.is_whole()]
    if len(at_hand) < len(chosen):
        tell(how_to_fetch(len(chosen) - len(at_hand)))
    films = [*at_hand, examples.offline_example(), examples.leg_example()]
    inputs = [Input.from_bytes(each.name, each.path.read_bytes()) for each in films]
    with progress_bar() as progress:
        task = progress.add_task("Analysing", total=len(inputs))
        for _ in ingest(open_store(), shell.load_analyzer(), inputs):
            progress.advance(task)


def _free_port() -> int:
    """On a new port, the browser has none of its switches and names from another run."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])
