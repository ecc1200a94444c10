"""What a reader may see of a case. What is hidden never leaves the server."""

from collections.abc import Sequence
from datetime import datetime

from uqcxr.findings import display_name
from uqcxr.review.cases import Case, RecordedAction, disputed, standing
from uqcxr.ui.api import Answer
from uqcxr.ui.payloads import film_mark
from uqcxr.ui.reading.requests import ReaderRequest, stamp


def is_blind(case: Case, history: Sequence[RecordedAction], request: ReaderRequest) -> bool:
    """Whether the model is hidden, because this reader has yet to commit a read of their own."""
    committed = any(action.reader == request.signer for action in history)
    return request.read_first and case.analysis.status == "ok" and not committed


def case_view(case: Case, history: Sequence[RecordedAction], request: ReaderRequest) -> Answer:
    hide, blind = request.hide_identities, is_blind(case, history, request)
    own = [action for action in history if action.reader == request.signer]
    first = next((action for action in own if action.kind in ("first", "unblinded")), None)
    verdicts = [] if blind else standing(history)
    return {
        "id": case.id,
        "stamp": stamp(case),
        "film": film_mark(case.analysis),
        "heading": case.heading(hide_identities=hide),
        "particulars": case.particulars(hide_identities=hide),
        "received": case.received_at.timestamp(),
        "signed": case.is_signed,
        "analysed": case.analysis.status == "ok",
        "blind": blind,
        "queue": None if blind else case.queue,
        "reasons": [] if blind else case.reasons,
        "recorded": [action.token for action in own],
        "firstRead": first and _read(first, request) | {"wasBlind": first.kind == "first"},
        "verdicts": [_read(verdict, request) for verdict in verdicts],
        "disputed": [display_name(name) for name in disputed(verdicts)],
    }


def _read(action: RecordedAction, request: ReaderRequest) -> Answer:
    return {
        "token": action.token,
        "reader": action.reader,
        "mine": action.reader == request.signer,
        "signed": action.acted_at.timestamp(),
        "marks": action.marks,
        "words": action.in_words(),
        "note": None if request.hide_identities and action.note else action.note,
    }


def other_film_view(case: Case, other: Case, request: ReaderRequest) -> Answer:
    """Describe a film that can open beside the case's own."""
    stated = other.particulars(hide_identities=request.hide_identities)
    return {
        "id": other.id,
        "stamp": stamp(other),
        "relation": _relation(case, other),
        "particulars": [stated[name] for name in ("Date", "View") if name in stated],
    }


def _relation(case: Case, other: Case) -> str:
    if other.analysis.refusal == "lateral":
        return "Lateral, not scored"
    if case.study_key and other.study_key == case.study_key:
        return "Same study"
    day, other_day = case.details.study_date, other.details.study_date
    if day is None or other_day is None:
        return "Same patient, date unknown"
    days, time, other_time = (
        (day - other_day).days,
        case.details.study_time,
        other.details.study_time,
    )
    if time is not None and other_time is not None:
        gap = datetime.combine(day, time) - datetime.combine(other_day, other_time)
        if 0 < (minutes := int(gap.total_seconds() // 60)) < 48 * 60:
            return f"{minutes} min earlier" if minutes < 120 else f"{minutes // 60} hours earlier"
    if days == 0:
        return "Same patient, same day"
    length, unit = (1, "day") if days < 61 else (30, "month") if days < 730 else (365, "year")
    return f"{days // length} {unit}{'s' * (days != 1)} earlier"
