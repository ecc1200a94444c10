"""One browser's files, and the work on them, which goes on while it shows another page."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Literal

from uqcxr import examples
from uqcxr.errors import FilmError, UqcxrError
from uqcxr.imaging.archives import told_apart
from uqcxr.imaging.inputs import Input
from uqcxr.inference.analyzer import Analyzer
from uqcxr.ui.analyse.entries import RELEASED, Entry, example_entry
from uqcxr.ui.payloads import consensus_payload
from uqcxr.ui.uploads import Inbox

MOST_FILES = 500

# Each has a thread of its own, so that a slow download never holds up a film.
_Lane = Literal["analysing", "fetching", "explaining", "storing"]

_log = logging.getLogger(__name__)


class Desk:
    """Nothing here touches the disk, unless a film is sent to the worklist."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.analyzer = analyzer
        self.inbox = Inbox(self._take_upload)
        self.entries = [example_entry(analyzer)]
        self.message: str | None = None
        self._lanes: dict[_Lane, ThreadPoolExecutor] = defaultdict(partial(ThreadPoolExecutor, 1))
        self._last_jobs: dict[_Lane, Future[None]] = {}
        self._wanted_plus: tuple[Entry, str] | None = None
        self._lock = threading.RLock()

    def at_work(self) -> list[_Lane]:
        with self._lock:
            return [lane for lane, job in self._last_jobs.items() if not job.done()]

    def catch_up(self) -> None:
        """Wait until every file so far has been analysed."""
        wait(filter(None, [self._last_jobs.get("analysing")]))

    def add(self, inputs: Iterable[Input]) -> list[Entry]:
        """Add as many as there is room for, and start on them."""
        files = list(islice(inputs, MOST_FILES + 1))
        with self._lock:
            here = [entry.name for entry in self.entries]
            names = list(told_apart([*here, *(file.name for file in files)]))[len(here) :]
            room = MOST_FILES - len(here)
            if len(files) > room:
                self.message = (
                    f"This page holds {MOST_FILES} files, so the rest were left out. Clear the "
                    "list, or add them on the Worklist page, which has no limit."
                )
            added = [
                Entry(replace(file, name=name), self.analyzer)
                for file, name in zip(files[:room], names, strict=False)
            ]
            self.entries = self.entries + added
            for entry in added:
                self._analyse(entry)
        return added

    def open_examples(self) -> None:
        """Fetch those that are missing, and add those that are not here yet."""

        def work() -> None:
            try:
                if examples.missing_examples():
                    examples.fetch_examples()
            finally:
                here = {entry.name for entry in self.entries}
                self.add(
                    replace(Input.from_path(example.path), name=example.name)
                    for example in examples.available_examples()
                    if example.name not in here
                )

        self.message = None
        self._start("fetching", work)

    def find(self, entry_id: str | None) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == entry_id), None)

    def remove(self, entry: Entry) -> None:
        with self._lock:
            self.entries = [each for each in self.entries if each is not entry]

    def clear(self) -> None:
        with self._lock:
            self.entries, self.message, self._wanted_plus = [], None, None

    def force(self, entry: Entry) -> None:
        """Score a film that the gate refused."""
        entry.ready.clear()
        entry.analysis, entry.forced = None, True
        self._analyse(entry)

    def work_out_plus(self, entry: Entry, finding: str) -> None:
        """Start a Grad-CAM++. It takes seconds, so any that still waits its turn is dropped."""

        def work() -> None:
            if self._wanted_plus != (entry, finding) or finding in entry.plus:
                return
            outcome = {"failure": "Grad-CAM++ failed."}
            try:
                if (analysis := entry.opened()) and analysis.film:
                    maps = self.analyzer.grad_cam_plus_plus(analysis.film, finding)
                    outcome = {"map": consensus_payload(maps, finding)}
            finally:
                entry.plus = entry.plus | {finding: outcome}

        self._wanted_plus = entry, finding
        self._start("explaining", work)

    def send_to_worklist(self, entry: Entry) -> None:
        def work() -> None:
            from uqcxr.review.ingest import send_to_worklist
            from uqcxr.review.store import open_store

            data, analysis = entry.data, entry.opened()
            if data is None or analysis is None:
                raise FilmError(RELEASED)
            if entry.forced:  # The worklist must have the refusal, and no score that was forced.
                analysis = self.analyzer.analyze(data, name=entry.name)
            admission = send_to_worklist(open_store(), analysis, data, self.analyzer.bundle)
            entry.case_id = admission.case_id

        self._start("storing", work)

    def _take_upload(self, files: Iterable[Input]) -> dict[str, object]:
        # Uploads outrun analysis, and files that wait are outside the limit on memory.
        self.catch_up()
        added = self.add(files)
        return {"first": added[0].id if added else None, "full": len(self.entries) >= MOST_FILES}

    def _analyse(self, entry: Entry) -> None:
        def work() -> None:
            if entry in self.entries:
                entry.analyse()

        self._start("analysing", work)

    def _start(self, lane: _Lane, work: Callable[[], None]) -> None:
        def reporting() -> None:
            try:
                work()
            except UqcxrError as error:
                self.message = str(error)
            except Exception:
                _log.exception("Work for the Analyse page failed.")
                self.message = "Something went wrong. The server's log has the details."

        with self._lock:
            self._last_jobs[lane] = self._lanes[lane].submit(reporting)
