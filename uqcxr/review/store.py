"""Keeping cases and verdicts. Each change is one transaction, on disk when its method returns."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import sqlalchemy as sa

from uqcxr.errors import MissingError
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.film import Film, FilmDetails
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.results import Analysis
from uqcxr.review import arrival
from uqcxr.review.cases import Case, Entry, Queue, Verdict, from_stored, standing, to_stored
from uqcxr.review.database import Database, database_url
from uqcxr.review.schema import cases, films, results, storable, verdicts

# PostgreSQL cannot index a longer one.
_LONGEST_NAME = 600

_opened: dict[sa.URL, "Store"] = {}
_opening = threading.Lock()


def open_store() -> "Store":
    """Return the user's worklist, which is created or migrated on first use."""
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
        expected_flag_rate: float | None = None,
        received_at: datetime | None = None,
    ) -> Admission:
        """Keep a film with its analysis, unless the worklist has that film already.

        `details` is for a file whose header could be read and whose pixels could not.
        """
        details = analysis.film.details if analysis.film else details or FilmDetails()
        analysis = analysis.model_copy(update={"file": storable(analysis.file)[-_LONGEST_NAME:]})
        row = arrival.case_row(
            analysis, details, received_at or datetime.now(UTC), expected_flag_rate
        )
        thumbnail = analysis.film and arrival.thumbnail(analysis.film)
        shown = {"analysis": to_stored(analysis), "thumbnail": thumbnail}
        # A later release or bundle may decode or turn the same file differently.
        same_file = cases.c.sha256 == (analysis.sha256 or "")
        same_film = cases.c.fingerprint == row["fingerprint"]
        with self.database.writing() as connection:
            if analysis.status != "error":
                connection.execute(cases.delete().where(same_file, _FAILED_AND_UNREAD))
            if known := _admitted(connection, same_file | same_film):
                return known
            case_id = connection.execute(cases.insert().returning(cases.c.id), row).scalar_one()
            connection.execute(results.insert(), {"case_id": case_id, **shown})
            if original is not None:
                heatmaps = analysis.heatmaps and analysis.heatmaps.to_bytes()
                kept = {"case_id": case_id, "heatmaps": heatmaps, "original": original}
                connection.execute(films.insert(), kept)
                _drop_unfinished_copies(connection, case_id, analysis.file, original)
            if row["study_key"]:
                _join_laterals(connection, row["study_key"])
            queue = connection.execute(sa.select(cases.c.queue).filter_by(id=case_id)).scalar_one()
        return Admission(case_id, queue, is_new=True)

    def find(self, sha256: str) -> Admission | None:
        """Return the case made from exactly this file, unless that is worth another try."""
        with self.database.reading() as connection:
            return _admitted(connection, (cases.c.sha256 == sha256) & ~_FAILED_AND_UNREAD)

    def withdraw(self, case_ids: Collection[int]) -> None:
        """Erase those of these cases that could not be analysed and that nobody has read."""
        with self.database.writing() as connection:
            connection.execute(cases.delete().where(cases.c.id.in_(case_ids), _FAILED_AND_UNREAD))

    def delete(self, case_id: int) -> None:
        """Erase a case with its film and verdicts, and the laterals that only it led to."""
        with self.database.writing() as connection:
            erased = cases.delete().filter_by(id=case_id).returning(cases.c.study_key)
            study = connection.execute(erased).scalar()
            if study and not _has_frontal(connection, study):
                connection.execute(cases.delete().filter_by(study_key=study, queue="joined"))
        self.database.erase_deleted()

    def record(self, entry: Entry) -> None:
        """Append to a case's history. An entry whose token is known is not recorded again."""
        with self.database.writing() as connection:
            case = cases.c.id == entry.case_id
            bundle = connection.scalar(sa.select(cases.c.bundle).where(case))
            if bundle is None:
                raise missing(entry.case_id)
            history = histories(connection, verdicts.c.case_id == entry.case_id)[entry.case_id]
            if any(earlier.token == entry.token for earlier in history):
                return
            own = [each.token for each in history if each.reader == storable(entry.reader)]
            if entry.kind == "undone" and entry.undoes not in own:
                raise MissingError("A reader can undo only a verdict that they signed.")
            # Any earlier entry showed this reader the model, if only in another browser.
            if entry.kind == "first" and own:
                entry = entry.model_copy(update={"kind": "unblinded"})
            verdict = Verdict(**entry.model_dump(), recorded_at=datetime.now(UTC), bundle=bundle)
            connection.execute(verdicts.insert(), verdict.model_dump())
            is_signed = bool(standing([*history, verdict]))
            connection.execute(cases.update().where(case).values(is_signed=is_signed))

    def history(self, case_id: int) -> list[Verdict]:
        """Return all that readers did with a case, oldest first."""
        with self.database.reading() as connection:
            return histories(connection, verdicts.c.case_id == case_id)[case_id]

    def case(self, case_id: int) -> Case:
        with self.database.reading() as connection:
            found = read_cases(connection, [case_id] if 0 < case_id < 2**31 else [])
        if not found:
            raise missing(case_id)
        return found[0]

    def original(self, case_id: int) -> bytes | None:
        """Return the file as it arrived, or None if it could not even be opened."""
        with self.database.reading() as connection:
            kept = sa.select(films.c.original).filter_by(case_id=case_id)
            original: bytes | None = connection.scalar(kept)
        return original

    def film(self, case: Case) -> Film:
        """Decode a case's film, and set it upright as it was when it was analysed."""
        original = self.original(case.id)
        if original is None:
            raise missing(case.id)
        film = read_film(original, name=case.export_name)
        pixels = np.rot90(film.pixels, case.analysis.quarter_turns)
        pixels = 1 - pixels if case.analysis.inverted else pixels
        return replace(film, pixels=np.ascontiguousarray(pixels, np.float32))

    def with_heatmaps(self, case: Case) -> Analysis:
        """Return a case's analysis with its heatmaps, which is quick, since no film is decoded."""
        with self.database.reading() as connection:
            kept = connection.scalar(sa.select(films.c.heatmaps).filter_by(case_id=case.id))
        return case.analysis.model_copy(update={"heatmaps": kept and Heatmaps.from_bytes(kept)})

    def analysis(self, case_id: int) -> Analysis:
        """Return what the case showed on arrival, with its film and heatmaps. No model runs."""
        case = self.case(case_id)
        film = self.film(case) if case.thumbnail else None
        return self.with_heatmaps(case).model_copy(update={"film": film})

    def version(self) -> tuple[Any, ...]:
        """Return a value that changes whenever a case or a verdict does."""
        counters = (sa.func.count(cases.c.id), sa.func.max(cases.c.id), sa.func.max(verdicts.c.id))
        with self.database.reading() as connection:
            return (self.database.place, *(connection.scalar(sa.select(it)) for it in counters))


def missing(case_id: int) -> MissingError:
    return MissingError(f"There is no case {case_id}. It may have been deleted.")


def read_cases(connection: sa.Connection, ids: Sequence[int]) -> list[Case]:
    """Return those of these cases that exist, in the order asked for."""
    joined = sa.select(cases, results.c.analysis, results.c.thumbnail).join(results)
    rows = {row.id: row for row in connection.execute(joined.where(cases.c.id.in_(ids)))}
    return [to_case(rows[each]) for each in ids if each in rows]


def to_case(row: sa.Row[*tuple[Any, ...]]) -> Case:
    return Case(
        id=row.id,
        file=row.file,
        is_dicom=row.is_dicom,
        received_at=row.received_at,
        queue=row.queue,
        urgency=row.urgency,
        is_signed=row.is_signed,
        details=FilmDetails(**{name: getattr(row, name) for name in arrival.SHOWN_DETAILS}),
        patient_key=row.patient_key,
        study_key=row.study_key,
        analysis=from_stored(row.analysis),
        thumbnail=row.thumbnail,
    )


def histories(
    connection: sa.Connection, *where: sa.ColumnElement[bool]
) -> defaultdict[int, list[Verdict]]:
    """Return verdicts by case, oldest first."""
    by_case = defaultdict(list)
    for row in connection.execute(verdicts.select().where(*where).order_by(verdicts.c.id)):
        by_case[row.case_id].append(Verdict.model_validate(row._asdict()))
    return by_case


def _admitted(connection: sa.Connection, where: sa.ColumnElement[bool]) -> Admission | None:
    row = connection.execute(sa.select(cases.c.id, cases.c.queue).where(where)).first()
    return None if row is None else Admission(row.id, row.queue, is_new=False)


def _has_frontal(connection: sa.Connection, study: str) -> bool:
    frontal = sa.select(cases.c.id).filter_by(study_key=study, status="ok")
    return connection.execute(frontal).first() is not None


_UNTOUCHED = ~sa.exists().where(verdicts.c.case_id == cases.c.id)
# The cause may have passed: too little memory, say, or a file that was still being written.
_FAILED_AND_UNREAD = (cases.c.status == "error") & _UNTOUCHED


def _join_laterals(connection: sa.Connection, study: str) -> None:
    """Take a study's laterals out of the queue once it has a frontal film, whichever came first."""
    if _has_frontal(connection, study):
        laterals = cases.update().filter_by(study_key=study, is_lateral=True).where(_UNTOUCHED)
        connection.execute(laterals.values(queue="joined", urgency=arrival.URGENCY["joined"]))


def _drop_unfinished_copies(
    connection: sa.Connection, case_id: int, file: str, original: bytes
) -> None:
    """Erase unread cases made from this same file while it was half written."""
    named = sa.select(cases.c.id).where(cases.c.file == file, cases.c.id != case_id, _UNTOUCHED)
    for copy in connection.scalars(named.order_by(cases.c.id.desc()).limit(3)).all():
        start = connection.scalar(sa.select(films.c.original).filter_by(case_id=copy)) or b""
        # Some writers reserve a file's whole length as zeros before they fill it.
        if (written := start.rstrip(b"\0")) and original.startswith(written):
            connection.execute(cases.delete().filter_by(id=copy))
