"""From files to cases. Running it again skips what is there, which is how it resumes."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from uqcxr.bundle import Bundle
from uqcxr.errors import FilmError
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.film import FilmDetails
from uqcxr.imaging.sources import Input
from uqcxr.inference.analyzer import Analyzer
from uqcxr.inference.ensemble import overlapped
from uqcxr.results import Analysis
from uqcxr.review.cases import Queue
from uqcxr.review.store import Admission, Store

QUEUE_WORDS: dict[Queue, str] = {
    "flagged": "flagged",
    "manual": "to read manually",
    "audit": "drawn for audit",
    "unflagged": "not flagged",
    "joined": "lateral",
}
_UNFILLED = bytes(1 << 14)


@dataclass(frozen=True)
class Outcome:
    """What became of one input."""

    input: Input
    admission: Admission | None = None
    """None if it made no case: it is no file, or it was held back."""
    problem: str | None = None
    """Why it was not analysed."""

    @property
    def word(self) -> str:
        if self.admission is None:
            return "left out" if self.problem else "not yet whole"
        return QUEUE_WORDS[self.admission.queue] if self.admission.is_new else "already there"


def send_to_worklist(
    store: Store, analysis: Analysis, data: bytes | None, bundle: Bundle
) -> Admission:
    """Keep a film that `bundle` has analysed, whatever its status. `data` is the file itself."""
    details = _header_details(data) if data and analysis.film is None else None
    expected = bundle.fitted.triage.expected_rate
    return store.add(analysis, data, details=details, expected_flag_rate=expected)


def ingest(
    store: Store,
    analyzer: Analyzer,
    inputs: Iterable[Input],
    *,
    may_be_unfinished: Callable[[Input], bool] = lambda _: False,
) -> Iterator[Outcome]:
    """Analyse and keep each input, in order.

    One that may be unfinished is held back if it is unreadable or ends in a run of zeros.
    """

    def examine(each: Input) -> Outcome | tuple[Input, Analysis, bytes | None]:
        try:
            data = each.read()
        except FilmError as error:
            if each.path and (os.path.isdir(each.path) or not os.path.lexists(each.path)):  # noqa: PTH112
                return Outcome(each, problem=str(error))
            return each, _failed(analyzer, each, f"{error}{_dated(each)}", None), None
        digest = hashlib.sha256(data).hexdigest()
        # All empty files are alike, yet each stands for another film that did not arrive.
        if not data:
            return each, _failed(analyzer, each, f"The file is empty.{_dated(each)}", None), None
        if known := store.find(digest):
            return Outcome(each, known)
        try:
            return each, analyzer.analyze(data, name=each.name), data
        except Exception as error:
            reason = f"The analysis failed ({type(error).__name__})."
            return each, _failed(analyzer, each, reason, digest), data

    for examined in overlapped(examine, inputs):
        if isinstance(examined, Outcome):
            yield examined
            continue
        each, analysis, data = examined
        looks_unfinished = analysis.status == "error" or (data or b"").endswith(_UNFILLED)
        if looks_unfinished and may_be_unfinished(each):
            yield Outcome(each)
        else:
            admission = send_to_worklist(store, analysis, data, analyzer.bundle)
            yield Outcome(each, admission, analysis.reason)


def _failed(analyzer: Analyzer, each: Input, reason: str, sha256: str | None) -> Analysis:
    return Analysis(
        file=each.name, status="error", reason=reason, sha256=sha256, bundle=analyzer.bundle.id
    )


def _dated(each: Input) -> str:
    """With no bytes to go by, the reason must tell this file from a later one of its name."""
    if each.path is None or not os.path.exists(each.path):  # noqa: PTH110
        return ""
    changed = datetime.fromtimestamp(each.path.stat().st_mtime, UTC)
    return f" It was last changed on {changed:%Y-%m-%d at %H:%M:%S} UTC."


def _header_details(data: bytes) -> FilmDetails | None:
    try:
        return read_film(data).details
    except FilmError as error:
        return error.details
