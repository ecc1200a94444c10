"""What every request passes before Streamlit sees it."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from uqcxr.ui import access

# Streamlit answers these without asking who is signed in, and no page needs them.
_CLOSED = re.compile(r"/(media|_stcore/(metrics|agent))(/|$)")
_UPLOAD = re.compile(r"/_stcore/upload_file/(?P<session>[^/]*)")
_HEADERS = {
    # The browser itself then refuses to ask another host for anything.
    "Content-Security-Policy": (
        "default-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
        "script-src 'self' blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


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
        if scope["type"] != "lifespan" and (refusal := self._refusal(scope)):
            answer = refusal if scope["type"] == "http" else WebSocketClose(1008)
        await answer(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers, path = Headers(scope=scope), scope["path"].removeprefix(self.base)
        host = headers.get("host", "")
        if not access.policy().answers_to(host):
            return PlainTextResponse("This server does not answer to that host name.", 400)
        # Streamlit would look up the machine's public address to judge a foreign origin.
        if "origin" in headers and urlsplit(headers["origin"]).netloc != host:
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if _CLOSED.match(path):
            return PlainTextResponse("Not found.", 404)
        if (upload := _UPLOAD.match(path)) and not access.may_upload(upload["session"]):
            return PlainTextResponse("Sign in first.", 403)
        return None
