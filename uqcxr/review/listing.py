"""Finding cases: the filtered list, the next ones to read, and a case's other films."""

from dataclasses import dataclass
from datetime import date, time
from typing import Any, Literal

import sqlalchemy as sa

from uqcxr.imaging.film import FilmDetails
from uqcxr.review import identity
from uqcxr.review.arrival import tag
from uqcxr.review.cases import QUEUED, Case, RecordedAction
from uqcxr.review.rows import details_by_case, histories, read_cases
from uqcxr.review.schema import actions, cases
from uqcxr.review.store import Store

State = Literal["waiting", "signed", "unflagged", "all"]
_MOST_RELATED = 20
_MOST_WORDS = 12

_SIGNED, _UNSIGNED = cases.c.is_signed == sa.true(), cases.c.is_signed == sa.false()
LISTED = (cases.c.queue != "joined") | _SIGNED
"""All but the laterals that only open beside their frontal film."""
_STATES: dict[State, sa.ColumnElement[bool]] = {
    "waiting": _UNSIGNED & cases.c.queue.in_(QUEUED),
    "signed": _SIGNED,
    "unflagged": _UNSIGNED & (cases.c.queue == "unflagged"),
    "all": LISTED,
}
_BLIND_STATES: dict[State, sa.ColumnElement[bool]] = {
    **_STATES,
    "waiting": _UNSIGNED & (cases.c.queue != "joined"),
    "unflagged": sa.false(),
}


@dataclass(frozen=True, kw_only=True)
class CaseFilter:
    """Which cases, in which order."""

    state: State = "waiting"
    finding: str | None = None
    """One that the model suspects, or names in a reason."""
    reason: str | None = None
    """A kind of flag, "manual" or "audit"."""
    search: str = ""
    """Words of the name, ID, accession or file name; or a case's number, as in "#12"."""
    blind: bool = False
    """Show nothing of the model: every unsigned case waits, oldest first, whatever the finding."""

    @property
    def states(self) -> dict[State, sa.ColumnElement[bool]]:
        return _BLIND_STATES if self.blind else _STATES

    def conditions(self) -> list[sa.ColumnElement[bool]]:
        tags = (tag(name) for name in (self.finding, self.reason) if name and not self.blind)
        words = identity.folded(self.search).replace(",", " ").split()[:_MOST_WORDS]
        return [*(cases.c.tags.contains(it, autoescape=True) for it in tags), *map(_has, words)]

    def ids(self) -> sa.Select[int]:
        order: list[sa.ColumnElement[Any]] = [cases.c.urgency.desc(), cases.c.id]
        if self.state == "signed":
            last = sa.select(sa.func.max(actions.c.id)).where(actions.c.case_id == cases.c.id)
            order = [last.scalar_subquery().desc()]
        elif self.blind:
            order = [cases.c.id]
        wanted = sa.select(cases.c.id).where(self.states[self.state], *self.conditions())
        return wanted.order_by(*order)


@dataclass(frozen=True)
class Listing:
    """One page of cases."""

    cases: list[Case]
    histories: dict[int, list[RecordedAction]]


def count_cases(store: Store, wanted: CaseFilter) -> dict[State, int]:
    """Count the cases that pass the filter, in every state."""
    counters = (sa.func.count().filter(condition) for condition in wanted.states.values())
    with store.database.reading() as connection:
        counts = connection.execute(sa.select(*counters).where(*wanted.conditions())).one()
    return dict(zip(wanted.states, counts, strict=True))


def case_ids(store: Store, wanted: CaseFilter, *, limit: int | None = None) -> list[int]:
    with store.database.reading() as connection:
        return list(connection.scalars(wanted.ids().limit(limit)))


def list_cases(store: Store, wanted: CaseFilter, *, start: int = 0, limit: int = 50) -> Listing:
    with store.database.reading() as connection:
        ids = connection.scalars(wanted.ids().offset(start).limit(limit)).all()
        history = histories(connection, actions.c.case_id.in_(ids))
        return Listing(read_cases(connection, ids), history)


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
    if case.patient_key is None:
        return []
    same_id = cases.c.patient_key == case.patient_key
    other_study = cases.c.study_key.is_distinct_from(case.study_key or "")
    with store.database.reading() as connection:
        films = details_by_case(connection, same_id) | {case.id: case.details}
        patients = identity.patients(films)
        frontal = sa.select(cases.c.id).where(same_id, other_study, ~cases.c.is_lateral)
        earlier = [
            (films[other].study_date or date.min, films[other].study_time or time.min, other)
            for other in connection.scalars(frontal)
            if patients[other] == patients[case.id]
            and _is_earlier(films[other], case.details, arrived_first=other < case.id)
        ]
        return _viewable(connection, [other for *_, other in sorted(earlier, reverse=True)])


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


def _has(word: str) -> sa.ColumnElement[bool]:
    if word.startswith("#") and word[1:].isdecimal() and len(word) < 11:
        return cases.c.id == int(word[1:])
    return cases.c.search_text.contains(word, autoescape=True)
