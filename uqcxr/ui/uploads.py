"""Files from a browser, one a request. The other end is assets/viewer/uploads.js.

Streamlit's uploader would hold a whole batch, in memory and in temporary files, before the first
result, and drop it when the reader turns to another page.
"""

import secrets
from collections.abc import Callable, Iterable
from urllib.parse import unquote
from weakref import WeakValueDictionary

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from uqcxr.errors import UqcxrError
from uqcxr.imaging.inputs import Input
from uqcxr.imaging.limits import MEGABYTE
from uqcxr.imaging.sources import is_table, uploaded_inputs

ADDRESS = "uploads"
MOST_BYTES = 512 * MEGABYTE

_by_token: WeakValueDictionary[str, "Inbox"] = WeakValueDictionary()


class Inbox:
    """Open for as long as it is kept in a session's state, to the browser that is told its token.

    `take` gets what one upload holds, outside any script run. The browser gets its result as
    JSON, or a UqcxrError's message, and only then sends the next file.
    """

    def __init__(self, take: Callable[[Iterable[Input]], object]) -> None:
        self.take = take
        self.address = {"path": ADDRESS, "token": secrets.token_urlsafe(32)}
        _by_token[self.address["token"]] = self


async def receive(request: Request) -> Response:
    """The name travels in a header, since it may be a patient's and proxies log addresses."""
    if (inbox := _by_token.get(request.headers.get("x-inbox", ""))) is None:
        return PlainTextResponse("This page's session has ended. Reload it.", 403)
    if not (size := request.headers.get("content-length", "")).isdigit():
        return PlainTextResponse("The upload does not say how long it is.", 411)
    name = unquote(request.headers.get("x-name", "")) or "film"
    try:
        fits = int(size) <= MOST_BYTES
        files = _contents(name, await request.body()) if fits else [_too_large(name, int(size))]
        return JSONResponse(await run_in_threadpool(inbox.take, files))
    except UqcxrError as error:
        return PlainTextResponse(str(error), 409)
    except ClientDisconnect:
        return Response(status_code=400)


def _contents(name: str, data: bytes) -> Iterable[Input]:
    in_a_folder = "/" in name
    files = uploaded_inputs([(name, data)])
    return (file for file in files if not (in_a_folder and is_table(file)))


def _too_large(name: str, size: int) -> Input:
    reason = (
        f"The file is too large to upload: {size / MEGABYTE:,.0f} MB, and the limit is "
        f"{MOST_BYTES // MEGABYTE} MB. `uqcxr predict` and `uqcxr ingest` take larger ZIPs."
    )
    return Input.failed(name, reason, None)
