"""Taking deliveries from the database's queue, so that each is in one server's hands at a time."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from uqcxr.errors import StoreError
from uqcxr.review.cases import RecordedAction, standing
from uqcxr.review.rows import histories
from uqcxr.review.schema import actions, cases, deliveries
from uqcxr.review.store import Store

FIRST_RETRY = timedelta(seconds=10)
LONGEST_RETRY = timedelta(minutes=15)
LEASE = timedelta(seconds=25)
"""A delivery is its server's for this long unless renewed, so a killed server's comes free."""
WAITING = deliveries.c.state == "waiting"


@dataclass(frozen=True, kw_only=True)
class Delivery:
    id: int
    case_id: int
    kind: str
    attempts: int
    history: list[RecordedAction]
    """As it was when this was queued."""
    replaces: list[str | None]
    """The tokens of the reports that the destination has."""


class Outbox:
    """The deliveries for one AE title.

    Results take about as long to write as films to analyse. So while `is_busy`, only signatures
    and critical films' results are due: a critical film may be among those that wait.
    """

    def __init__(
        self, store: Store, destination: str, is_busy: Callable[[], bool] = lambda: False
    ) -> None:
        self._database, self._destination, self._is_busy = store.database, destination, is_busy

    def has_due(self) -> bool:
        with self._database.reading() as connection:
            return connection.execute(self._due().limit(1)).first() is not None

    def claim(self) -> Delivery | None:
        """Take the most pressing delivery that is due, and set aside those that say nothing new."""
        in_turn = self._due().order_by(cases.c.urgency.desc(), deliveries.c.id)
        with self._database.writing() as connection:
            while row := connection.execute(in_turn.add_columns(cases.c.status).limit(1)).first():
                delivery, this = self._needed(connection, row), deliveries.c.id == row.id
                if delivery is None:
                    connection.execute(deliveries.update().where(this).values(state="needless"))
                    continue
                leased = {"attempts": delivery.attempts, "due_at": datetime.now(UTC) + LEASE}
                connection.execute(deliveries.update().where(this).values(leased))
                return delivery
        return None

    @contextmanager
    def holding(self, delivery: Delivery) -> Iterator[None]:
        """Renew the lease for as long as the work takes."""
        is_done = threading.Event()

        def renew() -> None:
            while not is_done.wait(LEASE.total_seconds() / 5):
                with suppress(StoreError):
                    self._update(delivery, due_at=datetime.now(UTC) + LEASE)

        renewing = threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            yield
        finally:
            is_done.set()
            renewing.join()

    def sent(self, delivery: Delivery) -> None:
        self._update(delivery, state="sent", error=None)

    def failed(self, delivery: Delivery, error: str) -> None:
        pause = min(FIRST_RETRY * 2 ** min(delivery.attempts - 1, 10), LONGEST_RETRY)
        self._update(delivery, error=error, due_at=datetime.now(UTC) + pause)

    def unreachable(self, error: str) -> None:
        """Note why nothing can be sent. No attempt is counted, so all go as soon as it answers."""
        own = deliveries.c.destination == self._destination
        unmarked = deliveries.update().where(
            own, WAITING, deliveries.c.error.is_distinct_from(error)
        )
        with self._database.writing() as connection:
            connection.execute(unmarked.values(error=error))

    def reached(self) -> None:
        """Take back what `unreachable` noted, in this run or an earlier one."""
        own = deliveries.c.destination == self._destination
        marked = deliveries.update().where(own, WAITING, deliveries.c.attempts == 0)
        with self._database.writing() as connection:
            connection.execute(marked.values(error=None))

    def _update(self, delivery: Delivery, **values: object) -> None:
        with self._database.writing() as connection:
            connection.execute(deliveries.update().filter_by(id=delivery.id).values(values))

    def _due(self) -> sa.Select[*tuple[Any, ...]]:
        """A case's reports go in order, since each replaces the one before."""
        other = deliveries.alias()
        alike = [other.c[name] == deliveries.c[name] for name in ("case_id", "destination", "kind")]
        before = sa.select(other.c.state).where(*alike, other.c.id < deliveries.c.id)
        last_state = before.order_by(other.c.id.desc()).limit(1).scalar_subquery()
        is_signed = sa.exists().where(*alike, other.c.token.is_not(None))
        is_pressing = is_signed | (cases.c.tier == "critical") if self._is_busy() else sa.true()
        return (
            sa.select(deliveries)
            .join(cases)
            .where(
                is_pressing,
                WAITING,
                deliveries.c.destination == self._destination,
                deliveries.c.due_at <= datetime.now(UTC),
                last_state.is_distinct_from("waiting"),
            )
        )

    def _needed(self, connection: sa.Connection, row: sa.Row[*tuple[Any, ...]]) -> Delivery | None:
        alike = deliveries.select().filter_by(
            case_id=row.case_id, destination=row.destination, kind=row.kind
        )
        others = connection.execute(alike.order_by(deliveries.c.id)).all()
        sent = [other.token for other in others if other.state == "sent"]
        history = _history(connection, row.case_id, row.token)
        if row.token is None:
            is_needed = row.status == "ok"
        else:
            known = _history(connection, row.case_id, sent[-1] if sent else None)
            # One that was tried may have arrived, so it is finished before it is replaced.
            is_current = row.attempts or row.id == others[-1].id
            is_needed = is_current and _stated(history) != _stated(known)
        if not is_needed:
            return None
        return Delivery(
            id=row.id,
            case_id=row.case_id,
            kind=row.kind,
            attempts=row.attempts + 1,
            history=history,
            replaces=sent,
        )


def _stated(history: list[RecordedAction]) -> list[RecordedAction]:
    return [*standing(history), *(action for action in history if action.kind == "told")]


def _history(connection: sa.Connection, case_id: int, token: str | None) -> list[RecordedAction]:
    """Return what had been recorded of a case up to this action; nothing for None."""
    last = connection.scalar(sa.select(actions.c.id).filter_by(token=token)) if token else 0
    return histories(connection, actions.c.case_id == case_id, actions.c.id <= last)[case_id]
