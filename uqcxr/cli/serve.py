"""`uqcxr serve`."""

import os
import socket
import sys
from pathlib import Path
from typing import Annotated

import typer

from uqcxr.cli.console import BundleOption
from uqcxr.errors import ServerError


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
) -> None:
    """Start the web app."""
    from uqcxr.bundle import Bundle
    from uqcxr.imaging.decoding import warm_up
    from uqcxr.paths import APP_FOLDER

    opened = Bundle(bundle)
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
    streamlit(["run", str(APP_FOLDER / "app.py"), *options], prog_name="streamlit")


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
