"""How the service is doing, for the Status page, the health address and `uqcxr status`."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa

from uqcxr.imaging.limits import MEGABYTE
from uqcxr.pacs.inbox import Inbox, arrival_of
from uqcxr.pacs.outbox import WAITING
from uqcxr.paths import data_folder
from uqcxr.review.schema import cases, deliveries
from uqcxr.review.settings import site_settings
from uqcxr.review.store import Store

LOW_DISK_BYTES = 2_000 * MEGABYTE
LONG_WAIT = timedelta(minutes=10)
_MOST_ERRORS = 10


@dataclass(frozen=True, kw_only=True)
class Status:
    last_film: datetime | None
    backlog: int
    """Films that were acknowledged and are not yet cases."""
    unsent: int
    failed: int
    """Those of the unsent whose last try failed. They are tried again."""
    errors: dict[str, int]
    free_bytes: int
    faults: list[str]
    """What these figures show to be wrong."""
    warnings: list[str]
    """The faults, and what any process that uses this worklist reports."""

    def figures(self) -> dict[str, str]:
        last = self.last_film and f"{self.last_film.astimezone():%Y-%m-%d %H:%M}"
        return {
            "Last film received": last or "none yet",
            "Films to analyse": f"{self.backlog:,}",
            "Results to send": f"{self.unsent:,}",
            "Failed sends": f"{self.failed:,}",
            "Free disk": f"{self.free_bytes / 1e9:,.1f} GB",
        }


def read_status(store: Store) -> Status:
    newest = sa.select(cases.c.received_at).order_by(cases.c.id.desc()).limit(1)
    long_ago, faults = datetime.now(UTC) - LONG_WAIT, []
    count = sa.func.count().label("objects")
    by_error = sa.select(deliveries.c.error, count).where(WAITING).group_by("error")
    late = sa.select(deliveries.c.destination).where(WAITING, deliveries.c.queued_at < long_ago)
    with store.database.reading() as connection:
        last_case = connection.scalar(newest)
        groups = connection.execute(by_error.order_by(count.desc())).all()
        late_titles = sorted(connection.scalars(late.distinct()))
    arrivals = [arrival_of(path.name) for path in Inbox().waiting()]
    errors = {error: objects for error, objects in groups if error}
    folders = (data_folder(), Path(store.database.place).parent)
    free = min((shutil.disk_usage(it).free for it in folders if it.is_dir()), default=None)
    free = shutil.disk_usage(Path.home()).free if free is None else free
    if arrivals and arrivals[0] < long_ago:
        faults.append("Films have waited over ten minutes to be analysed.")
    if not site_settings().silent:
        faults += [f"Results are not going out. {error}" for error in list(errors)[:1]]
        faults += map(_late_results, late_titles)
    if free < LOW_DISK_BYTES:
        faults.append("The disk is nearly full. When it is, films are refused.")
    return Status(
        last_film=max(filter(None, (last_case, *arrivals[-1:])), default=None),
        backlog=len(arrivals),
        unsent=sum(group.objects for group in groups),
        failed=sum(errors.values()),
        errors=dict(list(errors.items())[:_MOST_ERRORS]),
        free_bytes=free,
        faults=faults,
        warnings=list(dict.fromkeys((*faults, *store.warnings()))),
    )


def _late_results(title: str) -> str:
    fault = f"Results for {title} have waited over ten minutes to be sent."
    if any(each.title == title for each in site_settings().destinations):
        return fault
    # Another server, or another process's flags, may still name it.
    return f"{fault} If it was renamed or removed, `uqcxr reroute` redirects or drops them."


def arrangement() -> dict[str, str]:
    """Say what the settings ask for."""
    settings = site_settings()
    dicom, days = settings.dicom, settings.keep_films_days
    over = " over TLS" * bool(dicom.tls)
    senders = ", ".join(f"{it.title}@{it.network}" for it in dicom.senders) or "this machine"
    listening = f"{dicom.title} on port {dicom.port} of {dicom.host}{over}, from {senders}"
    sending = ", ".join(f"{it.title}@{it.host}:{it.port}{over}" for it in settings.destinations)
    kept = f"for {days} {'day' if days == 1 else 'days'}"
    kept += ", read or not" if settings.purge_unread else ", or longer while they wait to be read"
    return {
        "Receives": listening if dicom.port else "nothing by DICOM",
        "Follows": ", ".join(map(str, settings.folders)) or "no folder",
        "Sends to": sending or ("nobody, in silent mode" if settings.silent else "nobody"),
        "Keeps films": kept if days else "for ever",
    }
