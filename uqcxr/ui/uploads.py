"""Files from a browser, one a request. The other end is web/shared/uploads.js.

Streamlit's uploader would hold a whole batch, in memory and in temporary files, before the first
result, and drop it when the reader turns to another page.
"""

import threading
from collections.abc import Callable, Iterable
from functools import lru_cache

from pydantic import Base64Bytes, Field

from uqcxr.errors import FilmError
from uqcxr.imaging.discs import is_index, without_disc_extras
from uqcxr.imaging.inputs import Input
from uqcxr.imaging.limits import MEGABYTE
from uqcxr.imaging.sources import is_table, uploaded_inputs
from uqcxr.ui.api import MOST_BYTES, Answer, Message, Request, route


class Upload(Request):
    upload_id: str = Field(max_length=100)
    name: str = Field(min_length=1)
    size: int
    data: bytes | None = Field(repr=False)
    """None if it was too large to read."""

    def take(self, add: Callable[[Iterable[Input]], Answer], *, into: str) -> Answer:
        """Add what it holds. If it is sent again after a lost answer, only repeat that answer."""
        lock, answer = _answer_to(into, self.upload_id)
        with lock:
            if not answer:
                answer |= add(self._inputs())
        return answer

    def _inputs(self) -> Iterable[Input]:
        if self.data is None:
            reason = (
                f"The file is too large to upload: {self.size / MEGABYTE:,.0f} MB, and the limit "
                f"is {MOST_BYTES // MEGABYTE} MB. `uqcxr predict` and `uqcxr ingest` take larger "
                "ZIPs."
            )
            return [Input.failed(self.name, reason, None)]
        in_a_folder = "/" in self.name
        files = uploaded_inputs([(self.name, self.data)])
        return (file for file in files if not (in_a_folder and is_table(file)))


@lru_cache(maxsize=256)
def _answer_to(into: str, upload_id: str) -> tuple[threading.Lock, Answer]:
    return threading.Lock(), {}


class FileStart(Message):
    name: str
    start: Base64Bytes
    """Enough to tell its kind, and all of a DICOMDIR."""


class Disc(Request):
    files: list[FileStart]


@route
def disc(request: Disc) -> Answer:
    """Say which files of a dropped CD are its films, and which its DICOMDIR lists in vain."""
    files = [Input.from_bytes(file.name, file.start) for file in request.files]
    files.sort(key=lambda file: [(not is_index(part), part) for part in file.name.split("/")])
    wanted, missing = [], []
    for file in without_disc_extras(files):
        try:
            file.read()
            wanted.append(file.name)
        except FilmError as error:
            missing.append({"name": file.name, "reason": str(error)})
    return {"wanted": wanted, "missing": missing}
