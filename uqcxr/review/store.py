"""Keeping cases and verdicts. Each change is one transaction, on disk when its method returns."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from safetensors import SafetensorError

from uqcxr.errors import FilmError, MissingError, UqcxrError
from uqcxr.findings import Finding, finding_named
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.film import Film, FilmDetails
from uqcxr.imaging.geometry import Orientation
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.results import Analysis
from uqcxr.review import arrival, incomplete
from uqcxr.review.cases import (
    REPORTED,
    Action,
    Case,
    Queue,
    RecordedAction,
    standing,
    to_stored,
    untold,
)
from uqcxr.review.database import Database, database_url
from uqcxr.review.deliveries import queue_report
from uqcxr.review.drafting import draft_report
from uqcxr.review.identity import Person, digest
from uqcxr.review.incomplete import FAILED_AND_UNREAD, UNREAD
from uqcxr.review.laterals import dependent_laterals, join_laterals, queued
from uqcxr.review.rows import DAMAGED, details_by_case, findings_by_bundle, histories, read_cases
from uqcxr.review.schema import (
    actions,
    bundles,
    cases,
    deletions,
    films,
    results,
    storable,
    warnings,
)
from uqcxr.review.settings import site_settings

WARNING_LIFE = timedelta(minutes=10)
"""A warning that is not repeated lapses, since the process that gave it may have been killed."""
_STOPPED_LIFE = timedelta(days=3)
"""Long enough to outlast a weekend."""
_IF_STOPPED = "if stopped: "
# PostgreSQL cannot index a longer one.
_LONGEST_NAME = 600

_opened: dict[sa.URL, "Store"] = {}
_opening = threading.Lock()


class DeletedError(UqcxrError):
    """A film was offered whose case a reader has deleted."""


def open_store() -> "Store":
    """Return the user's worklist, which is created or migrated on first use."""
    site_settings()  # A fault in them is told at the start, and not at the first signature.
    url = database_url()
    with _opening:
        if url not in _opened:
            _opened[url] = Store(Database(url))
        return _opened[url]


@dataclass(frozen=True)
class Admission:
    """Where a film went. If it is not new, this is the case that it already had."""

    case_id: int
    queue: Queue
    is_new: bool


class Store:
    """The worklist of one database."""

    def __init__(self, database: Database) -> None:
        self.database = database

    def add(
        self,
        analysis: Analysis,
        original: bytes | None,
        *,
        details: FilmDetails | None = None,
        findings: Sequence[Finding] = (),
        expected_flag_rate: float | None = None,
        received_at: datetime | None = None,
        refuse_deleted: bool = False,
    ) -> Admission:
        """Keep a film with its analysis, unless the worklist has that film already.

        `details` is for a file whose header could be read and whose pixels could not.
        `findings` are the bundle's. With `refuse_deleted`, a deleted film raises DeletedError.
        """
        details = analysis.film.details if analysis.film else details or FilmDetails()
        analysis = analysis.model_copy(update={"file": stored_name(analysis.file)})
        row = arrival.case_row(
            analysis, details, received_at or datetime.now(UTC), expected_flag_rate
        )
        thumbnail = analysis.film and arrival.thumbnail(analysis.film)
        shown = {"analysis": to_stored(analysis), "thumbnail": thumbnail}
        # A later release or bundle may decode or turn the same file differently.
        same_file = cases.c.sha256 == (analysis.sha256 or "")
        with self.database.writing() as connection:
            if analysis.status != "error":
                connection.execute(cases.delete().where(same_file, FAILED_AND_UNREAD))
            row["fingerprint"] = _own_fingerprint(connection, row["fingerprint"], details)
            same_film = cases.c.fingerprint == row["fingerprint"]
            if known := _admitted(connection, same_file | same_film):
                return known
            if refuse_deleted:
                _refuse_deleted(connection, analysis.sha256, row["fingerprint"])
            case_id = connection.execute(cases.insert().returning(cases.c.id), row).scalar_one()
            connection.execute(results.insert(), {"case_id": case_id, **shown})
            if analysis.findings:
                _keep_findings(connection, analysis, findings)
            if original is not None:
                heatmaps = analysis.heatmaps and analysis.heatmaps.to_bytes()
                kept = {"case_id": case_id, "heatmaps": heatmaps, "original": original}
                connection.execute(films.insert(), kept)
                incomplete.drop_beginnings(connection, case_id, analysis.file, original)
            if row["study_key"]:
                join_laterals(connection, row["study_key"])
            queue = connection.execute(sa.select(cases.c.queue).filter_by(id=case_id)).scalar_one()
        return Admission(case_id, queue, is_new=True)

    def find(self, sha256: str, *, refuse_deleted: bool = False) -> Admission | None:
        """Return the case made from exactly this file, unless that is worth another try."""
        with self.database.reading() as connection:
            known = _admitted(connection, (cases.c.sha256 == sha256) & ~FAILED_AND_UNREAD)
            if refuse_deleted and not known:
                _refuse_deleted(connection, sha256)
        return known

    def deleted_with(self, case_id: int) -> list[Case]:
        """Return the unread laterals that only this case leads to, which `delete` takes along."""
        with self.database.reading() as connection:
            unread = dependent_laterals(case_id).where(UNREAD).order_by(cases.c.id)
            return read_cases(connection, connection.scalars(unread).all())

    def delete(self, case_id: int) -> list[int]:
        """Erase a case with its film and history, and what `deleted_with` lists. Return which."""
        with self.database.writing() as connection:
            laterals = cases.c.id.in_(connection.scalars(dependent_laterals(case_id)).all())
            connection.execute(cases.update().where(laterals).values(queued("manual")))
            erased = cases.delete().where((cases.c.id == case_id) | (laterals & UNREAD))
            keys = erased.returning(cases.c.id, cases.c.sha256, cases.c.fingerprint)
            deleted = connection.execute(keys).all()
            for number, *hashes in deleted:
                rows = [{"key": digest(it), "case_id": number} for it in set(hashes) if it]
                connection.execute(deletions.insert(), rows)
        self.database.erase_deleted()
        return sorted(row.id for row in deleted)

    def record(self, action: Action) -> bool:
        """Add to a case's history, in its place by time. A known token is not recorded again.

        Return whether it is a verdict that its reader has replaced since.
        """
        now, reader = datetime.now(UTC), storable(action.reader)
        acted_at = min(action.acted_at or now, now)
        of_case = actions.c.case_id == action.case_id
        with self.database.writing() as connection:
            case = _one_case(connection, action.case_id)
            history = histories(connection, of_case)[case.id]
            if all(earlier.token != action.token for earlier in history):
                own = [each for each in history if each.reader == reader]
                if action.kind == "undone" and all(each.token != action.undoes for each in own):
                    raise MissingError("A reader can undo only a verdict that they signed.")
                row = action.model_dump() | {
                    "acted_at": acted_at,
                    "recorded_at": now,
                    "bundle": case.analysis.bundle,
                    "findings": action.findings or list(case.analysis.findings),
                }
                if action.kind == "signed" and action.report is None:
                    draft = draft_report(action.marks, action.observations, case.details.view)
                    row["report"] = draft.model_dump()
                # Any earlier action showed this reader the model, if only in another browser.
                if action.kind == "first" and any(each.acted_at <= acted_at for each in own):
                    row["kind"] = "unblinded"
                connection.execute(actions.insert(), row)
                history = histories(connection, of_case)[case.id]
                state = {
                    "is_signed": bool(standing(history)),
                    "open_since": min(_untold(connection, case, history).values(), default=None),
                }
                connection.execute(cases.update().filter_by(id=case.id).values(state))
                if action.kind in REPORTED:
                    queue_report(connection, case.id, action.token)
        verdict = next((each for each in standing(history) if each.reader == reader), None)
        order = [each.token for each in history]
        is_older = verdict is not None and order.index(action.token) < order.index(verdict.token)
        return action.kind == "signed" and is_older

    def history(self, case_id: int) -> list[RecordedAction]:
        """Return all that readers did with a case, oldest first."""
        with self.database.reading() as connection:
            return histories(connection, actions.c.case_id == case_id)[case_id]

    def case(self, case_id: int) -> Case:
        with self.database.reading() as connection:
            return _one_case(connection, case_id)

    def findings_of(self, case: Case) -> tuple[Finding, ...]:
        """Return the findings that a case was scored on, as its bundle described them."""
        with self.database.reading() as connection:
            return _findings_of(connection, case)

    def untold(self, case: Case) -> list[str]:
        """Return the signed critical findings that keep a case open."""
        if case.open_since is None:
            return []
        with self.database.reading() as connection:
            history = histories(connection, actions.c.case_id == case.id)[case.id]
            return list(_untold(connection, case, history))

    def original(self, case_id: int, *, or_header: bool = False) -> bytes | None:
        """Return the file as it arrived, or None if it could not be opened or was purged.

        With `or_header`, a purged film gives the header that was left for its reports, if any.
        """
        kept = sa.select(films.c.original).filter_by(case_id=case_id)
        if not or_header:
            kept = kept.join(cases).where(cases.c.purged_at.is_(None))
        with self.database.reading() as connection:
            original: bytes | None = connection.scalar(kept)
        return original

    def film(self, case: Case) -> Film:
        """Decode a case's film, and set it upright as it was when it was analysed."""
        original, analysis = self.original(case.id), case.analysis
        if original is None:
            raise MissingError(case.notices[-1]) if case.purged_at else _missing(case.id)
        film = read_film(original, name=case.export_name)
        if film.sha256 != analysis.sha256:
            raise FilmError(DAMAGED)
        return film.turned(Orientation(analysis.quarter_turns, analysis.inverted))

    def with_heatmaps(self, case: Case) -> Analysis:
        """Return a case's analysis with its heatmaps, which is quick, since no film is decoded."""
        with self.database.reading() as connection:
            kept = connection.scalar(sa.select(films.c.heatmaps).filter_by(case_id=case.id))
        try:
            heatmaps = Heatmaps.from_bytes(kept) if kept else None
        except (SafetensorError, KeyError, ValueError):
            notices = (*case.analysis.notices, "The heatmaps are damaged in the database.")
            return case.analysis.model_copy(update={"notices": notices})
        return case.analysis.model_copy(update={"heatmaps": heatmaps})

    def analysis(self, case_id: int) -> Analysis:
        """Return what the case showed on arrival, with its film and heatmaps. No model runs."""
        case = self.case(case_id)
        film = self.film(case) if case.thumbnail else None
        return self.with_heatmaps(case).model_copy(update={"film": film})

    def warn(self, subject: str, text: str | None) -> None:
        """Tell the readers of a fault until WARNING_LIFE has passed, or with None no longer."""
        with self.database.writing() as connection:
            connection.execute(warnings.delete().filter_by(subject=subject))
            if text:
                row = {"subject": subject, "text": text, "repeated_at": datetime.now(UTC)}
                connection.execute(warnings.insert(), row)

    def warn_if_stopped(self, subject: str, text: str | None) -> None:
        """Do as `warn` does, but only once this has not been repeated for WARNING_LIFE."""
        self.warn(_IF_STOPPED + subject, text)

    def warnings(self) -> list[str]:
        now, repeated_at = datetime.now(UTC), warnings.c.repeated_at
        has_stopped = repeated_at.between(now - _STOPPED_LIFE, now - WARNING_LIFE)
        if_stopped = warnings.c.subject.startswith(_IF_STOPPED)
        current = sa.case((if_stopped, has_stopped), else_=repeated_at > now - WARNING_LIFE)
        with self.database.reading() as connection:
            return sorted(set(connection.scalars(sa.select(warnings.c.text).where(current))))

    def version(self) -> tuple[Any, ...]:
        """Return a value that changes whenever a case or a verdict does."""
        counters = (sa.func.count(cases.c.id), sa.func.max(cases.c.id), sa.func.max(actions.c.id))
        with self.database.reading() as connection:
            return (self.database.place, *(connection.scalar(sa.select(it)) for it in counters))


def stored_name(file: str) -> str:
    return storable(file)[-_LONGEST_NAME:]


def _missing(case_id: int) -> MissingError:
    return MissingError(f"There is no case {case_id}. It may have been deleted.")


def _one_case(connection: sa.Connection, case_id: int) -> Case:
    if not (found := read_cases(connection, [case_id] if 0 < case_id < 2**31 else [])):
        raise _missing(case_id)
    return found[0]


def _admitted(connection: sa.Connection, where: sa.ColumnElement[bool]) -> Admission | None:
    row = connection.execute(sa.select(cases.c.id, cases.c.queue).where(where)).first()
    return None if row is None else Admission(row.id, row.queue, is_new=False)


def _own_fingerprint(connection: sa.Connection, fingerprint: str, details: FilmDetails) -> str:
    """Keep apart the same pixels under two patients who share an ID."""
    person, holders = Person.of(details), cases.c.fingerprint == fingerprint
    others = details_by_case(connection, holders, cases.c.patient_key.is_not(None)).values()
    is_other = any(not person.may_be(Person.of(other)) for other in others)
    return digest(fingerprint, person.key()) if is_other else fingerprint


def _refuse_deleted(connection: sa.Connection, *hashes: str | None) -> None:
    deleted = deletions.select().where(deletions.c.key.in_(list(map(digest, hashes))))
    if row := connection.execute(deleted).first():
        raise DeletedError(f"This film was case {row.case_id}, which was deleted.")


def _described(analysis: Analysis, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    known = {finding.name: finding for finding in findings}
    return tuple(
        known.get(name) or finding_named(name).model_copy(update={"name": name})
        for name in analysis.findings
    )


def _findings_of(connection: sa.Connection, case: Case) -> tuple[Finding, ...]:
    return _described(case.analysis, findings_by_bundle(connection).get(case.analysis.bundle, ()))


def _untold(
    connection: sa.Connection, case: Case, history: Sequence[RecordedAction]
) -> dict[str, datetime]:
    marked = {name for action in history for name in action.marks}
    return untold(history, site_settings().urgent_among(marked, _findings_of(connection, case)))


def _keep_findings(
    connection: sa.Connection, analysis: Analysis, findings: Sequence[Finding]
) -> None:
    if not connection.scalar(sa.select(bundles.c.id).filter_by(bundle=analysis.bundle)):
        described = [each.model_dump(mode="json") for each in _described(analysis, findings)]
        connection.execute(bundles.insert(), {"bundle": analysis.bundle, "findings": described})
