"""From files to cases. Running it again skips what is there, which is how it resumes."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

from pydicom import Dataset

from uqcxr.bundle import Bundle
from uqcxr.errors import FilmError, NotAFilmError
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.dicom import RADIOGRAPHY, check_is_film, read_header
from uqcxr.imaging.dicom_details import text_of
from uqcxr.imaging.film import FilmDetails
from uqcxr.imaging.signatures import kind_of
from uqcxr.imaging.sources import Input
from uqcxr.inference.analyzer import Analyzer
from uqcxr.inference.overlapping import overlapped
from uqcxr.results import Analysis
from uqcxr.review import incomplete
from uqcxr.review.cases import Queue
from uqcxr.review.exports.dicom_source import is_own_result, without_warnings
from uqcxr.review.store import Admission, DeletedError, Store

QUEUE_WORDS: dict[Queue, str] = {
    "flagged": "flagged",
    "manual": "to read manually",
    "audit": "drawn for audit",
    "unflagged": "not flagged",
    "joined": "lateral",
}
_MAY_BE_SCANNED_FILM = ("", "OT", "SC")
_UNFILLED = bytes(1 << 14)


@dataclass(frozen=True)
class Outcome:
    """What became of one input."""

    input: Input
    admission: Admission | None = None
    """None if it made no case: it is no file, or was held back or deleted before."""
    problem: str | None = None
    """Why it was not analysed."""
    has_failed: bool = False
    """Whether another try might go better."""
    is_held_back: bool = False
    is_unwanted: bool = False

    @property
    def word(self) -> str:
        if self.admission:
            return QUEUE_WORDS[self.admission.queue] if self.admission.is_new else "already there"
        if self.is_unwanted:
            return "no radiograph"
        if self.is_held_back:
            return "not yet whole"
        return "left out" if self.problem else "deleted before"

    @property
    def blind_word(self) -> str:
        """The same for a reader who must not learn what the model made of the film."""
        is_scored = self.word in (QUEUE_WORDS[it] for it in ("flagged", "audit", "unflagged"))
        return "added" if is_scored else self.word


def send_to_worklist(
    store: Store,
    analysis: Analysis,
    data: bytes | None,
    bundle: Bundle,
    *,
    refuse_deleted: bool = False,
    received_at: datetime | None = None,
) -> Admission:
    """Keep a film that `bundle` has analysed, whatever its status. `data` is the file itself."""
    return store.add(
        analysis,
        data,
        details=_header_details(data) if data and analysis.film is None else None,
        findings=bundle.findings,
        expected_flag_rate=bundle.fitted.triage.expected_rate,
        refuse_deleted=refuse_deleted,
        received_at=received_at,
    )


def ingest(
    store: Store,
    analyzer: Analyzer,
    inputs: Iterable[Input],
    *,
    may_be_unfinished: Callable[[Input], bool] = lambda _: False,
    refuse_deleted: bool = False,
    films_only: bool = False,
    arrival: Callable[[Input], datetime | None] = lambda _: None,
) -> Iterator[Outcome]:
    """Analyse and keep each input, in order.

    One that may be unfinished is held back if it is unreadable or ends in a run of zeros.
    With `films_only`, a DICOM file that `is_unwanted` makes no case.
    """

    def examine(each: Input) -> Outcome | tuple[Input, Analysis, bytes | None]:
        try:
            data = each.read()
        except FilmError as error:
            if each.path and (os.path.isdir(each.path) or not os.path.lexists(each.path)):  # noqa: PTH112
                return Outcome(each, problem=str(error), has_failed=True)
            return each, _failed(analyzer, each, f"{error}{_dated(each)}", None), None
        digest = hashlib.sha256(data).hexdigest()
        # All empty files are alike, yet each stands for another film that did not arrive.
        if not data:
            return each, _failed(analyzer, each, f"The file is empty.{_dated(each)}", None), None
        with suppress(FilmError):
            if films_only and kind_of(data) == "DICOM" and _is_unwanted_file(data):
                return Outcome(each, is_unwanted=True)
        try:
            if known := store.find(digest, refuse_deleted=refuse_deleted):
                incomplete.drop_awaiting(store.database, known.case_id, each, data)
                return Outcome(each, known)
        except DeletedError:
            return Outcome(each)
        try:
            return each, analyzer.analyze(data, name=each.name), data
        except Exception as error:
            reason = f"The analysis failed ({type(error).__name__})."
            return each, _failed(analyzer, each, reason, digest), data

    def keep(each: Input, analysis: Analysis, data: bytes | None) -> Outcome:
        has_failed = analysis.status == "error"
        if (has_failed or (data or b"").endswith(_UNFILLED)) and may_be_unfinished(each):
            return Outcome(each, is_held_back=True)
        try:
            admission = send_to_worklist(
                store,
                analysis,
                data,
                analyzer.bundle,
                refuse_deleted=refuse_deleted,
                received_at=arrival(each),
            )
        except DeletedError:
            return Outcome(each)
        if has_failed:
            incomplete.await_file(store.database, admission.case_id, each, data)
        incomplete.drop_awaiting(store.database, admission.case_id, each, data)
        return Outcome(each, admission, analysis.reason, has_failed)

    for examined in overlapped(examine, inputs):
        yield examined if isinstance(examined, Outcome) else keep(*examined)


def is_unwanted(header: Dataset) -> bool:
    """Whether it is another modality, no film to read, or one of uqcxr's own results."""
    modality = (text_of(header, "Modality") or "").upper()
    if modality not in (*RADIOGRAPHY, *_MAY_BE_SCANNED_FILM) or is_own_result(header):
        return True
    # A header that is cut off says nothing of what the file is.
    with suppress(FilmError, TypeError):
        try:
            check_is_film(header)
        except NotAFilmError:
            return True
    return False


def _is_unwanted_file(data: bytes) -> bool:
    with without_warnings():
        return is_unwanted(read_header(data))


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
