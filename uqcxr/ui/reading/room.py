"""The server's half of the reading room. The browser asks for cases before the reader does."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, Literal

import streamlit as st
from pydantic import Field

from uqcxr.errors import FilmError, MissingError
from uqcxr.findings import FINDINGS, display_name
from uqcxr.review import listing
from uqcxr.review.cases import LONGEST_NOTE, Case
from uqcxr.review.exports import files
from uqcxr.review.store import Store
from uqcxr.ui import shell
from uqcxr.ui.components import component
from uqcxr.ui.payloads import analysis_payload, film_payload
from uqcxr.ui.reading.exchange import Answer, Message, Request, attachment, serve
from uqcxr.ui.reading.sheets import is_blind, sheet

_QUEUE_AHEAD = 8
_SHEETS_AHEAD = 3
# A slow film is decoded on the side, so that no verdict waits behind it for longer than this.
_FILM_WAIT_SECONDS = 0.2

_mount = component("reading/room.js", "reading/common.css", "reading/room.css")
_decoders = ThreadPoolExecutor(2)


class Command(Message):
    do: Literal["pdf", "dicom", "original", "delete", "worklist"]
    case: int = 0


class RoomRequest(Request):
    shown: list[int] = Field(default=[], max_length=4)
    """The case on screen, and those that the reader can step back or forward to."""
    passed: list[int] = []
    """Cases that were signed or skipped here, and so are not offered again."""
    films_held: list[int] = []
    models_held: list[int] = []
    beside: int | None = None
    """The film that is wanted beside the one on screen."""
    command: Command | None = None


@shell.fragment
def show_room() -> None:
    findings = [{"name": name, "label": display_name(name)} for name in sorted(FINDINGS)]
    linked = st.query_params.get("case")
    serve(_mount, "room", RoomRequest, _respond, findings=findings, linked=linked, longestNote=LONGEST_NOTE)


def _respond(store: Store, request: RoomRequest) -> Answer:
    done = _obey(store, request.command, request) if request.command else {}
    if "page" in done:
        return done
    taken = {*request.passed, *request.shown[:1]}
    ids = listing.case_ids(store, request.selection, limit=len(taken) + _QUEUE_AHEAD)
    queue = [each for each in ids if each not in taken][:_QUEUE_AHEAD]
    sheets, models, films = {}, {}, [request.beside] if request.beside else []
    wanted = [*request.shown[:1], *queue[:_SHEETS_AHEAD], *request.shown[1:]]
    for place, case_id in enumerate(dict.fromkeys(wanted)):
        try:
            case = store.case(case_id)
        except MissingError as error:
            sheets[case_id] = {"id": case_id, "missing": str(error)}
            continue
        history = store.history(case_id)
        sheets[case_id] = sheet(case, history, request) | _surroundings(store, case, request)
        is_shown = case.analysis.status == "ok" and not is_blind(case, history, request)
        if is_shown and case_id not in request.models_held:
            models[case_id] = analysis_payload(store.with_heatmaps(case))
        if case.thumbnail:
            films.insert(0 if place == 0 else len(films), case_id)
    return done | {
        "queue": queue,
        "queueEnds": len(queue) < _QUEUE_AHEAD,
        "left": listing.count_cases(store, request.selection)[request.filters.state],
        "sheets": sheets,
        "models": models,
        **_next_film(store, [each for each in films if each not in request.films_held]),
    }


def _surroundings(store: Store, case: Case, request: Request) -> Answer:
    def offered(other: Case, relation: str) -> dict[str, Any]:
        stated = other.particulars(hide_identities=request.hide_identities)
        lines = [stated[name] for name in ("Date", "View") if name in stated]
        return {"id": other.id, "lines": [relation, *lines]}

    day = case.details.study_date
    return {
        "hasFilm": case.thumbnail is not None,
        "hasDicom": case.has_dicom_export,
        "notices": case.analysis.notices,
        "earlier": [
            offered(other, _how_much_earlier(day and other.details.study_date and (day - other.details.study_date).days))
            for other in listing.earlier_films(store, case)
        ],
        "study": [
            offered(other, "Lateral, not scored" if other.analysis.refusal == "lateral" else "Same study")
            for other in listing.same_study(store, case)
        ],
    }


def _how_much_earlier(days: int | None) -> str:
    if days is None:
        return "Same patient, date unknown"
    if days == 0:
        return "Same patient, same day"
    count, unit = (days, "day") if days < 61 else (days // 30, "month") if days < 730 else (days // 365, "year")
    return f"{count} {unit}{'s' * (count != 1)} earlier"


def _next_film(store: Store, wanted: list[int]) -> Answer:
    """Send the most needed film if it is ready. One an answer, since each may be tens of MB."""
    started: dict[int, Future[Answer]] = st.session_state.get("films_decoding", {})
    started = {it: started.get(it) or _decoders.submit(_film, store, it) for it in wanted[:2]}
    st.session_state["films_decoding"] = started
    if wanted and wait([started[wanted[0]]], _FILM_WAIT_SECONDS).done:
        return {"film": started.pop(wanted[0]).result(), "more": len(wanted) > 1}
    return {"more": bool(wanted)}


def _film(store: Store, case_id: int) -> Answer:
    try:
        return {"id": case_id, "payload": film_payload(store.film(store.case(case_id)))}
    except (FilmError, MissingError) as error:
        return {"id": case_id, "payload": None, "fault": str(error)}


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
        raise MissingError("An export shows the model. Commit your own read first.")
    elif command.do == "pdf":
        made = files.pdf_file(store, case, hide_identities=request.hide_identities)
    else:
        made = {f"{case.export_name}-dicom.zip": files.zipped(files.dicom_files(store, case))}
    return attachment(*made.popitem())
