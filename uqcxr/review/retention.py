"""Purging old films while their results and verdicts stay."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from uqcxr.review.cases import QUEUED
from uqcxr.review.exports.dicom_source import report_header
from uqcxr.review.schema import cases, deliveries, films, results
from uqcxr.review.store import Store

# Writers wait for each batch, and a film may be 30 MB.
_BATCH = 8
_PAUSE_SECONDS = 0.11


def overdue(store: Store, days: int) -> int:
    """Count the films that arrived so long ago and are still kept."""
    with store.database.reading() as connection:
        return len(connection.scalars(_old(days)).all())


def purge(store: Store, days: int, *, unread: bool = False) -> Iterator[int]:
    """Erase the films, heatmaps and thumbnails that arrived so long ago, and yield each case.

    A film stays while its results are unsent. Without `unread`, so does one that a reader has yet
    to sign or to tell somebody of, with its laterals.
    """
    unsent = sa.select(deliveries.c.case_id).filter_by(state="waiting")
    due = _old(days).where(cases.c.id.not_in(unsent)).order_by(cases.c.id)
    if not unread:
        frontal = cases.alias()
        same_study = frontal.c.study_key == cases.c.study_key
        is_beside = (cases.c.queue == "joined") & sa.exists().where(same_study, _waits(frontal))
        due = due.where(~_waits(cases), ~is_beside)
    with store.database.reading() as connection:
        ids = connection.scalars(due).all()
    for start in range(0, len(ids), _BATCH):
        chosen = ids[start : start + _BATCH]
        headers = _headers(store, chosen)
        with store.database.writing() as connection:
            batch = connection.scalars(due.where(cases.c.id.in_(chosen))).all()
            connection.execute(films.delete().where(films.c.case_id.in_(batch)))
            for case_id in headers.keys() & batch:
                connection.execute(
                    films.insert().values(case_id=case_id, original=headers[case_id])
                )
            shown = results.update().where(results.c.case_id.in_(batch))
            connection.execute(shown.values(thumbnail=None))
            purged = cases.update().where(cases.c.id.in_(batch))
            connection.execute(purged.values(purged_at=datetime.now(UTC)))
        yield from batch
        # SQLite's lock has no queue, so a signature would otherwise wait for the whole purge.
        time.sleep(_PAUSE_SECONDS)
    if ids:
        store.database.erase_deleted()


def _headers(store: Store, ids: Sequence[int]) -> dict[int, bytes]:
    """A case whose results were sent may yet be signed, and that report must join its study."""
    sent = sa.select(deliveries.c.case_id).where(deliveries.c.case_id.in_(ids)).distinct()
    with store.database.reading() as connection:
        sent_ids = connection.scalars(sent).all()
    headers = {}
    for case_id in sent_ids:
        if original := store.original(case_id):
            # A damaged header must not stop the purge. Its reports then fail, which Status shows.
            with suppress(Exception):
                headers[case_id] = report_header(original)
    return headers


def _old(days: int) -> sa.Select[int]:
    is_old = cases.c.received_at < datetime.now(UTC) - timedelta(days)
    is_kept = cases.c.purged_at.is_(None) & sa.exists().where(films.c.case_id == cases.c.id)
    return sa.select(cases.c.id).where(is_old, is_kept)


def _waits(case: sa.FromClause) -> sa.ColumnElement[bool]:
    return (~case.c.is_signed & case.c.queue.in_(QUEUED)) | case.c.open_since.is_not(None)
