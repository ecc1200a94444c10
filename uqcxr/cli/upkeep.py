"""`uqcxr status`, `reroute`, `purge` and `backup`. Each works while the server runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from uqcxr.cli.console import complain, progress_bar, show, tell
from uqcxr.errors import ExportError, StoreError

if TYPE_CHECKING:
    from uqcxr.review.store import Store


def status() -> None:
    """Show the last film, the backlog, failed sends and free disk. Exits with 1 on a warning.

    It warns, as the pages do, when no film has come for quiet_minutes, a send fails, a film or
    result has waited ten minutes, a followed folder has gone, or less than 2 GB is free.
    """
    from uqcxr.pacs.status import read_status

    now = read_status(_existing_store())
    for name, figure in now.figures().items():
        show(f"{name}: {figure}")
    for warning in now.warnings:
        complain(warning)
    if now.warnings:
        raise typer.Exit(1)


def reroute(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The AE title no longer in use.")],
    to: Annotated[
        str | None, typer.Option(metavar="NEW", help="The AE title that takes its place.")
    ] = None,
    drop: Annotated[bool, typer.Option("--drop", help="Send its results nowhere.")] = False,
) -> None:
    """Redirect or drop the results of a destination that was renamed or removed.

    Results are queued by AE title, so a new host or port needs only a new send_to. Unsent results
    and later signatures follow; what OLD already has is not sent again.
    """
    from uqcxr.review import deliveries
    from uqcxr.review.settings import ae_title, site_settings

    try:
        old, to = ae_title(old), None if to is None else ae_title(to)
    except ValueError as error:
        raise typer.BadParameter(f"{error}.") from None
    if drop == (to is not None) or to == old:
        raise typer.BadParameter("give either --to with another AE title, or --drop.")
    if any(each.title == old for each in site_settings().dicom.send_to):
        raise typer.BadParameter(f"{old} is still in send_to in settings.toml.")
    with _existing_store().database.writing() as connection:
        unsent = deliveries.reroute(connection, old, to)
    tell(f"Results for {old} now go {f'to {to}' if to else 'nowhere'}.")
    show(f"Cases with unsent results: {', '.join(map(str, unsent)) or 'none'}")


def purge(
    days: Annotated[
        int | None,
        typer.Option(min=0, max=100_000, metavar="N", help="By default, keep_films_days."),
    ] = None,
    unread: Annotated[
        bool | None, typer.Option(help="Also those still to be read. By default, purge_unread.")
    ] = None,
) -> None:
    """Erase the films that arrived over N days ago. Their results and verdicts stay.

    A film stays while its results are unsent. Without --unread, so does one that is still to be
    read, or whose critical finding nobody has been told of. SQLite's file shrinks at once.
    PostgreSQL reuses the space, and `VACUUM FULL films` returns it.
    """
    from uqcxr.review import retention
    from uqcxr.review.settings import load_settings

    settings = load_settings(purge_unread=unread)
    if (days := settings.keep_films_days if days is None else days) is None:
        raise typer.BadParameter("give --days, or set keep_films_days in settings.toml.")
    store = _existing_store()
    with progress_bar() as progress:
        purged = retention.purge(store, days, unread=settings.purge_unread)
        count = sum(1 for _ in progress.track(purged, description="Purging"))
    tell(f"Purged {count:,} {'film' if count == 1 else 'films'}.")
    if kept := retention.overdue(store, days):
        or_unread = "" if settings.purge_unread else ", or a reader (--unread purges those too)"
        tell(f"Kept {kept:,} that still await the sending of their results{or_unread}.")


def backup(file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False)]) -> None:
    """Copy the whole worklist, as it is at one moment, to a new file."""
    from uqcxr.paths import remove_unfinished
    from uqcxr.review.access_log import log_exported
    from uqcxr.review.exports.files import saving

    if file.exists():
        raise ExportError(f"{file} exists, and a backup replaces nothing. Name a new file.")
    store = _existing_store()
    remove_unfinished(file.parent)
    with saving(file) as temporary:
        store.database.copy_to(temporary)
    log_exported(store, "", "backup")
    tell(f"Wrote the worklist to {file}. It holds every film and name.")


def _existing_store() -> "Store":
    """Run from another account than the server's, these would succeed on a new, empty worklist."""
    from uqcxr.review.database import database_url
    from uqcxr.review.store import open_store

    url = database_url()
    if url.drivername == "sqlite" and not Path(str(url.database)).exists():
        raise StoreError(
            f"There is no worklist at {url.database}. "
            "Run this as the server's account, and with its UQCXR_HOME."
        )
    return open_store()
