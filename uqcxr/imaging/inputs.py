"""One file to be read later, wherever it lies."""

import io
import os
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NoReturn
from zipfile import BadZipFile

from uqcxr.errors import FilmError
from uqcxr.imaging.limits import check_bytes
from uqcxr.imaging.signatures import HEAD_BYTES, kind_of


@dataclass(frozen=True)
class Input:
    """Holds no open file, so it can be kept, and read again or from any thread."""

    name: str
    """Its path as the user gave it, going on through any ZIP: `cd.zip/DICOM/IM1`."""
    size: int
    opener: Callable[[], IO[bytes]] = field(repr=False)
    path: Path | None = None
    """The file on disk that it is, or the ZIP that it lies in; None for an upload."""

    @classmethod
    def from_path(cls, path: Path) -> "Input":
        name = _printable(path.as_posix())
        try:
            status = path.stat()
        except OSError as error:
            return cls.failed(name, _unreadable(error), path)
        # Opening a pipe would wait for ever. Opening a folder fails, and names the cause.
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):
            return cls.failed(name, "This is a pipe or a device, not a file.", path)
        return cls(name, status.st_size, lambda: path.open("rb"), path)

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> "Input":
        return cls(name, len(data), lambda: io.BytesIO(data))

    @classmethod
    def failed(cls, name: str, reason: str, path: Path | None) -> "Input":
        """Stand in for what could not be found or unpacked, so that it is reported in its turn."""

        def refuse() -> NoReturn:
            raise FilmError(reason)

        return cls(name, 0, refuse, path)

    def read(self) -> bytes:
        """Return the file's bytes, or raise FilmError with the cause."""
        check_bytes(self.size)
        with self.open() as stream:
            data = stream.read(self.size + 1)
        if len(data) > self.size:
            raise FilmError("The file is still being written. Try again when it is whole.")
        return data

    def kind(self) -> str | None:
        """Return what `kind_of` makes of its first bytes, or "unreadable"."""
        try:
            with self.open() as stream:
                return kind_of(stream.read(HEAD_BYTES))
        except FilmError:
            return "unreadable"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except OSError as error:
            raise FilmError(_unreadable(error)) from error
        except (BadZipFile, zlib.error, EOFError) as error:
            raise FilmError("The ZIP is damaged or cut off. Copy or download it again.") from error


def _unreadable(error: OSError) -> str:
    if isinstance(error, FileNotFoundError):
        return "There is no such file or folder."
    return f"It cannot be read: {(error.strerror or str(error)).lower()}."


def _printable(name: str) -> str:
    """Escape the bytes of a file name that are not text, which JSON and databases refuse."""
    return os.fsencode(name).decode(errors="backslashreplace")
