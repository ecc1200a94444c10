"""Finding cases: the filtered list, its counts, and the next ones to read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from uqcxr.review import identity
from uqcxr.review.arrival import tag
from uqcxr.review.cases import QUEUED, Case, RecordedAction
from uqcxr.review.rows import histories, read_cases
from uqcxr.review.schema import actions, cases
from uqcxr.review.store import Store

State = Literal["waiting", "open", "signed", "unflagged", "all"]
_MOST_WORDS = 12

_SIGNED, _UNSIGNED = cases.c.is_signed == sa.true(), cases.c.is_signed == sa.false()
LISTED = (cases.c.queue != "joined") | _SIGNED
"""All but the laterals that only open beside their frontal film."""
_STATES: dict[State, sa.ColumnElement[bool]] = {
    "waiting": _UNSIGNED & cases.c.queue.in_(QUEUED),
    "open": _SIGNED & cases.c.open_since.is_not(None),
    "signed": _SIGNED,
    "unflagged": _UNSIGNED & (cases.c.queue == "unflagged"),
    "all": LISTED,
}
_BLIND_STATES: dict[State, sa.ColumnElement[bool]] = {
    **_STATES,
    "waiting": _UNSIGNED & (cases.c.queue != "joined"),
    "open": sa.false(),
    "unflagged": sa.false(),
}


@dataclass(frozen=True, kw_only=True)
class CaseFilter:
    """Which cases, in which order."""

    state: State = "waiting"
    tier: str | None = None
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
        words = identity.searchable(self.search).replace(",", " ").split()[:_MOST_WORDS]
        tiers = [cases.c.tier == self.tier] if self.tier and not self.blind else []
        tagged = (cases.c.tags.contains(it, autoescape=True) for it in tags)
        return [*tiers, *tagged, *map(_has, words)]

    def ids(self) -> sa.Select[int]:
        order: list[sa.ColumnElement[Any]] = [cases.c.urgency.desc(), cases.c.id]
        if self.state == "signed":
            last = sa.select(sa.func.max(actions.c.id)).where(actions.c.case_id == cases.c.id)
            order = [last.scalar_subquery().desc()]
        elif self.state == "open":
            order = [cases.c.open_since, cases.c.id]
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


def file_digests(store: Store, ids: Sequence[int]) -> dict[int, str | None]:
    """Return the SHA-256 of each case's file, without the cost of reading its result."""
    with store.database.reading() as connection:
        rows = connection.execute(sa.select(cases.c.id, cases.c.sha256).where(cases.c.id.in_(ids)))
        return {row.id: row.sha256 for row in rows}


def list_cases(store: Store, wanted: CaseFilter, *, start: int = 0, limit: int = 50) -> Listing:
    with store.database.reading() as connection:
        ids = connection.scalars(wanted.ids().offset(start).limit(limit)).all()
        history = histories(connection, actions.c.case_id.in_(ids))
        return Listing(read_cases(connection, ids), history)


def _has(word: str) -> sa.ColumnElement[bool]:
    if word.startswith("#") and word[1:].isdecimal() and len(word) < 11:
        return cases.c.id == int(word[1:])
    return cases.c.search_text.contains(word, autoescape=True)
