"""Joins a browser's desk to the component that shows it, assets/viewer/station.js."""

import secrets
from typing import Literal

import streamlit as st
from pydantic import BaseModel

from uqcxr import examples
from uqcxr.findings import FINDINGS
from uqcxr.ui import shell
from uqcxr.ui.analyse.desk import Desk
from uqcxr.ui.analyse.listing import row, view
from uqcxr.ui.components import component

_PATIENCE_SECONDS = 1.0

_station = component("viewer/station.js", "viewer/station.css")


class Act(BaseModel):
    serial: int
    kind: Literal["examples", "clear", "dismiss", "remove", "force", "plus", "send", "read"]
    id: str | None = None
    finding: str | None = None


class Request(BaseModel):
    """A new run may cut an old one short, so the browser repeats each act until it is heard."""

    acts: list[Act] = []
    want: str | None = None
    """The file whose film and result the browser lacks."""


@shell.fragment
def show_station() -> None:
    """Do what the component asked for, then show the desk as it stands."""
    state = st.session_state
    request = Request.model_validate((state.get("station") or {}).get("request") or {})
    if "desk" not in state:
        state["desk"], state["heard"] = Desk(shell.analyzer()), 0
        request.want = state["desk"].entries[0].id
    desk: Desk = state["desk"]
    for act in request.acts:
        if act.serial > state["heard"]:
            state["heard"] = act.serial
            _obey(desk, act)
    wanted = desk.find(request.want)
    ready = wanted and wanted.ready.wait(_PATIENCE_SECONDS)
    handed = view(wanted, desk.analyzer.bundle) if wanted and ready else None
    data = {
        "run": secrets.token_hex(4),
        "heard": state["heard"],
        # Before the list: work that ends while that is gathered must still bring another look.
        "atWork": desk.at_work(),
        "entries": [row(entry) for entry in desk.entries],
        "wanted": request.want,
        "view": handed,
        "message": desk.message,
        "toFetch": len(examples.missing_examples()),
        "inbox": desk.inbox.address,
    }
    _station(key="station", data=data, on_request_change=lambda: None)


def _obey(desk: Desk, act: Act) -> None:
    match act.kind, desk.find(act.id):
        case "examples", _:
            desk.open_examples()
        case "clear", _:
            desk.clear()
        case "dismiss", _:
            desk.message = None
        case _, None:
            pass
        case "remove", entry:
            desk.remove(entry)
        case "force", entry if entry.analysis and entry.analysis.status == "refused":
            desk.force(entry)
        case "plus", entry if act.finding in FINDINGS:
            desk.work_out_plus(entry, act.finding)
        case "send", entry:
            desk.send_to_worklist(entry)
        case "read", entry if entry.case_id:
            st.switch_page("pages/reading.py", query_params={"case": str(entry.case_id)})
