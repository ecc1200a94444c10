"""Uploads and examples on their way into the worklist, which goes on behind any page."""

import threading
from collections import Counter
from collections.abc import Iterable
from typing import Any

import streamlit as st

from uqcxr import examples
from uqcxr.errors import UqcxrError
from uqcxr.imaging.sources import Input
from uqcxr.review.ingest import ingest
from uqcxr.review.store import open_store
from uqcxr.ui import shell
from uqcxr.ui.uploads import Inbox


class Intake:
    """What one browser has added, and is adding."""

    def __init__(self) -> None:
        self.inbox = Inbox(self._take)
        self._tally: Counter[str] = Counter()
        self._fault: str | None = None
        self._loading = threading.Thread()

    def progress(self) -> dict[str, Any]:
        running = self._loading.is_alive()
        return {"running": running, "tally": self._tally.copy(), "fault": self._fault}

    def dismiss(self) -> None:
        self._tally, self._fault = Counter(), None

    def load_examples(self, *, fetch: bool) -> None:
        if not self._loading.is_alive():
            self._fault = None
            self._loading = threading.Thread(target=self._load, args=[fetch], daemon=True)
            self._loading.start()

    def _load(self, fetch: bool) -> None:
        try:
            if fetch:
                examples.fetch_examples()
            found = examples.available_examples()
            self._take(Input.from_bytes(each.name, each.path.read_bytes()) for each in found)
        except UqcxrError as error:
            self._fault = str(error)

    def _take(self, inputs: Iterable[Input]) -> None:
        for outcome in ingest(open_store(), shell.load_analyzer(), inputs):
            self._tally[outcome.word] += 1


def open_intake() -> Intake:
    if "intake" not in st.session_state:
        st.session_state["intake"] = Intake()
    kept: Intake = st.session_state["intake"]
    return kept
