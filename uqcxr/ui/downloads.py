"""Downloads that travel over the signed-in session. Streamlit's own have a public address."""

import base64
import secrets
from collections.abc import Callable
from typing import Any

import streamlit as st

from uqcxr.ui import shell
from uqcxr.ui.components import component

_save = component("viewer/download.js")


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
        content = base64.b64encode(made.encode() if isinstance(made, str) else made).decode()
        click = secrets.token_hex(8)
        _save(key=f"saving-{click}", data={"click": click, "name": file_name, "content": content})
