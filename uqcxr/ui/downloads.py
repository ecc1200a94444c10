"""Files that a page offers to its own browser. Streamlit's downloads have a public address."""

import secrets
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import streamlit as st
from starlette.responses import Response

from uqcxr.ui import shell
from uqcxr.ui.api import ExpiredError, Request, file_response, route
from uqcxr.ui.components import component

_offers: WeakValueDictionary[str, Callable[[], Response]] = WeakValueDictionary()


def offer(key: str, respond: Callable[[], Response]) -> str:
    """Return a token that fetches the response, until the session ends or uses this key again."""
    token = secrets.token_hex(24)
    _offers[token] = st.session_state[f"offer-{key}"] = respond
    return token


class Offered(Request):
    token: str


@route
def offered(request: Offered) -> Response:
    if (respond := _offers.get(request.token)) is None:
        raise ExpiredError("The server no longer has this file. Reload the page.")
    return respond()


@shell.fragment
def download_button(
    label: str,
    data: bytes | str | Callable[[], bytes | str],
    file_name: str,
    *,
    key: str,
    **options: Any,
) -> None:
    """Show a button that saves a file. A callable runs only on a click; options are st.button's."""
    if st.button(label, key=key, **{"icon": ":material/download:", **options}):
        made = data() if callable(data) else data
        content = made.encode() if isinstance(made, str) else made
        token = offer(key, lambda: file_response(file_name, content))
        component("shared/download.js")(key=f"saving-{token}", data={"token": token})
