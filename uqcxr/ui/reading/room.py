"""The server's half of the reading room. The browser asks for cases before the reader does."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Literal

import streamlit as st
from pydantic import Field

from uqcxr.errors import ExportError, FilmError, MissingError
from uqcxr.findings import FINDINGS, display_name
from uqcxr.review import listing
from uqcxr.review.cases import LONGEST_NOTE, Case
from uqcxr.review.exports import files
from uqcxr.review.store import Store
from uqcxr.ui import shell
from uqcxr.ui.components import component
from uqcxr.ui.payloads import analysis_payload, film_payload
from uqcxr.ui.reading.exchange import Answer, Message, Request, attachment, serve, stamp
from uqcxr.ui.reading.sheets import companion, is_blind, sheet

_QUEUE_AHEAD = 8
_CASES_AHEAD = 3
# A slow film is decoded on the side, so that no verdict waits behind it for longer than this.
_FILM_WAIT_SECONDS = 0.2

_mount = component("reading/room.js", "reading/common.css", "reading/room.css")
_decoders = ThreadPoolExecutor(2)


class Command(Message):
    do: Literal["pdf", "dicom", "original", "delete", "worklist"]
    case: int = 0


class RoomRequest(Request):
    case: int | None = None
    """The case on screen."""
    near: tuple[int, ...] = Field(default=(), max_length=3)
    """Those that one key would bring back."""
    passed: tuple[int, ...] = ()
    """Cases that were signed or skipped here, and so are not offered again."""
    beside: int | None = Field(default=0, ge=0)
    """Which of the case's other films is open beside it."""
    films_held: tuple[str, ...] = ()
    models_held: tuple[str, ...] = ()
    command: Command | None = None


@shell.fragment
def show_room() -> None:
    serve(
        _mount,
        "room",
        RoomRequest,
        _respond,
        findings=[{"name": name, "label": display_name(name)} for name in sorted(FINDINGS)],
        linked=st.query_params.get("case"),
        longestNote=LONGEST_NOTE,
    )


def _respond(store: Store, request: RoomRequest) -> Answer:
    done = _obey(store, request.command, request) if request.command else {}
    if "page" in done:
        return done
    shown = [] if request.case is None else [request.case]
    taken = {*request.passed, *shown}
    ids = listing.case_ids(store, request.selection, limit=len(taken) + _QUEUE_AHEAD)
    queue = [each for each in ids if each not in taken][:_QUEUE_AHEAD]
    sheets: dict[int, Answer] = {}
    models: dict[str, Answer] = {}
    films: dict[str, Case] = {}
    for case_id in dict.fromkeys([*shown, *queue[:_CASES_AHEAD], *request.near]):
        try:
            case = store.case(case_id)
        except MissingError as error:
            sheets[case_id] = {"id": case_id, "missing": str(error)}
            continue
        history = store.history(case_id)
        others = listing.earlier_films(store, case) + listing.same_study(store, case)
        sheets[case_id] = sheet(case, history, request) | {
            "hasFilm": case.thumbnail is not None,
            "hasDicom": case.has_dicom_export,
            "notices": case.analysis.notices,
            "others": [companion(case, other, request) for other in others],
        }
        is_shown = case.analysis.status == "ok" and not is_blind(case, history, request)
        if is_shown and stamp(case) not in request.models_held:
            models[stamp(case)] = analysis_payload(store.with_heatmaps(case))
        beside = request.beside if case_id == request.case else 0
        hung = [case, *([] if beside is None else others[beside : beside + 1])]
        films |= {stamp(each): each for each in hung if each.thumbnail}
    lacking = {key: case for key, case in films.items() if key not in request.films_held}
    return done | {
        "queue": queue,
        "queueEnds": len(queue) < _QUEUE_AHEAD,
        "left": listing.count_cases(store, request.selection)[request.filters.state],
        "sheets": sheets,
        "models": models,
        "filmsWanted": list(films),
        **_next_film(store, lacking),
    }


def _next_film(store: Store, lacking: dict[str, Case]) -> Answer:
    """Send the most needed film if it is ready. One an answer, since each may be tens of MB."""
    keys = list(lacking)[:2]
    started: dict[str, Future[Answer]] = st.session_state.get("films_decoding", {})
    started = {it: started.get(it) or _decoders.submit(_film, store, lacking[it]) for it in keys}
    st.session_state["films_decoding"] = started
    if keys and wait([started[keys[0]]], _FILM_WAIT_SECONDS).done:
        return {"film": started.pop(keys[0]).result(), "more": len(keys) > 1}
    return {"more": bool(keys)}


def _film(store: Store, case: Case) -> Answer:
    try:
        return {"stamp": stamp(case), "payload": film_payload(store.film(case))}
    except (FilmError, MissingError) as error:
        return {"stamp": stamp(case), "payload": None, "fault": str(error)}


def _obey(store: Store, command: Command, request: Request) -> Answer:
    if command.do == "worklist":
        return {"page": "worklist"}
    if command.do == "delete":
        store.delete(command.case)
        return {}
    case = store.case(command.case)
    if command.do == "original":
        made = files.original_file(store, case)
    elif is_blind(case, store.history(case.id), request):
        raise ExportError("An export shows the model. Commit your own read first.")
    elif command.do == "pdf":
        made = files.pdf_file(store, case, hide_identities=request.hide_identities)
    else:
        made = {f"{case.export_name}-dicom.zip": files.zipped(files.dicom_files(store, case))}
    return attachment(*made.popitem())
