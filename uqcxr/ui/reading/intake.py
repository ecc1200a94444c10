"""Adding uploads and examples in the background, so that leaving the page loses none."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import streamlit as st

from uqcxr import examples
from uqcxr.errors import UqcxrError
from uqcxr.imaging.sources import Input, uploaded_inputs
from uqcxr.review.ingest import ingest
from uqcxr.review.store import Store, open_store
from uqcxr.ui import shell


class Intake:
    """One batch on its way into the worklist."""

    def __init__(self, store: Store, find: Callable[[], Iterable[Input]]) -> None:
        self._tally: Counter[str] = Counter()
        self._total = 0
        self._fault: str | None = None
        self._thread = threading.Thread(target=self._run, args=(store, find), daemon=True)
        self._thread.start()

    def progress(self) -> dict[str, Any]:
        running, tally = self._thread.is_alive(), self._tally.copy()
        return {"running": running, "total": self._total, "tally": tally, "fault": self._fault}

    def _run(self, store: Store, find: Callable[[], Iterable[Input]]) -> None:
        try:
            inputs = list(find())
            self._total = len(inputs)
            for outcome in ingest(store, shell.load_analyzer(), inputs):
                self._tally[outcome.word] += 1
        except UqcxrError as error:
            self._fault = str(error)


def intakes() -> list[Intake]:
    """Return this browser's batches: those that are running, or else the last."""
    batches: list[Intake] = st.session_state.setdefault("intakes", [])
    return batches


def show_uploader() -> None:
    key = f"worklist-uploads-{st.session_state.setdefault('upload_round', 0)}"
    label = "Add films to the worklist"
    uploads = st.file_uploader(label, accept_multiple_files=True, key=key, label_visibility="collapsed")
    if uploads:
        named = [(upload.name, upload.getvalue()) for upload in uploads]
        _start(lambda: uploaded_inputs(named))
        # A new widget is an empty one, and the old one's files leave the server's memory.
        st.session_state["upload_round"] += 1
        st.rerun()


def start_examples(*, fetch: bool) -> None:
    def find() -> list[Input]:
        if fetch:
            examples.fetch_examples()
        return [Input.from_bytes(it.name, it.path.read_bytes()) for it in examples.available_examples()]

    _start(find)


def _start(find: Callable[[], Iterable[Input]]) -> None:
    running = [batch for batch in intakes() if batch.progress()["running"]]
    intakes()[:] = [*running, Intake(open_store(), find)]
