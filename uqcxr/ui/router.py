"""The list of pages, and the frame around them."""

import streamlit as st

from uqcxr.paths import APP_FOLDER
from uqcxr.results import NOT_A_DEVICE
from uqcxr.ui import access, demo, shell
from uqcxr.ui.components import WEB, colour_variables
from uqcxr.ui.text import plain

PAGES = {
    "analyse": "Analyse",
    "worklist": "Worklist",
    "reading": "Reading",
    "summary": "Summary",
    "status": "Status",
    "performance": "Performance",
    "calibration": "Calibration",
    "uncertainty": "Uncertainty",
    "errors": "Errors",
    "about": "About",
}


def show_page() -> None:
    """Run the page that the address names, for a visitor who may see it."""
    pages = [
        st.Page(f"pages/{name}.py", title=title, default=name == "analyse")
        for name, title in PAGES.items()
        if (APP_FOLDER / f"pages/{name}.py").exists()
    ]
    user = access.account()
    page = st.navigation(pages, position="top" if user or access.is_private() else "hidden")
    # A Material icon would be fetched from Google, and an image file through /media.
    st.set_page_config(f"{page.title} · uqcxr", _asset("icon.svg"), layout="wide")
    st.logo(_asset("logo.svg"))
    st.html(f"<style>:root {{{colour_variables()}}} {_asset('shell.css')}</style>")
    with st.container(key="masthead", horizontal=True, vertical_alignment="center"):
        st.caption(NOT_A_DEVICE, width="content")
        if user:
            st.button("Sign out", on_click=st.logout, type="tertiary", help=plain(user))
    access.require_entry()
    with shell.explaining_errors():
        demo.show_banner(is_home=not page.url_path)
        page.run()


def _asset(name: str) -> str:
    return (WEB / "shared" / name).read_text(encoding="utf-8")
