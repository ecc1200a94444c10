"""Who opened, exported or deleted which case. An entry outlives its case."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from getpass import getuser
from typing import Literal

import sqlalchemy as sa

from uqcxr.errors import StoreError
from uqcxr.review.schema import accesses
from uqcxr.review.store import Store

Export = Literal["pdf", "dicom", "original", "cases", "history", "dataset", "access", "backup"]
_ONE_VISIT = timedelta(minutes=10)


def log_opened(store: Store, who: str, case_id: int) -> None:
    """Call it as often as a page asks. A case still opens while the database takes no writes."""
    visit = sa.select(accesses.c.id).filter_by(case_id=case_id, who=_name(who), what="opened")
    with store.database.reading() as connection:
        if connection.scalar(visit.where(accesses.c.at > datetime.now(UTC) - _ONE_VISIT)):
            return
    with suppress(StoreError):
        _log(store, who, "opened", case_id)


def log_exported(store: Store, who: str, export: Export, case_id: int | None = None) -> None:
    """Without a case it stands for all. Cases can still be exported while the disk is full."""
    with suppress(StoreError):
        _log(store, who, f"exported {export}", case_id)


def delete_logged(store: Store, who: str, case_id: int) -> None:
    """Delete a case, and log it and the laterals that go with it."""
    for deleted in store.delete(case_id):
        _log(store, who, "deleted", deleted)


def _log(store: Store, who: str, what: str, case_id: int | None) -> None:
    row = {"at": datetime.now(UTC), "who": _name(who), "what": what, "case_id": case_id}
    with store.database.writing() as connection:
        connection.execute(accesses.insert(), row)


def _name(who: str) -> str:
    """Without sign-in, only the account that runs uqcxr can reach it."""
    if who:
        return who[:200]
    try:
        return f"{getuser()} (local account)"
    except (KeyError, OSError):
        return "(local account)"
