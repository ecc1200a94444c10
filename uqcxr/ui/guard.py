"""What every request passes before Streamlit or a route sees it."""

import re
import secrets
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from uqcxr.ui import access
from uqcxr.ui.owner import is_own_connection
from uqcxr.ui.router import PAGES

KEY = secrets.token_urlsafe(24)
"""Without sign-in, it admits a browser whose connection is not seen to be this account's."""

# Any other path is closed, such as /media, which Streamlit serves without asking who is there.
_PUBLIC = re.compile(
    r"/(static/.+|scripts/.+|favicon\.png|manifest\.json|(_stcore/)?health|IHEInvokeImageDisplay)"
)
_PAGES = re.compile(rf"(/({'|'.join(PAGES)}))?/?|/(_stcore/stream|auth/log(in|out)|oauth2callback)")
_DATA = re.compile(r"/(api|_stcore/upload_file)/.+")
# Streamlit's dialog for a lost connection would take the keyboard, in the middle of a note.
_HOST_CONFIG = {"allowedOrigins": [], "useExternalAuthToken": False, "blockErrorDialogs": True}
_HEADERS = {
    # The browser itself then refuses to ask another host for anything.
    "Content-Security-Policy": (
        "default-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
        "script-src 'self' blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_NOT_THE_OWNER = (
    "This uqcxr answers only to the account that started it. From another account, or through a "
    "forwarded port, open the link with a key that it printed when it started."
)


class Guard:
    """ASGI middleware. `base` is the path that the app is served under, such as "" or "/cxr"."""

    def __init__(self, app: ASGIApp, base: str = "") -> None:
        self.app = app
        self.base = base

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        answer = self.app
        if scope["type"] != "lifespan" and (own := await self._own_answer(HTTPConnection(scope))):
            answer = own if scope["type"] == "http" else WebSocketClose(1008)
        await answer(scope, receive, send_with_headers)

    async def _own_answer(self, request: HTTPConnection) -> Response | None:
        headers, path = request.headers, request.scope["path"].removeprefix(self.base)
        host = headers.get("host", "")
        if not access.policy().answers_to(host):
            return PlainTextResponse("This server does not answer to that host name.", 400)
        # Streamlit would look up the machine's public address to judge a foreign origin.
        if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if path == "/_stcore/host-config":
            return JSONResponse(_HOST_CONFIG)
        if _PUBLIC.fullmatch(path):
            return None
        if not (_PAGES.fullmatch(path) or _DATA.fullmatch(path)):
            return PlainTextResponse("Not found.", 404)
        if access.is_private():
            request.state.account = ""
            return await _unless_owner(request)
        # A page checks for itself, since it must show the way to sign in.
        request.state.account = access.account_of(request.cookies)
        if _DATA.fullmatch(path) and not request.state.account:
            return PlainTextResponse("You are signed out. Reload the page to sign in.", 403)
        return None


async def _unless_owner(request: HTTPConnection) -> Response | None:
    client, server = request.scope["client"], request.scope["server"]
    cookie = f"uqcxr-key-{server[1]}"
    if (key := request.query_params.get("key")) and _is_key(key):
        # The key leaves the address, so that a copied link to a case does not hold it.
        address = request.url.remove_query_params("key")
        onward = RedirectResponse(f"{address.path}?{address.query}".removesuffix("?"), 303)
        onward.set_cookie(cookie, KEY, httponly=True)
        return onward
    if _is_key(request.cookies.get(cookie, "")):
        return None
    # Uvicorn takes the client's address from this header, which anyone can write.
    is_direct = "x-forwarded-for" not in request.headers
    if is_direct and await run_in_threadpool(is_own_connection, client, server):
        return None
    return PlainTextResponse(_NOT_THE_OWNER, 403)


def _is_key(given: str) -> bool:
    return secrets.compare_digest(given.encode(), KEY.encode())
