"""`uqcxr serve`."""

import os
import signal
import socket
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uqcxr.cli.console import BundleOption, complain, tell
from uqcxr.errors import ServerError

if TYPE_CHECKING:
    from uqcxr.review.settings import Settings


def serve(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 8501,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs sign-in.")
    ] = "127.0.0.1",
    bundle: BundleOption = None,
    films: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            help="Your copy of NIH's films, for the Errors page.",
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the app, if there is a desktop.")] = True,
    dicom_port: Annotated[
        int | None, typer.Option(metavar="PORT", help="Receive films by DICOM on this port.")
    ] = None,
    dicom_host: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Receive there. Any but loopback needs --sender."),
    ] = None,
    sender: Annotated[
        list[str] | None, typer.Option(metavar="AE@ADDRESS", help="Who may send; may be repeated.")
    ] = None,
    send_to: Annotated[
        list[str] | None,
        typer.Option(metavar="AE@HOST:PORT", help="Send results there; may be repeated."),
    ] = None,
    watch: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            resolve_path=True,
            help="Follow this folder; may be repeated.",
        ),
    ] = None,
    silent: Annotated[
        bool | None, typer.Option(help="Analyse and record, but show and send nothing.")
    ] = None,
) -> None:
    """Start the web app, and what settings.toml in the data folder asks for. Flags override it."""
    from uqcxr.bundle import Bundle
    from uqcxr.imaging.decoding import warm_up
    from uqcxr.paths import APP_FOLDER
    from uqcxr.review.settings import load_settings

    dicom = {"port": dicom_port, "host": dicom_host, "senders": sender, "send_to": send_to}
    settings = load_settings(silent=silent, folders=watch, dicom=dicom)
    opened = settings.applied_to(Bundle(bundle))
    _ = opened.fitted  # A bundle that gives no answers says so here, not on the page.
    os.environ["UQCXR_BUNDLE"] = str(opened.folder.resolve())
    if films:
        os.environ["UQCXR_FILMS"] = str(films.resolve())
    if browser and sys.stderr.isatty() and _has_desktop():
        os.environ["UQCXR_OPEN_BROWSER"] = "1"
    _require_free(host, port)
    warm_up()  # The example's decoder starts on another core while Streamlit is imported.

    from streamlit.web.cli import main as streamlit

    options = [f"--server.address={host}", f"--server.port={port}"]
    # Uvicorn raises a signal again once it has stopped. By default, SIGINT would then count as a
    # failure, and SIGTERM would end the process in the middle of sending a result.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    with _service(settings):
        streamlit(["run", str(APP_FOLDER / "app.py"), *options], prog_name="streamlit")


def _service(settings: "Settings") -> AbstractContextManager[object]:
    """Without one, the start does not wait for the database's libraries."""
    from uqcxr.pacs.inbox import Inbox

    has_work = settings.receives or settings.destinations or settings.keep_films_days
    if not (has_work or Inbox().waiting()):
        return nullcontext()
    from uqcxr.pacs.service import Service
    from uqcxr.pacs.status import arrangement
    from uqcxr.review.store import open_store
    from uqcxr.ui.shell import load_analyzer

    for name, value in arrangement().items():
        tell(f"{name}: {value}")
    return Service(open_store(), settings, load_analyzer, complain)


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ))


def _require_free(host: str, port: int) -> None:
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name != "nt")
        try:
            probe.bind((host, port))
        except OSError as error:
            raise ServerError(
                f"Cannot listen on port {port} of {host}: {error.strerror}. "
                "If uqcxr is already running there, use that; or give another --port or --host."
            ) from error
