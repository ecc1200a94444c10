"""Following folders that a PACS writes to. It polls, since network shares send no events."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import sqlalchemy as sa

from uqcxr.errors import StoreError
from uqcxr.imaging.discs import is_index
from uqcxr.imaging.sources import Input, files_under, find_inputs, is_table
from uqcxr.inference.analyzer import Analyzer
from uqcxr.review.identity import digest
from uqcxr.review.incomplete import UNREAD
from uqcxr.review.ingest import Outcome, ingest
from uqcxr.review.schema import cases, watched_files
from uqcxr.review.store import WARNING_LIFE, Store, stored_name

SETTLE_SECONDS = 2.0
"""A file is read once its size and time of change have been still for this long."""
PATIENCE_SECONDS = 30.0
"""One that looks unfinished is given this long before it is taken as it is."""
BACKLOG_BATCH = 32
"""So many of the files that were there before are read between two looks for new ones."""
_REPEAT_SECONDS = WARNING_LIFE.total_seconds() / 10


@dataclass
class _Sighting:
    stamp: str
    changed_at: int
    is_backlog: bool
    still_since: float
    due: float


class Watcher:
    """Ingests what has come to rest in some folders. The database remembers what it has read."""

    def __init__(
        self,
        store: Store,
        analyzer: Analyzer,
        folders: Sequence[Path],
        clock: Callable[[], float] = time.monotonic,
        *,
        films_only: bool = False,
    ) -> None:
        self._films_only = films_only
        self._store, self._analyzer, self._folders, self._clock = store, analyzer, folders, clock
        self._seen: dict[Path, _Sighting] = {}
        self._present: set[Path] = set()
        self._mounts: set[Path] = set()
        self._warned_at: dict[Path, float] = {}
        self._alive_at = -math.inf
        self.warnings: dict[Path, str] = {}
        """For each folder that cannot be read now, what readers are told."""
        with store.database.reading() as connection:
            self._taken = {row.key: row.stamp for row in connection.execute(watched_files.select())}

    def look(self) -> tuple[list[Path], float]:
        """Return what is ready, and the seconds to wait before looking again."""
        started = time.monotonic()
        due = self.ready()
        # A very large folder is looked through less often, so that it does not hold a core.
        return due, 0 if due else max(0.5, 4 * (time.monotonic() - started))

    def ready(self) -> list[Path]:
        """Look through the folders once. Return the new files that are due, then some old ones."""
        self._note_alive()
        now, seen = self._clock(), {}
        for folder in self._folders:
            is_backlog = folder not in self._present
            for path in files_under(folder) if self._check(folder, now) else ():
                try:
                    status = path.stat()
                except OSError:
                    continue
                stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
                sighting = self._seen.get(path)
                if sighting is None or sighting.stamp != stamp:
                    due = math.inf if self._taken.get(_key(path)) == stamp else now + SETTLE_SECONDS
                    changed_at = max(status.st_mtime_ns, status.st_ctime_ns)
                    sighting = _Sighting(stamp, changed_at, is_backlog, now, due)
                seen[path] = sighting
        self._seen = seen
        ready = [path for path, sighting in seen.items() if sighting.due <= now]
        old = sorted(
            (it for it in ready if seen[it].is_backlog), key=lambda it: seen[it].changed_at
        )
        return [path for path in ready if not seen[path].is_backlog] + old[-BACKLOG_BATCH:]

    def inputs(self, paths: Sequence[Path]) -> list[Input]:
        """Open ZIPs, and read a file on a disc through its index, which leaves out the viewer."""
        discs = {path.parent for path in self._seen if is_index(path.name)}
        roots = (next((up for up in path.parents if up in discs), path) for path in paths)
        found = list(find_inputs(dict.fromkeys(roots)))
        if indexed := {path.parent for path in paths if is_index(path.name)}:
            on_discs = {path for path in self._seen if not indexed.isdisjoint(path.parents)}
            self._drop_disc_extras(on_discs - {each.path for each in found})
        wanted = set(paths)
        return [each for each in found if each.path in wanted and not is_table(each)]

    def take(self, paths: Sequence[Path], inputs: Sequence[Input]) -> Iterator[Outcome]:
        """Ingest what `ready` returned. If the database fails midway, all of it stays due."""
        now = self._clock()
        young = {path for path in paths if now < self._seen[path].still_since + PATIENCE_SECONDS}
        held, failed = set(), set()
        for outcome in ingest(
            self._store,
            self._analyzer,
            inputs,
            may_be_unfinished=lambda it: it.path in young,
            refuse_deleted=True,
            films_only=self._films_only,
        ):
            if outcome.is_held_back:
                held.add(outcome.input.path)
            if outcome.has_failed:
                failed.add(outcome.input.path)
            yield outcome
            self._note_alive()
        # A file that failed is tried again at the next start.
        self._remember({_key(it): self._seen[it].stamp for it in set(paths) - held - failed})
        for path in paths:
            sighting = self._seen[path]
            sighting.due = sighting.still_since + PATIENCE_SECONDS if path in held else math.inf

    def close(self) -> None:
        """Stop on purpose, so that readers are not warned of it."""
        with suppress(StoreError):
            for folder in self._folders:
                self._store.warn_if_stopped(_key(folder), None)

    def _note_alive(self) -> None:
        if (now := self._clock()) > self._alive_at + _REPEAT_SECONDS:
            since = f"{datetime.now().astimezone():%Y-%m-%d %H:%M}"
            for folder in self._folders:
                text = f"Nothing has watched the folder {folder} since {since}, so its films wait."
                self._store.warn_if_stopped(_key(folder), text)
            self._alive_at = now

    def _check(self, folder: Path, now: float) -> bool:
        """Return whether the folder can be read, and keep the readers told while it cannot."""
        try:
            os.scandir(folder).close()
            if os.path.ismount(folder):
                self._mounts.add(folder)
            elif folder in self._mounts:
                raise OSError(0, "It is no longer mounted")
        except OSError as error:
            self._present.discard(folder)
            self.warnings[folder] = (
                f"No films can arrive from the watched folder {folder}. {error.strerror}."
            )
            if now > self._warned_at.get(folder, -math.inf) + _REPEAT_SECONDS:
                self._store.warn(_key(folder), self.warnings[folder])
                self._warned_at[folder] = now
            return False
        if folder not in self._present:
            self._store.warn(_key(folder), None)
            self._present.add(folder)
            self._warned_at.pop(folder, None)
            self.warnings.pop(folder, None)
        return True

    def _remember(self, stamps: dict[str, str]) -> None:
        if stamps:
            rows = [{"key": key, "stamp": stamp} for key, stamp in stamps.items()]
            with self._store.database.writing() as connection:
                known = watched_files.c.key == sa.bindparam("key")
                connection.execute(watched_files.delete().where(known), rows)
                connection.execute(watched_files.insert(), rows)
            self._taken |= stamps

    def _drop_disc_extras(self, paths: set[Path]) -> None:
        """Erase the unread cases of a viewer's files that arrived before their disc's index."""
        with self._store.database.writing() as connection:
            for path in paths:
                named = cases.c.file == stored_name(Input.from_path(path).name)
                no_patient = ~cases.c.is_dicom & cases.c.patient_id.is_(None)
                connection.execute(cases.delete().where(named, no_patient, UNREAD))


def _key(path: Path) -> str:
    """A hash, since a file's name may name a patient whose case is deleted later."""
    return digest(path.absolute())
