"""Streamlit components made from the ES modules and style sheets in assets/."""

import json
from collections.abc import Callable
from typing import Any

import streamlit as st

from uqcxr.paths import ASSETS
from uqcxr.presentation import palette

SCRIPTS = "scripts"
"""The address under which the server offers the modules."""

_SHARED_STYLES = ("viewer/base.css", "viewer/viewer.css", "viewer/findings.css")
# Streamlit runs a component's code from a blob, where a relative import would not resolve.
_LOADER = """
const load = (name) => import(new URL(`{scripts}/${{name}}`, document.baseURI));
const loading = Promise.all([load("{module}"), load("viewer/packet.js")]);
export default async (given) => {{
  const [module, {{ unpack }}] = await loading;
  return module.default({{ ...given, data: unpack(given.data) }});
}};
"""


def component(module: str, *styles: str) -> Callable[..., Any]:
    """Return what mounts a module's default export. Paths are relative to assets/."""
    sheets = [(ASSETS / name).read_text(encoding="utf-8") for name in (*_SHARED_STYLES, *styles)]
    mount = st.components.v2.component(
        module.removesuffix(".js").replace("/", "_"),
        js=_LOADER.format(scripts=SCRIPTS, module=module),
        css="\n".join(sheets),
    )
    return lambda *, data=None, **options: mount(data=packet(data), **options)


def packet(data: object) -> bytes:
    """Return JSON, a zero, and then any bytes in the data, which would be slow to send as text."""
    runs: list[bytes] = []

    def set_aside(run: object) -> object:
        if not isinstance(run, bytes):
            raise TypeError(f"A component cannot take a {type(run).__name__}.")
        start = sum(map(len, runs))
        runs.append(run)
        return {"$bytes": [start, len(run)]}

    text = json.dumps(data, default=set_aside)
    return b"".join([text.encode(), b"\0", *runs])


def colour_variables() -> str:
    """Return the palette as CSS declarations, which components inherit from the page."""
    colours: dict[str, str] = {
        "background": palette.BACKGROUND,
        "surface": palette.SURFACE,
        "raised": palette.RAISED,
        "border": palette.BORDER,
        "text": palette.TEXT,
        "muted": palette.MUTED,
        "accent": palette.ACCENT,
        "alert": palette.ALERT,
        "aleatoric": palette.ALEATORIC,
        "epistemic": palette.EPISTEMIC,
    } | {str(call): colour for call, colour in palette.CALL_COLOURS.items()}
    return " ".join(f"--{name}: {colour};" for name, colour in colours.items())
