"""A case's other films, and what has changed since the last of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, time
from typing import Literal

import sqlalchemy as sa

from uqcxr.imaging.film import FilmDetails
from uqcxr.presentation.answer import Side
from uqcxr.results import CALL_WORDS
from uqcxr.review import identity
from uqcxr.review.cases import Case, Mark, RecordedAction, agreed_marks, standing
from uqcxr.review.rows import details_by_case, histories, read_cases
from uqcxr.review.schema import actions, cases
from uqcxr.review.store import Store

Change = Literal["new", "known"]
_MOST_RELATED = 20


@dataclass(frozen=True)
class Previous:
    """The patient's last earlier film that was analysed or signed."""

    case: Case
    verdicts: list[RecordedAction]

    def in_words(self, finding: str) -> str | None:
        """Say what readers signed of a finding then, or else what the model called it."""
        if mark := self._mark(finding):
            words = f"signed {mark}"
        elif result := self.case.analysis.findings.get(finding):
            words = CALL_WORDS[result.call]
        else:
            return None
        sides = self._sides(finding)
        if len(sides) != 1 or mark == "absent":
            return words
        (side,) = sides
        return f"{words}, {'bilateral' if side == 'both' else side}"

    def changes(self, later: Case) -> dict[str, Change]:
        """Say of each finding suspected on a later film whether it was there, on that side."""
        changes: dict[str, Change] = {}
        for finding, side in later.suspected.items():
            if mark := self._mark(finding):
                was_there = mark == "present"
            elif self.case.analysis.findings.get(finding):
                was_there = finding in self.case.suspected
            else:
                continue
            sides = self._sides(finding)
            has_spread = side and sides and sides.isdisjoint((side, "both"))
            changes[finding] = "known" if was_there and not has_spread else "new"
        return changes

    def _mark(self, finding: str) -> Mark | None:
        return agreed_marks(self.verdicts).get(finding)

    def _sides(self, finding: str) -> set[Side]:
        if self._mark(finding):
            return {side for it in self.verdicts if (side := it.observations.sides.get(finding))}
        return {side} if (side := self.case.suspected.get(finding)) else set()


def same_study(store: Store, case: Case) -> list[Case]:
    """Return the study's other films that can be shown, laterals first."""
    if case.study_key is None:
        return []
    others = sa.select(cases.c.id).where(cases.c.study_key == case.study_key, cases.c.id != case.id)
    with store.database.reading() as connection:
        ids = connection.scalars(others.order_by(cases.c.is_lateral.desc(), cases.c.id)).all()
        return _viewable(connection, list(ids))


def earlier_films(store: Store, case: Case) -> list[Case]:
    """Return the patient's frontal films from earlier studies, newest first."""
    with store.database.reading() as connection:
        return _viewable(connection, _earlier_ids(connection, [case])[case.id])


def previous_films(store: Store, later: Sequence[Case]) -> dict[int, Previous]:
    """Return the previous film of each of these cases that has one, in a few queries for all."""
    has_answer = (cases.c.status == "ok") | cases.c.is_signed
    with store.database.reading() as connection:
        earlier = _earlier_ids(connection, later, has_answer)
        last = {case_id: ids[0] for case_id, ids in earlier.items() if ids}
        found = {case.id: case for case in read_cases(connection, list(set(last.values())))}
        history = histories(connection, actions.c.case_id.in_(found))
    return {it: Previous(found[then], standing(history[then])) for it, then in last.items()}


def _earlier_ids(
    connection: sa.Connection, later: Sequence[Case], *where: sa.ColumnElement[bool]
) -> dict[int, list[int]]:
    same_ids = cases.c.patient_key.in_({case.patient_key for case in later} - {None})
    details = details_by_case(connection, same_ids)
    is_wanted = sa.and_(~cases.c.is_lateral, *where).label("is_wanted")
    listed = sa.select(cases.c.id, cases.c.patient_key, cases.c.study_key, is_wanted)
    by_id = defaultdict(list)
    for row in connection.execute(listed.where(same_ids)):
        by_id[row.patient_key].append(row)
    patients: dict[int, int] = {}
    for rows in by_id.values():
        patients |= identity.patients({row.id: details[row.id] for row in rows})

    def taken(case_id: int) -> tuple[date, time, int]:
        film = details[case_id]
        return film.study_date or date.min, film.study_time or time.min, case_id

    def earlier(case: Case) -> list[int]:
        return [
            row.id
            for row in by_id[case.patient_key]
            if row.is_wanted
            and row.study_key != (case.study_key or "")
            and patients[row.id] == patients.get(case.id)
            and _is_earlier(details[row.id], case.details, arrived_first=row.id < case.id)
        ]

    return {case.id: sorted(earlier(case), key=taken, reverse=True) for case in later}


def _is_earlier(film: FilmDetails, than: FilmDetails, *, arrived_first: bool) -> bool:
    """Go by the date, then the time, and by arrival where those do not tell."""
    if film.study_date is None or than.study_date is None:
        return arrived_first
    if film.study_date != than.study_date:
        return film.study_date < than.study_date
    if film.study_time is None or than.study_time is None or film.study_time == than.study_time:
        return arrived_first
    return film.study_time < than.study_time


def _viewable(connection: sa.Connection, ids: list[int]) -> list[Case]:
    return [case for case in read_cases(connection, ids[:_MOST_RELATED]) if case.thumbnail]
