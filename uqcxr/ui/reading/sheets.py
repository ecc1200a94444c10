"""What a reader may see of a case. What is hidden never leaves the server."""

from collections.abc import Sequence
from typing import Any

from uqcxr.review.cases import Case, Verdict, first_read, standing
from uqcxr.ui.reading.exchange import Request, stamp


def is_blind(case: Case, history: Sequence[Verdict], request: Request) -> bool:
    """Whether the model is hidden, because this reader has yet to commit a read of their own."""
    committed = any(verdict.reader == request.signer for verdict in history)
    return request.read_first and case.analysis.status == "ok" and not committed


def sheet(case: Case, history: Sequence[Verdict], request: Request) -> dict[str, Any]:
    hide, blind = request.hide_identities, is_blind(case, history, request)
    first = first_read(history, request.signer)
    return {
        "id": case.id,
        "stamp": stamp(case),
        "heading": case.heading(hide_identities=hide),
        "particulars": case.particulars(hide_identities=hide),
        "received": case.received_at.timestamp(),
        "signed": case.is_signed,
        "analysed": case.analysis.status == "ok",
        "blind": blind,
        "queue": None if blind else case.queue,
        "reasons": [] if blind else case.reasons,
        "firstRead": first and {"marks": first.marks, "words": first.in_words()},
        "verdicts": [
            {
                "token": verdict.token,
                "reader": verdict.reader,
                "mine": verdict.reader == request.signer,
                "signed": verdict.recorded_at.timestamp(),
                "marks": verdict.marks,
                "words": verdict.in_words(),
                "note": "" if hide else verdict.note,
            }
            for verdict in ([] if blind else standing(history))
        ],
    }
