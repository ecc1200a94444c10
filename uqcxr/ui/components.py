"""Streamlit components made from the ES modules and style sheets in assets/."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from uqcxr.paths import ASSETS
from uqcxr.plots import palette

SCRIPTS = "scripts"
"""The address under which the server offers the modules."""

_SHARED_STYLES = ("viewer/base.css", "viewer/viewer.css", "viewer/findings.css")
# Streamlit runs a component's code from a blob, where a relative import would not resolve.
_LOADER = """
const loading = import(new URL("{url}", document.baseURI));
export default async (given) => (await loading).default({{ ...given, data: given.data[0] }});
"""


def component(module: str, *styles: str) -> Callable[..., Any]:
    """Return what mounts a module's default export. Paths are relative to assets/."""
    sheets = [(ASSETS / name).read_text(encoding="utf-8") for name in (*_SHARED_STYLES, *styles)]
    mount = st.components.v2.component(
        module.removesuffix(".js").replace("/", "_"),
        js=_LOADER.format(url=f"{SCRIPTS}/{module}"),
        css="\n".join(sheets),
    )
    # Streamlit imports pandas and Arrow to look for tables in a dict, but passes a tuple as it is.
    return lambda *, data=None, **options: mount(data=(data,), **options)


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
