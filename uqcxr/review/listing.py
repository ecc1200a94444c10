"""Finding cases: the filtered list, the next ones to read, and a case's other films."""

from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from uqcxr.review import identity
from uqcxr.review.arrival import tag
from uqcxr.review.cases import QUEUED, Case, Verdict
from uqcxr.review.schema import cases, verdicts
from uqcxr.review.store import Store, histories, read_cases

State = Literal["waiting", "signed", "unflagged", "all"]
_MOST_RELATED = 20
_MOST_WORDS = 12

_STATES: dict[State, sa.ColumnElement[bool]] = {
    "waiting": (cases.c.is_signed == sa.false()) & cases.c.queue.in_(QUEUED),
    "signed": cases.c.is_signed == sa.true(),
    "unflagged": (cases.c.is_signed == sa.false()) & (cases.c.queue == "unflagged"),
    "all": cases.c.queue != "joined",
}


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Which cases, in which order."""

    state: State = "waiting"
    finding: str | None = None
    """One that the model suspects, or names in a reason."""
    reason: str | None = None
    """A kind of flag, "manual" or "audit"."""
    search: str = ""
    """Words of the name, ID, accession or file name; or a case's number, as in "#12"."""
    by_arrival: bool = False
    """Oldest first, so that the order does not give the model's priority away."""

    def filters(self) -> list[sa.ColumnElement[bool]]:
        tags = (tag(name) for name in (self.finding, self.reason) if name)
        words = identity.folded(self.search).replace(",", " ").split()[:_MOST_WORDS]
        return [*(cases.c.tags.contains(it, autoescape=True) for it in tags), *map(_has, words)]

    def ids(self) -> sa.Select[int]:
        order: list[sa.ColumnElement[Any]] = [cases.c.urgency.desc(), cases.c.id]
        if self.state == "signed":
            last = sa.select(sa.func.max(verdicts.c.id)).where(verdicts.c.case_id == cases.c.id)
            order = [last.scalar_subquery().desc()]
        elif self.by_arrival:
            order = [cases.c.id]
        return sa.select(cases.c.id).where(_STATES[self.state], *self.filters()).order_by(*order)


@dataclass(frozen=True)
class Listing:
    """One page of a selection."""

    cases: list[Case]
    histories: dict[int, list[Verdict]]


def count_cases(store: Store, selection: Selection) -> dict[State, int]:
    """Count the cases that pass the selection's filters, in every state."""
    counters = (sa.func.count().filter(condition) for condition in _STATES.values())
    with store.database.reading() as connection:
        counts = connection.execute(sa.select(*counters).where(*selection.filters())).one()
    return dict(zip(_STATES, counts, strict=True))


def case_ids(store: Store, selection: Selection, *, limit: int | None = None) -> list[int]:
    with store.database.reading() as connection:
        return list(connection.scalars(selection.ids().limit(limit)))


def list_cases(store: Store, selection: Selection, *, start: int = 0, limit: int = 50) -> Listing:
    with store.database.reading() as connection:
        ids = connection.scalars(selection.ids().offset(start).limit(limit)).all()
        history = histories(connection, verdicts.c.case_id.in_(ids))
        return Listing(read_cases(connection, ids), history)


def same_study(store: Store, case: Case) -> list[Case]:
    """Return the study's other films that can be shown, laterals first."""
    if case.study_key is None:
        return []
    others = sa.select(cases.c.id).where(cases.c.study_key == case.study_key, cases.c.id != case.id)
    return _viewable(store, others.order_by(cases.c.is_lateral.desc(), cases.c.id))


def earlier_films(store: Store, case: Case) -> list[Case]:
    """Return the patient's frontal films from other studies up to this one's day, newest first.

    Where either film lacks a date, the one that arrived first counts as the earlier.
    """
    if case.patient_key is None:
        return []
    day, arrived_before = case.details.study_date, cases.c.id < case.id
    earlier = arrived_before
    if day is not None:
        undated = cases.c.study_date.is_(None) & arrived_before
        earlier = (cases.c.study_date <= day) | undated
    others = sa.select(cases.c.id).where(
        cases.c.patient_key == case.patient_key, cases.c.id != case.id, earlier, ~cases.c.is_lateral
    )
    newest_first = others.order_by(cases.c.study_date.desc().nulls_last(), cases.c.id.desc())
    return [
        other
        for other in _viewable(store, newest_first)
        if (other.study_key is None or other.study_key != case.study_key)
        and identity.may_be_one_patient(case.details, other.details)
    ]


def _viewable(store: Store, ids: sa.Select[int]) -> list[Case]:
    with store.database.reading() as connection:
        found = read_cases(connection, connection.scalars(ids.limit(_MOST_RELATED)).all())
    return [case for case in found if case.thumbnail]


def _has(word: str) -> sa.ColumnElement[bool]:
    if word.startswith("#") and word[1:].isdecimal() and len(word) < 11:
        return cases.c.id == int(word[1:])
    return cases.c.search_text.contains(word, autoescape=True)
