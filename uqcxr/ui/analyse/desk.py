"""One browser's files, and the work on them, which goes on while it shows another page."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import islice

from uqcxr import examples
from uqcxr.analysis import Analyzer
from uqcxr.errors import FilmError, UqcxrError
from uqcxr.imaging.inputs import Input
from uqcxr.results import Analysis
from uqcxr.ui.analyse.entries import RELEASED, Entry
from uqcxr.ui.payloads import consensus_payload

MOST_FILES = 500

_log = logging.getLogger(__name__)


class Desk:
    """Nothing here touches the disk, unless a film is sent to the worklist."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.analyzer = analyzer
        self.entries: list[Entry] = []
        """The latest arrivals first."""
        self.newest: str | None = None
        """The id of the first file of the latest arrival, to which the page turns."""
        self.wanted: Entry | None = None
        """The one whose film the browser lacks."""
        self.message: str | None = None
        self.fetching = False
        self._worker = ThreadPoolExecutor(1)
        self._jobs: list[Future[None]] = []
        self._wanted_plus: tuple[Entry, str] | None = None

    @property
    def busy(self) -> bool:
        return not all(job.done() for job in self._jobs)

    def add(self, inputs: Iterable[Input]) -> None:
        room = MOST_FILES - len(self.entries)
        added = [Entry(each, self.analyzer) for each in islice(inputs, room + 1)]
        self.message = None if added else "There was no film among those files."
        if len(added) > room:
            self.message = (
                f"This page holds {MOST_FILES} files, so {added.pop().name} and any after it were "
                "left out. Clear the list, or add them to the worklist, which has no limit."
            )
        if added:
            self.entries = added + self.entries
            self.newest, self.wanted = added[0].id, added[0]
        for entry in added:
            self._start(partial(self._analyse, entry))

    def add_examples(self, chosen: Iterable[examples.Example]) -> None:
        """Add those that are not here yet."""
        here = {entry.name for entry in self.entries}
        new = [each for each in chosen if each.name not in here]
        if new:
            self.add(Input.from_bytes(each.name, each.path.read_bytes()) for each in new)

    def fetch_examples(self) -> None:
        def fetch() -> None:
            try:
                if examples.missing_examples():
                    examples.fetch_examples()
                self.add_examples(examples.available_examples())
            finally:
                self.fetching = False

        self.message, self.fetching = None, True
        self._start(fetch)

    def find(self, entry_id: object) -> Entry | None:
        return next((entry for entry in self.entries if entry.id == entry_id), None)

    def remove(self, entry: Entry) -> None:
        self.entries = [each for each in self.entries if each is not entry]

    def clear(self) -> None:
        self.entries, self.wanted, self.message, self._wanted_plus = [], None, None, None

    def force(self, entry: Entry) -> None:
        """Score a film that the gate refused."""
        entry.forced, entry.analysis, self.wanted = True, None, entry
        self._start(partial(self._analyse, entry))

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
        self._start(work)

    def send_to_worklist(self, entry: Entry) -> None:
        from uqcxr.review.ingest import send_to_worklist
        from uqcxr.review.store import open_store

        data, analysis = entry.data, entry.opened()
        if data is None or analysis is None:
            raise FilmError(RELEASED)
        if entry.forced:  # The worklist must have the refusal, and no score that was forced.
            analysis = self.analyzer.analyze(data, name=entry.name)
        entry.case_id = send_to_worklist(open_store(), analysis, data, self.analyzer.bundle).case_id

    def hand_over(self, patience: float) -> tuple[Entry, Analysis] | None:
        """Return the wanted film, once only, waiting for so many seconds if its turn has come."""
        entry = self.wanted
        if entry and entry.analysis is None:
            wait([job for job in self._jobs if not job.done()][:1], patience)
        if entry is None or (analysis := entry.opened()) is None:
            return None
        self.wanted = None
        return entry, analysis

    def _analyse(self, entry: Entry) -> None:
        if entry in self.entries:
            entry.analyse()

    def _start(self, work: Callable[[], None]) -> None:
        def reporting() -> None:
            try:
                work()
            except UqcxrError as error:
                self.message = str(error)
            except Exception:
                _log.exception("Work for the Analyse page failed.")
                self.message = "Something went wrong. The server's log has the details."

        job = self._worker.submit(reporting)
        self._jobs = [*(each for each in self._jobs if not each.done()), job]
