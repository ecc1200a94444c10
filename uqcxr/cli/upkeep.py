"""`uqcxr status`, `uqcxr purge` and `uqcxr backup`. Each works while the server runs."""

from pathlib import Path
from typing import Annotated

import typer

from uqcxr.cli.console import complain, progress_bar, show, tell
from uqcxr.errors import ExportError


def status() -> None:
    """Show the last film, the backlog, failed sends and free disk. Exits with 1 on a warning."""
    from uqcxr.pacs.status import read_status
    from uqcxr.review.store import open_store

    now = read_status(open_store())
    for name, figure in now.figures().items():
        show(f"{name}: {figure}")
    for warning in now.warnings:
        complain(warning)
    if now.warnings:
        raise typer.Exit(1)


def purge(
    days: Annotated[
        int | None,
        typer.Option(min=0, max=100_000, metavar="N", help="By default, keep_films_days."),
    ] = None,
    unread: Annotated[
        bool | None, typer.Option(help="Also those still to be read. By default, purge_unread.")
    ] = None,
) -> None:
    """Erase the films that arrived over N days ago. Their results and verdicts stay."""
    from uqcxr.review import retention
    from uqcxr.review.settings import load_settings
    from uqcxr.review.store import open_store

    settings = load_settings(purge_unread=unread)
    if (days := settings.keep_films_days if days is None else days) is None:
        raise typer.BadParameter("give --days, or set keep_films_days in settings.toml.")
    with progress_bar() as progress:
        purged = retention.purge(open_store(), days, unread=settings.purge_unread)
        count = sum(1 for _ in progress.track(purged, description="Purging"))
    tell(f"Purged {count:,} {'film' if count == 1 else 'films'}.")
    if kept := retention.overdue(open_store(), days):
        or_unread = "" if settings.purge_unread else ", or a reader (--unread purges those too)"
        tell(f"Kept {kept:,} that still await the sending of their results{or_unread}.")


def backup(file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False)]) -> None:
    """Copy the whole worklist, as it is at one moment, to a new file."""
    from uqcxr.paths import remove_unfinished
    from uqcxr.review.access_log import log_exported
    from uqcxr.review.exports.files import saving
    from uqcxr.review.store import open_store

    if file.exists():
        raise ExportError(f"{file} exists, and a backup replaces nothing. Name a new file.")
    store = open_store()
    remove_unfinished(file.parent)
    with saving(file) as temporary:
        store.database.copy_to(temporary)
    log_exported(store, "", "backup")
    tell(f"Wrote the worklist to {file}. It holds every film and name.")
