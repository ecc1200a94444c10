"""Joins a browser's desk to the drop zone and to the component that shows it."""

import secrets
from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from uqcxr import examples
from uqcxr.analysis import Analyzer
from uqcxr.errors import UqcxrError
from uqcxr.findings import FINDINGS
from uqcxr.imaging.sources import uploaded_inputs
from uqcxr.paths import ASSETS
from uqcxr.ui.analyse.desk import Desk
from uqcxr.ui.analyse.listing import row, view
from uqcxr.ui.components import component

_PATIENCE_SECONDS = 1.5

_station = component("viewer/station.js", "viewer/station.css")


def open_desk(analyzer: Analyzer) -> Desk:
    """Return this browser's desk. A new one has the example on it."""
    if "desk" not in st.session_state:
        desk = Desk(analyzer)
        desk.add_examples([examples.offline_example()])
        st.session_state["desk"] = desk
    kept: Desk = st.session_state["desk"]
    return kept


def drop_zone(desk: Desk) -> None:
    """Take uploads onto the desk, and start again empty."""
    key = st.session_state.setdefault("uploader", "uploader-first")

    def take() -> None:
        uploads = st.session_state[key]
        st.session_state["uploader"] = f"uploader-{secrets.token_hex(4)}"
        # Streamlit would keep its own copy of every upload for as long as the session lasts.
        if context := get_script_run_ctx():
            for upload in uploads:
                context.uploaded_file_mgr.remove_file(context.session_id, upload.file_id)  # type: ignore[attr-defined]
        if uploads:
            desk.add(uploaded_inputs((upload.name, upload.getvalue()) for upload in uploads))

    st.html(ASSETS / "viewer" / "drop-zone.css")
    with st.container(key="drop-zone"):
        st.file_uploader(
            "Films",
            accept_multiple_files=True,
            key=key,
            on_change=take,
            label_visibility="collapsed",
        )


def show_station(desk: Desk) -> None:
    """Do what the component last asked for, then show the desk as it stands."""

    def note_request() -> None:
        st.session_state["station-request"] = st.session_state["station"]["request"]

    try:
        _act(desk, st.session_state.pop("station-request", None) or {})
    except UqcxrError as error:
        desk.message = str(error)
    handed = desk.hand_over(_PATIENCE_SECONDS)
    # Asked first: work that ends while the rest is gathered must still bring another look.
    busy = desk.busy
    data = {
        "run": secrets.token_hex(4),
        "busy": busy,
        "newest": desk.newest,
        "entries": [row(entry) for entry in desk.entries],
        "view": view(*handed, desk.analyzer.bundle) if handed else None,
        "message": desk.message,
        "fetching": desk.fetching,
        "missing_examples": len(examples.missing_examples()),
    }
    _station(key="station", data=data, on_request_change=note_request)


def _act(desk: Desk, request: dict[str, Any]) -> None:
    match request.get("kind"), desk.find(request.get("id")):
        case "examples", _:
            desk.fetch_examples()
        case "clear", _:
            desk.clear()
        case "dismiss", _:
            desk.message = None
        case _, None:
            pass
        case "open", entry:
            desk.wanted = entry
        case "remove", entry:
            desk.remove(entry)
        case "force", entry:
            desk.force(entry)
        case "plus", entry if request.get("finding") in FINDINGS:
            desk.work_out_plus(entry, request["finding"])
        case "send", entry:
            desk.send_to_worklist(entry)
        case "read", entry if entry.case_id:
            st.switch_page("pages/reading.py", query_params={"case": str(entry.case_id)})
