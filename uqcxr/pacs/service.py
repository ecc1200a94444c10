"""The threads that `uqcxr serve` runs beside the pages. It may be killed at any moment."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from uqcxr.errors import StoreError, UqcxrError
from uqcxr.imaging.inputs import Input
from uqcxr.inference.analyzer import Analyzer
from uqcxr.pacs.inbox import Inbox, arrival_of
from uqcxr.pacs.receiver import Receiver
from uqcxr.pacs.sender import Sender
from uqcxr.pacs.status import read_status
from uqcxr.review.deliveries import queue_results
from uqcxr.review.identity import digest
from uqcxr.review.ingest import Outcome, ingest
from uqcxr.review.retention import purge
from uqcxr.review.settings import Settings
from uqcxr.review.store import WARNING_LIFE, Store
from uqcxr.review.watching import Watcher

RETRY_SECONDS = 10.0
REPORT_SECONDS = 5.0
_PURGE_SECONDS = 3600.0
_BATCH = 200


class Service:
    """Runs within a `with` block. The model may still be loading while films are received."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        load_analyzer: Callable[[], Analyzer],
        tell: Callable[[str], None],
    ) -> None:
        self._store, self._settings, self._tell = store, settings, tell
        self._load_analyzer, self._inbox = load_analyzer, Inbox()
        self._receiver: Receiver | None = None
        self._watcher: Watcher | None = None
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._faults: dict[str, str] = {}
        self._set_aside: set[Path] = set()
        self._told: list[str] = []
        self._stored: tuple[str | None, float] = ("", 0)
        self._started = datetime.now(UTC)

    def __enter__(self) -> Self:
        settings = self._settings
        steps = {"Analysing received films": self._take_inbox, "Reporting": self._report}
        if settings.folders:
            steps["Following the folders"] = self._take_folders
        if settings.keep_films_days:
            steps["Purging"] = self._purge
        self._inbox.prepare()
        with ExitStack() as opened:
            for destination in settings.destinations:
                sender = Sender(self._store, settings.dicom, destination, self._stopping)
                opened.callback(sender.close)
                steps[f"Sending to {destination.title}"] = sender.send_due
            if settings.dicom.port:
                self._receiver = Receiver(settings.dicom, self._inbox)
                opened.callback(self._receiver.close)
            self._opened = opened.pop_all()
        for work in steps.items():
            self._threads.append(threading.Thread(target=self._repeat, args=work, daemon=True))
            self._threads[-1].start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._inbox.has_news.set()
        # An object that is on its way is finished if it can be, so that it is not sent again.
        deadline = time.monotonic() + RETRY_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        self._opened.close()
        if self._watcher:
            self._watcher.close()

    def _repeat(self, work: str, step: Callable[[], float]) -> None:
        """Call a step, which returns the seconds until its next call. No fault ends that."""
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = step()
                self._faults.pop(work, None)
            except Exception as error:
                # Another library's message may quote a patient.
                cause = error if isinstance(error, UqcxrError) else f"{type(error).__name__}."
                self._faults[work] = f"{work} failed, and is being tried again: {cause}"
                pause = RETRY_SECONDS

    def _take_inbox(self) -> float:
        self._inbox.has_news.clear()
        self._set_aside &= set(waiting := self._inbox.waiting())
        if not (due := [path for path in waiting if path not in self._set_aside][:_BATCH]):
            if self._inbox.has_news.wait(RETRY_SECONDS) or not self._set_aside:
                return 0
            due, self._set_aside = sorted(self._set_aside), set()
        outcomes = ingest(
            self._store,
            self._load_analyzer(),
            self._inputs(due),
            refuse_deleted=True,
            arrival=lambda each: arrival_of(each.name),
        )
        try:
            for outcome in outcomes:
                self._queue_results(outcome)
                (self._inbox.folder / outcome.input.name).unlink(missing_ok=True)
        except StoreError:
            raise
        except Exception:
            # Outcomes come in order, so the first file left is at fault. The rest go on.
            self._set_aside.update([path for path in due if path.exists()][:1])
            raise
        return 0

    def _inputs(self, paths: list[Path]) -> Iterator[Input]:
        for path in paths:
            if self._stopping.is_set():
                return
            try:
                yield Input.from_bytes(path.name, path.read_bytes())
            except OSError:
                self._set_aside.add(path)

    def _take_folders(self) -> float:
        if self._watcher is None:
            folders = self._settings.folders
            self._watcher = Watcher(self._store, self._load_analyzer(), folders, films_only=True)
        due, pause = self._watcher.look()
        for outcome in self._watcher.take(due, self._watcher.inputs(due)) if due else ():
            self._queue_results(outcome)
            if self._stopping.is_set():
                break
        return pause

    def _queue_results(self, outcome: Outcome) -> None:
        """This comes before the file is done with, so a kill in between only repeats it."""
        if outcome.admission and (titles := [it.title for it in self._settings.destinations]):
            with self._store.database.writing() as connection:
                queue_results(connection, outcome.admission.case_id, titles)

    def _purge(self) -> float:
        days, unread = self._settings.keep_films_days, self._settings.purge_unread
        assert days is not None
        for _ in purge(self._store, days, unread=unread):
            if self._stopping.is_set():
                break
        return _PURGE_SECONDS

    def _report(self) -> float:
        """Tell the terminal of each new fault, and keep the readers' warnings current."""
        faults = [*self._faults.copy().values(), self._receiver and self._receiver.fault]
        with suppress(StoreError):
            status = read_status(self._store)
            faults += [*status.faults, self._quiet(status.last_film)]
        current = [fault for fault in faults if fault]
        for fault in current:
            if fault not in self._told:
                self._tell(fault)
        if self._told and not current:
            self._tell("All is working again.")
        self._told = current
        self._warn(" ".join(current) or None)
        return REPORT_SECONDS

    def _quiet(self, last_film: datetime | None) -> str | None:
        since = max(last_film or self._started, self._started)
        limit = timedelta(minutes=self._settings.quiet_minutes)
        if not self._settings.receives or datetime.now(UTC) - since < limit:
            return None
        return f"No film has arrived since {(last_film or since).astimezone():%Y-%m-%d %H:%M}."

    def _warn(self, text: str | None) -> None:
        # Two servers may share the database.
        subject, now = digest(socket.gethostname(), self._inbox.folder), time.monotonic()
        stored, stored_at = self._stored
        if text != stored or (text and now - stored_at > WARNING_LIFE.total_seconds() / 10):
            self._store.warn(subject, text)
            self._stored = text, now
