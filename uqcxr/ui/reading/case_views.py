"""What a reader may see of a case. What is hidden never leaves the server."""

from collections.abc import Sequence
from datetime import datetime

from uqcxr.findings import display_name
from uqcxr.presentation.answer import has_sides
from uqcxr.review.cases import Case, RecordedAction, agreed_marks, disputed, standing
from uqcxr.review.comparison import Previous, earlier_films, previous_films, same_study
from uqcxr.review.drafting import draft_report
from uqcxr.review.settings import site_settings
from uqcxr.review.store import Store
from uqcxr.ui import demo, shell
from uqcxr.ui.api import Answer
from uqcxr.ui.payloads import answer_payload, film_mark
from uqcxr.ui.reading.requests import ReaderRequest, stamp


def is_blind(case: Case, history: Sequence[RecordedAction], request: ReaderRequest) -> bool:
    """Whether the model is hidden, because this reader has yet to commit a read of their own."""
    committed = any(action.reader == request.signer for action in history)
    return request.read_first and case.analysis.status == "ok" and not committed


def case_view(
    case: Case, history: Sequence[RecordedAction], previous: Previous | None, request: ReaderRequest
) -> Answer:
    """Describe a case for its row in the worklist."""
    hide, blind = request.hide_identities, is_blind(case, history, request)
    verdicts = [] if blind else standing(history)
    previous = _comparable(previous, blind, request)
    return {
        "id": case.id,
        "stamp": stamp(case),
        "film": film_mark(case.analysis),
        "heading": case.heading(hide_identities=hide),
        "particulars": case.particulars(hide_identities=hide),
        "received": case.received_at.timestamp(),
        "signed": case.is_signed,
        "analysed": case.analysis.status == "ok",
        "reason": case.analysis.reason,
        "blind": blind,
        "queue": None if blind else case.queue,
        "answer": None if blind else answer_payload(case.analysis),
        "reference": None if blind else demo.reference(case.analysis),
        "changes": previous.changes(case) if previous else {},
        "openSince": None if blind else case.open_since and case.open_since.timestamp(),
        "verdicts": [_signature(verdict, request) for verdict in verdicts],
        "disputed": [display_name(name) for name in disputed(verdicts)],
    }


def whole_view(store: Store, case: Case, request: ReaderRequest) -> Answer:
    """Describe a case for the Reading page."""
    history, previous = store.history(case.id), previous_films(store, [case]).get(case.id)
    view, blind = case_view(case, history, previous, request), is_blind(case, history, request)
    previous = _comparable(previous, blind, request)
    own = [action for action in history if action.reader == request.signer]
    first = next((action for action in own if action.kind in ("first", "unblinded")), None)
    visible = [] if blind else history
    others = earlier_films(store, case) + same_study(store, case)
    return view | {
        "findings": _checklist(store, case, previous),
        "hasFilm": case.thumbnail is not None,
        "hasDicom": case.has_dicom_export,
        "notices": case.notices,
        "others": [other_film_view(case, other, request) for other in others],
        "previousFilm": previous and film_mark(previous.case.analysis),
        "recorded": [action.token for action in own],
        "firstRead": first and _read(first, case, request) | {"wasBlind": first.kind == "first"},
        "verdicts": [_read(verdict, case, request) for verdict in standing(visible)],
        "told": [_signature(action, request) for action in visible if action.kind == "told"],
        "untold": [] if blind else store.untold(case),
    }


def _comparable(previous: Previous | None, blind: bool, request: ReaderRequest) -> Previous | None:
    """Under Read first, an earlier film that nobody has signed is still to be read blind."""
    is_unread = previous is not None and request.read_first and not previous.verdicts
    return None if blind or is_unread else previous


def _checklist(store: Store, case: Case, previous: Previous | None) -> list[Answer]:
    """Return what the reader can mark in the alphabet's order, which tells nothing."""
    settings, scored = site_settings(), store.findings_of(case)
    offered = settings.offered(scored or shell.bundle().findings)
    names = sorted((finding.name for finding in offered), key=str.casefold)
    urgent = settings.urgent_among(names, scored)
    marks = agreed_marks(previous.verdicts) if previous else {}
    suspected = previous.case.suspected if previous else {}
    return [
        {
            "name": name,
            "label": display_name(name),
            "hasSides": has_sides(name),
            "isUrgent": name in urgent,
            "earlier": previous and previous.in_words(name),
            "wasThere": marks[name] != "absent" if name in marks else name in suspected,
        }
        for name in names
    ]


def _signature(action: RecordedAction, request: ReaderRequest) -> Answer:
    return {
        "token": action.token,
        "reader": action.reader,
        "mine": action.reader == request.signer,
        "signed": action.acted_at.timestamp(),
        "marks": action.marks,
        "words": action.in_words(),
        "note": "" if request.hide_identities else action.note,
    }


def _read(action: RecordedAction, case: Case, request: ReaderRequest) -> Answer:
    """`report` is the text only if the reader edited it, and so may have named the patient."""
    drafted = draft_report(action.marks, action.observations, case.details.view)
    is_edited = action.report not in (None, drafted)
    hides_report = request.hide_identities and is_edited
    text = None if hides_report or action.report is None else action.report.model_dump()
    return _signature(action, request) | {
        "observations": action.observations.model_dump(),
        "text": text,
        "report": text if is_edited else None,
        "isReportWithheld": hides_report,
        "isWithheld": hides_report or (request.hide_identities and bool(action.note)),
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
