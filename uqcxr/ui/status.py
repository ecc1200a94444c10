"""The Status page, and the addresses that a monitor and a PACS call."""

import streamlit as st
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

import uqcxr
from uqcxr.errors import UqcxrError
from uqcxr.ui import access, shell
from uqcxr.ui.text import plain

_REFRESH_SECONDS = 5


@st.fragment(run_every=_REFRESH_SECONDS)
def show_status() -> None:
    access.require_entry()
    with shell.explaining_errors():
        _show()


def _show() -> None:
    # Imported late, here and below, so that the home page does not wait for the database.
    from uqcxr.pacs.status import arrangement, read_status
    from uqcxr.review.settings import settings_file, site_settings
    from uqcxr.review.store import open_store

    status = read_status(open_store())
    for warning in status.warnings:
        st.warning(plain(warning))
    if not status.warnings:
        st.success("No fault is known.")
    with st.container(horizontal=True, gap="large"):
        for label, figure in status.figures().items():
            st.metric(label, figure, width="content")
    if status.errors:
        fate = "wait until silent mode ends" if site_settings().silent else "are tried again"
        st.subheader(f"Failed sends, which {fate}")
        for error, objects in status.errors.items():
            st.markdown(plain(f"{objects:,} waiting: {error}"))
    st.subheader("Set-up")
    facts = arrangement() | {
        "Bundle": f"{site_settings().applied_to(shell.bundle()).id}, in {shell.bundle().folder}",
        "Version": uqcxr.__version__,
        "Settings": f"{settings_file()}, read at the start",
    }
    st.markdown("  \n".join(f"**{name}:** {plain(value)}" for name, value in facts.items()))


def health(_: Request) -> Response:
    """It needs no sign-in, so it holds only numbers."""
    from uqcxr.pacs.status import read_status
    from uqcxr.review.store import open_store

    headers = {"Cache-Control": "no-store"}
    try:
        status = read_status(open_store())
    except (UqcxrError, OSError):
        return JSONResponse({"status": "down"}, 503, headers)
    figures = {
        "status": "warning" if status.warnings else "ok",
        "last_film": status.last_film and status.last_film.isoformat(timespec="seconds"),
        "backlog": status.backlog,
        "unsent": status.unsent,
        "failed": status.failed,
        "free_bytes": status.free_bytes,
    }
    return JSONResponse(figures, 503 if status.warnings else 200, headers)


def invoke_image_display(request: Request) -> Response:
    """Pass IHE's address on to Reading, which looks the study up once it knows who is asking."""
    return RedirectResponse(f"reading?{request.url.query or 'requestType=STUDY'}", 303)
