"""What app.py adds to Streamlit's server: the guard, its own routes and the start."""

import ctypes
import gc
import os
import sys
import threading
import time
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.routing import Route

from uqcxr.errors import ServerError, UqcxrError
from uqcxr.imaging import decoding
from uqcxr.imaging.limits import MEGABYTE
from uqcxr.pacs.inbox import Inbox
from uqcxr.ui import access, api, shell, status
from uqcxr.ui.analyse.listed_file import example_file
from uqcxr.ui.components import WEB
from uqcxr.ui.guard import KEY, Guard

_HOME_PAGE_SECONDS = 3
_SWEEP_SECONDS = 60
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


def middleware() -> list[Middleware]:
    """Return the guard, or end the process if its settings would leave the server open."""
    try:
        access.policy()
    except ServerError as error:
        raise SystemExit(f"uqcxr: {error}") from None
    return [Middleware(Guard, base=_base())]


def routes() -> list[Route]:
    """Serve the pages' routes, and their scripts."""
    scripts = {path.relative_to(WEB).as_posix(): path for path in WEB.glob("*/*.js")}

    async def script(request: Request) -> Response:
        if (path := scripts.get(request.path_params["name"])) is None:
            return Response(status_code=404)
        headers = {"Cache-Control": "no-cache"}
        return FileResponse(path, media_type="text/javascript", headers=headers)

    return [
        # Streamlit serves its first page at the root only.
        Route(f"{_base()}/analyse", RedirectResponse(f"{_base()}/")),
        Route(f"{_base()}/scripts/{{name:path}}", script),
        Route(f"{_base()}/api/{{group}}/{{name}}", api.endpoint, methods=["POST"]),
        Route(f"{_base()}/health", status.health),
        Route(f"{_base()}/IHEInvokeImageDisplay", status.invoke_image_display),
    ]


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Say where the app is, and load the model while the browser loads the page."""
    link = f"{_url()}/?key={KEY}" if access.is_private() else _url()
    print(f"uqcxr is at {link} (Ctrl-C stops it)", file=sys.stderr, flush=True)  # noqa: T201
    if sys.platform == "linux":
        # glibc would keep the room that freed films took, in a pool for each browser's threads.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 8 * MEGABYTE)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 16 * MEGABYTE)
    for chore in (_prepare, _sweep):
        threading.Thread(target=chore, daemon=True).start()
    if os.environ.get("UQCXR_OPEN_BROWSER"):
        # Without the key, since every account can read a process's arguments.
        threading.Thread(target=webbrowser.open, args=[_url()], daemon=True).start()
    yield


def _prepare() -> None:
    """Make ready what the home page needs and, once no film waits, what the others do."""
    decoding.warm_up()
    try:
        example_file(shell.load_analyzer())
        # The libraries and the model stay for good, and every collection would stop to walk them.
        gc.freeze()
        time.sleep(_HOME_PAGE_SECONDS)
        while Inbox().is_busy():
            time.sleep(_HOME_PAGE_SECONDS)
        from uqcxr.ui.evidence import sources

        sources.warm_up()
    except UqcxrError as error:
        print(f"uqcxr: {error}", file=sys.stderr)  # noqa: T201


def _sweep() -> None:
    """Free closed tabs' films. Streamlit's way, after every run, would slow every click."""
    while True:
        time.sleep(_SWEEP_SECONDS)
        gc.collect()


def _base() -> str:
    return f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")


def _url() -> str:
    address, port = st.get_option("server.address"), st.get_option("server.port")
    if public_url := access.policy().public_url:
        return public_url.replace("{port}", str(port))
    scheme = "https" if st.get_option("server.sslCertFile") else "http"
    return f"{scheme}://{f'[{address}]' if ':' in address else address}:{port}{_base()}"
