"""Finding the damage that decoders read past, above all the zeros that end a half-copied file."""

import io
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

# libjpeg's words. Some encoders leave a few bytes of padding, which do no harm.
CORRUPT_JPEG = re.compile(r"Corrupt JPEG data: (?!\d\d? extraneous)")

_SECTOR = 512
_SHORTEST_TEAR = 32


def is_torn(data: bytes, row_bytes: int, offset: int = 0) -> bool:
    """Whether uncompressed rows, `offset` bytes into their file, turn to zeros in mid-row."""
    if not row_bytes or not data.endswith(bytes(row_bytes)):
        return False
    end = len(data.rstrip(b"\0"))
    zeros = len(data) - end
    rest = zeros % row_bytes
    above = data[end - row_bytes : end - row_bytes + rest]
    is_abrupt = len(above) >= _SHORTEST_TEAR and above.count(0) < 0.6 * rest
    # A black mask that is a little askew ends so too, but seldom on a sector or so high up.
    return is_abrupt and (-(offset + end) % _SECTOR < 2 or 4 * zeros > len(data))


def has_hole(data: bytes, row_bytes: int = 0, offset: int = 0) -> bool:
    """Whether zeros begin and end with sectors of the file, in which the data start at `offset`.

    Give `row_bytes` for uncompressed rows, whose black margins and bands are zeros too.
    """
    first = -offset % _SECTOR
    sectors = np.frombuffer(data, np.uint8)[first:]
    sectors = sectors[: len(sectors) // _SECTOR * _SECTOR].reshape(-1, _SECTOR)
    empty = np.r_[False, sectors.max(axis=1) == 0, False]
    runs = first + _SECTOR * np.flatnonzero(np.diff(empty)).reshape(-1, 2)
    for start, end in runs[np.diff(runs)[:, 0] > row_bytes]:
        # Two bytes, since one of a 16-bit pixel's may be zero.
        is_sharp = any(data[max(start - 2, 0) : start]) and any(data[end : end + 2])
        if is_sharp and (not row_bytes or (start + 2) % row_bytes > 4):
            return True
    return False


@contextmanager
def listening() -> Iterator[io.StringIO]:
    """Collect warnings, and what native code prints. For a process with one thread."""
    said, usual = io.StringIO(), os.dup(2)
    ear, mouth = os.pipe()
    if sys.platform != "win32":
        # A decoder with more to say than the pipe holds must not wait.
        os.set_blocking(mouth, False)
    os.dup2(mouth, 2)
    os.close(mouth)
    with io.FileIO(ear) as printed, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            yield said
        finally:
            os.dup2(usual, 2)
            os.close(usual)
        said.write(printed.readall().decode(errors="replace"))
        said.writelines(f"{each.message}\n" for each in warned)
