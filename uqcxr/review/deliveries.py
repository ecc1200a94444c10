"""Queueing what is to be sent, in the transaction that gives rise to it. `pacs` sends it."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from uqcxr.review.schema import deliveries

UNDO_TIME = timedelta(seconds=5)
"""A signature waits this long, so that one which is taken back at once never leaves."""


def queue_results(connection: sa.Connection, case_id: int, destinations: Sequence[str]) -> None:
    for destination in destinations:
        for kind in ("report", "picture"):
            _queue(connection, case_id, destination, kind, None, timedelta())


def queue_signature(connection: sa.Connection, case_id: int, token: str) -> None:
    """A signature or its undo goes wherever the case's results went."""
    went_to = sa.select(deliveries.c.destination).filter_by(case_id=case_id).distinct()
    for destination in connection.scalars(went_to).all():
        _queue(connection, case_id, destination, "report", token, UNDO_TIME)


def _queue(
    connection: sa.Connection,
    case_id: int,
    destination: str,
    kind: str,
    token: str | None,
    delay: timedelta,
) -> None:
    now = datetime.now(UTC)
    row = {"case_id": case_id, "destination": destination, "kind": kind, "token": token}
    times = {"queued_at": now, "due_at": now + delay}
    connection.execute(deliveries.insert().values(state="waiting", attempts=0, **row, **times))
