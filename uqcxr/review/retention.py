"""Purging old films while their results and verdicts stay."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from uqcxr.review.schema import cases, deliveries, films, results
from uqcxr.review.store import Store

# Writers wait for each batch, and a film may be 30 MB.
_BATCH = 8
_PAUSE_SECONDS = 0.11


def purge(store: Store, days: int) -> Iterator[int]:
    """Erase the films, heatmaps and thumbnails that arrived so long ago, and yield each case.

    A film whose results have yet to be sent stays until they have.
    """
    unsent = sa.select(deliveries.c.case_id).filter_by(state="waiting")
    is_old = cases.c.received_at < datetime.now(UTC) - timedelta(days)
    has_film = sa.exists().where(films.c.case_id == cases.c.id)
    due = sa.select(cases.c.id).where(is_old, has_film, cases.c.id.not_in(unsent))
    with store.database.reading() as connection:
        ids = connection.scalars(due.order_by(cases.c.id)).all()
    for start in range(0, len(ids), _BATCH):
        with store.database.writing() as connection:
            batch = connection.scalars(due.where(cases.c.id.in_(ids[start : start + _BATCH]))).all()
            connection.execute(films.delete().where(films.c.case_id.in_(batch)))
            shown = results.update().where(results.c.case_id.in_(batch))
            connection.execute(shown.values(thumbnail=None))
            purged = cases.update().where(cases.c.id.in_(batch))
            connection.execute(purged.values(purged_at=datetime.now(UTC)))
        yield from batch
        # SQLite's lock has no queue, so a signature would otherwise wait for the whole purge.
        time.sleep(_PAUSE_SECONDS)
    if ids:
        store.database.erase_deleted()
