"""Streamlit components made from the ES modules and style sheets in web/."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from uqcxr.presentation import palette
from uqcxr.ui import access

WEB = Path(__file__).with_name("web")

_SHARED_STYLES = ("shared/base.css", "viewer/viewer.css", "viewer/findings.css")
# Streamlit runs a component's code from a blob, where a relative import would not resolve.
_LOADER = """
const loading = import(new URL("scripts/{module}", document.baseURI));
export default async (given) => (await loading).default(given);
"""


def component(module: str, *styles: str) -> Callable[..., Any]:
    """Return what mounts a module's default export. Paths are relative to web/."""
    sheets = [(WEB / name).read_text(encoding="utf-8") for name in (*_SHARED_STYLES, *styles)]
    return st.components.v2.component(
        module.removesuffix(".js").replace("/", "_"),
        js=_LOADER.format(module=module),
        css="\n".join(sheets),
    )


def show_page(name: str, **data: object) -> None:
    """Fill the window with web/NAME/NAME-page.js, and follow it to a case or to the worklist."""
    st.html("<style>.stApp { --page-padding: 0; --page-gap: 0; }</style>")
    styles = sorted(path.relative_to(WEB).as_posix() for path in WEB.glob(f"{name}/*.css"))
    mount = component(f"{name}/{name}-page.js", "shared/page.css", *styles)
    shown = mount(key=name, data=data | {"account": access.account()}, on_go_change=lambda: None)
    if shown.go == "worklist":
        st.switch_page("pages/worklist.py")
    elif shown.go:
        st.switch_page("pages/reading.py", query_params={"case": str(shown.go)})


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
        "drawn": palette.DRAWN,
    }
    named = (*colours.items(), *palette.CALL_COLOURS.items(), *palette.TIER_COLOURS.items())
    return " ".join(f"--{name}: {colour};" for name, colour in named)
