"""The pages' HTTP routes: a POST to /api/GROUP/NAME calls the function of that name.

A route takes one validated request and returns JSON or a file. The guard has already checked who
is asking. The other end is web/shared/client.js.
"""

import json
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any, TypeVar, get_type_hints
from urllib.parse import quote, unquote

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.responses import PlainTextResponse, Response

from uqcxr.errors import UqcxrError
from uqcxr.imaging.limits import MEGABYTE

MOST_BYTES = 512 * MEGABYTE

Answer = dict[str, Any]

# Each is imported on first use, so that the home page does not wait for the database's libraries.
_GROUPS = {
    "analyse": "uqcxr.ui.analyse.routes",
    "downloads": "uqcxr.ui.downloads",
    "labels": "uqcxr.ui.evidence.label_routes",
    "reading": "uqcxr.ui.reading.reading_routes",
    "uploads": "uqcxr.ui.uploads",
    "worklist": "uqcxr.ui.reading.worklist_routes",
}


class ExpiredError(UqcxrError):
    """The request is for something that the server no longer has, as after a restart."""


class Message(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, hide_input_in_errors=True)


class Request(Message):
    account: str = ""
    """The e-mail address that is signed in, if any. The server sets it, whatever was sent."""


_Route = TypeVar("_Route", bound=Callable[[Any], Answer | Response | None])
_routes: dict[tuple[str, str], tuple[Callable[[Any], Any], type[Request]]] = {}


def route(function: _Route) -> _Route:
    """Offer a function whose one parameter, `request`, is annotated with a kind of Request."""
    _routes[function.__module__, function.__name__] = function, get_type_hints(function)["request"]
    return function


def file_response(name: str, data: bytes, headers: Mapping[str, str] = {}) -> Response:
    # Streamlit would otherwise compress it, which takes seconds for a film.
    own = {"X-Name": quote(name, errors="replace"), "Content-Encoding": "identity"}
    return Response(data, media_type="application/octet-stream", headers={**own, **headers})


async def endpoint(http: HttpRequest) -> Response:
    if not (size := http.headers.get("content-length", "")).isdecimal():
        return PlainTextResponse("The request does not say how long it is.", 411)
    try:
        body = await http.body() if int(size) <= MOST_BYTES else None
    except ClientDisconnect:
        return Response(status_code=400)
    return await run_in_threadpool(_respond, http, body, int(size))


def _respond(http: HttpRequest, body: bytes | None, size: int) -> Response:
    if module := _GROUPS.get(http.path_params["group"], ""):
        import_module(module)
    if (found := _routes.get((module, http.path_params["name"]))) is None:
        return PlainTextResponse("Not found.", 404)
    function, kind = found
    try:
        # Beside a file, the request is in a header: it holds a name, and proxies log addresses.
        if header := http.headers.get("x-request"):
            sent = json.loads(unquote(header)) | {"data": body, "size": size}
        else:
            sent = json.loads(body or b"")
        request = kind.model_validate(sent | {"account": http.state.account})
    except (ValueError, TypeError) as error:
        cause = error.errors()[0]["msg"] if isinstance(error, ValidationError) else "Not an object"
        return PlainTextResponse(f"The server cannot read this request. {cause}.", 422)
    try:
        answer = function(request)
    except UqcxrError as error:
        return PlainTextResponse(str(error), 410 if isinstance(error, ExpiredError) else 409)
    if isinstance(answer, Response):
        return answer
    return Response(json.dumps(answer), media_type="application/json")
