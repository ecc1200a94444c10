"""One tab's files on the Analyse page. Their analysis goes on while it shows another page."""

import secrets
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from weakref import WeakValueDictionary

from uqcxr.errors import MissingError
from uqcxr.imaging.archives import told_apart
from uqcxr.imaging.inputs import Input
from uqcxr.inference.analyzer import Analyzer
from uqcxr.ui.analyse.listed_file import ListedFile, example_file
from uqcxr.ui.api import ExpiredError

MOST_FILES = 500

_by_token: WeakValueDictionary[str, "FileList"] = WeakValueDictionary()


class FileList:
    """It lasts while a session's state holds it, and nothing here touches the disk."""

    def __init__(self, analyzer: Analyzer) -> None:
        self.analyzer = analyzer
        self.token = secrets.token_urlsafe(32)
        self.files = [example_file(analyzer)]
        self._worker = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        _by_token[self.token] = self

    @staticmethod
    def of(token: str) -> "FileList":
        if (found := _by_token.get(token)) is None:
            raise ExpiredError("The server no longer has this list. Waiting for a new one…")
        return found

    def catch_up(self) -> None:
        """Wait until every file so far has been analysed."""
        self._worker.submit(lambda: None).result()

    def add(self, inputs: Iterable[Input]) -> tuple[list[ListedFile], bool]:
        """Start on as many as there is room for. Return them, and whether any were left out."""
        given = list(islice(inputs, MOST_FILES + 1))
        with self._lock:
            here = [file.name for file in self.files]
            names = list(told_apart([*here, *(each.name for each in given)]))[len(here) :]
            added = [
                ListedFile(replace(each, name=name), self.analyzer)
                for each, name in zip(given[: MOST_FILES - len(here)], names, strict=False)
            ]
            self.files = self.files + added
        for file in added:
            self._analyse(file)
        return added, len(added) < len(given)

    def find(self, file_id: str) -> ListedFile:
        if found := next((file for file in self.files if file.id == file_id), None):
            return found
        raise MissingError("That file is no longer in the list.")

    def remove(self, file_ids: Iterable[str]) -> None:
        gone = set(file_ids)
        with self._lock:
            self.files = [file for file in self.files if file.id not in gone]

    def force(self, file: ListedFile) -> None:
        """Score a film that the gate refused."""
        if file.analysis and file.analysis.status == "refused":
            file.ready.clear()
            file.analysis, file.forced = None, True
            self._analyse(file)

    def _analyse(self, file: ListedFile) -> None:
        self._worker.submit(lambda: file.analyse() if file in self.files else file.ready.set())
