"""Following folders that a PACS writes to. It polls, since network shares send no events."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uqcxr.imaging.discs import is_index
from uqcxr.imaging.sources import Input, files_under, find_inputs, is_table
from uqcxr.inference.analyzer import Analyzer
from uqcxr.review.ingest import Outcome, ingest
from uqcxr.review.store import Store

SETTLE_SECONDS = 2.0
"""A file is read once its size and time of change have been still for this long."""
PATIENCE_SECONDS = 30.0
"""One that looks unfinished is given this long before it is taken as it is."""


@dataclass
class _Sighting:
    stamp: tuple[int, int, int]
    still_since: float
    due: float
    stand_ins: set[int] = field(default_factory=set)
    """The cases that it made while it could not be read."""


class Watcher:
    """Remembers what it has seen in some folders, and ingests what has come to rest."""

    def __init__(
        self,
        store: Store,
        analyzer: Analyzer,
        folders: Sequence[Path],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._store, self._analyzer, self._folders, self._clock = store, analyzer, folders, clock
        self._seen: dict[Path, _Sighting] = {}

    def ready(self) -> list[Path]:
        """Look through the folders once, and return the files that are due."""
        now, before, self._seen = self._clock(), self._seen, {}
        for path in (path for folder in self._folders for path in files_under(folder)):
            try:
                status = path.stat()
            except OSError:
                continue
            stamp = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            self._seen[path] = sighting = _Sighting(stamp, now, now + SETTLE_SECONDS)
            if (earlier := before.get(path)) and earlier.stamp == stamp:
                self._seen[path] = earlier
            elif earlier and status.st_size >= earlier.stamp[0]:  # A shorter one is another file.
                sighting.stand_ins = earlier.stand_ins
        return [path for path, sighting in self._seen.items() if sighting.due <= now]

    def inputs(self, paths: Sequence[Path]) -> list[Input]:
        """Open ZIPs, and read a file on a disc through its index, which leaves out the viewer."""
        discs = {path.parent for path in self._seen if is_index(path.name)}
        roots = (next((up for up in path.parents if up in discs), path) for path in paths)
        wanted = set(paths)
        found = find_inputs(dict.fromkeys(roots))
        return [each for each in found if each.path in wanted and not is_table(each)]

    def take(self, paths: Sequence[Path], inputs: Sequence[Input]) -> Iterator[Outcome]:
        """Ingest what `ready` returned. If the database fails midway, all of it stays due."""
        now = self._clock()
        young = {path for path in paths if now < self._seen[path].still_since + PATIENCE_SECONDS}
        held = set()
        failed: defaultdict[Path | None, set[int]] = defaultdict(set)
        for outcome in ingest(
            self._store, self._analyzer, inputs, may_be_unfinished=lambda it: it.path in young
        ):
            if outcome.admission is None and outcome.problem is None:
                held.add(outcome.input.path)
            elif outcome.admission and outcome.problem:
                failed[outcome.input.path].add(outcome.admission.case_id)
            yield outcome
        for path in paths:
            sighting = self._seen[path]
            if path not in held:
                if superseded := sighting.stand_ins - failed[path]:
                    self._store.withdraw(superseded)
                sighting.stand_ins = failed[path]
            sighting.due = sighting.still_since + PATIENCE_SECONDS if path in held else float("inf")
