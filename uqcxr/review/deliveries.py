"""Queueing what is to be sent, which `pacs` then sends."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from uqcxr.errors import MissingError
from uqcxr.review.cases import REPORTED
from uqcxr.review.schema import actions, cases, deliveries

UNDO_TIME = timedelta(seconds=5)
"""A signature waits this long, so that one which is taken back at once never leaves."""


def queue_results(connection: sa.Connection, case_id: int, destinations: Sequence[str]) -> None:
    """Queue a DICOM film's results, and its latest report, wherever they have not been before."""
    has_film = sa.select(cases.c.id).filter_by(id=case_id, is_dicom=True, purged_at=None)
    if not connection.scalar(has_film):
        return
    reported = sa.select(actions.c.token).where(actions.c.kind.in_(REPORTED))
    token = connection.scalar(reported.filter_by(case_id=case_id).order_by(actions.c.id.desc()))
    for destination in sorted(set(destinations) - _destinations(connection, case_id)):
        for kind in ("report", "picture"):
            _queue(connection, case_id, destination, kind, None, timedelta())
        if token:
            _queue(connection, case_id, destination, "report", token, timedelta())


def queue_report(connection: sa.Connection, case_id: int, token: str) -> None:
    """The report that follows an action goes wherever the case's results went."""
    for destination in sorted(_destinations(connection, case_id)):
        _queue(connection, case_id, destination, "report", token, UNDO_TIME)


def reroute(connection: sa.Connection, old: str, new: str | None) -> list[int]:
    """Give a destination's cases to another AE title, or to none. Return those with unsent results.

    What was sent goes along, since it decides where a later signature goes.
    """
    known = sorted(connection.scalars(sa.select(deliveries.c.destination).distinct()))
    if old not in known:
        others = f" There are some for {', '.join(known)}." * bool(known)
        raise MissingError(f"There are no results for {old}.{others}")
    of_old, is_waiting = deliveries.c.destination == old, deliveries.c.state == "waiting"
    unsent = set(connection.scalars(sa.select(deliveries.c.case_id).where(of_old, is_waiting)))
    if new is not None:
        # A case that goes to both needs no second copy.
        other = deliveries.alias()
        has_own = sa.select(other.c.case_id).where(other.c.destination == new)
        moved = deliveries.update().where(of_old, deliveries.c.case_id.not_in(has_own))
        connection.execute(moved.values(destination=new, error=None, due_at=datetime.now(UTC)))
    connection.execute(deliveries.delete().where(of_old))
    return sorted(unsent)


def _destinations(connection: sa.Connection, case_id: int) -> set[str]:
    return set(connection.scalars(sa.select(deliveries.c.destination).filter_by(case_id=case_id)))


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
