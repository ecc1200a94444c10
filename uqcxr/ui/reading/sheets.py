"""What a reader may see of a case. What is hidden never leaves the server."""

from collections.abc import Sequence
from typing import Any

from uqcxr.review.cases import Case, Verdict, standing
from uqcxr.ui.reading.exchange import Request, film_mark, stamp


def is_blind(case: Case, history: Sequence[Verdict], request: Request) -> bool:
    """Whether the model is hidden, because this reader has yet to commit a read of their own."""
    committed = any(verdict.reader == request.signer for verdict in history)
    return request.read_first and case.analysis.status == "ok" and not committed


def sheet(case: Case, history: Sequence[Verdict], request: Request) -> dict[str, Any]:
    hide, blind = request.hide_identities, is_blind(case, history, request)
    own = (verdict for verdict in history if verdict.reader == request.signer)
    first = next((verdict for verdict in own if verdict.kind in ("first", "unblinded")), None)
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
        "firstRead": first
        and {
            "marks": first.marks,
            "words": first.in_words(),
            "note": "" if hide else first.note,
            "wasBlind": first.kind == "first",
        },
        "verdicts": [
            {
                "token": verdict.token,
                "reader": verdict.reader,
                "mine": verdict.reader == request.signer,
                "signed": verdict.recorded_at.timestamp(),
                "marks": verdict.marks,
                "words": verdict.in_words(),
                "note": None if hide and verdict.note else verdict.note,
            }
            for verdict in ([] if blind else standing(history))
        ],
    }


def companion(case: Case, other: Case, request: Request) -> dict[str, Any]:
    """Describe a film that can open beside the case's own."""
    stated = other.particulars(hide_identities=request.hide_identities)
    return {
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
    days = (day - other_day).days
    if days == 0:
        return "Same patient, same day"
    length, unit = (1, "day") if days < 61 else (30, "month") if days < 730 else (365, "year")
    return f"{days // length} {unit}{'s' * (days != 1)} earlier"
