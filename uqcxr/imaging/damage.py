"""Finding the damage that decoders read past, above all zeros where a part of a file was lost.

Zeros at the end of an uncompressed file look like a black border, so the film check judges those.
"""

import io
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

# libjpeg's words. Some encoders leave a few bytes of padding, which do no harm.
CORRUPT_JPEG = re.compile(r"Corrupt JPEG data: (?!\d\d? extraneous)")

_SECTOR = 512
_LEAST_CONTRAST = 0.2
_COLUMNS_COMPARED = 64


def has_blank_band(pixels: NDArray[np.float32]) -> bool:
    """Whether rows of one shade run right across the film, with picture above and below them."""
    sample = pixels[:, :: max(1, pixels.shape[1] // _COLUMNS_COMPARED)]
    is_blank = np.r_[False, np.ptp(sample, axis=1) == 0, False]
    for start, end in np.flatnonzero(np.diff(is_blank)).reshape(-1, 2):
        # The rows that touch the band may be partly lost, so the next ones are compared.
        if start >= 2 and end + 1 < len(sample):
            beside = sample[[start - 2, end + 1]]
            is_picture = (beside != sample[start, 0]).mean(axis=1) > 0.5
            if is_picture.all() and (np.ptp(beside, axis=1) > _LEAST_CONTRAST).all():
                return True
    return False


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
def decoder_warnings() -> Iterator[io.StringIO]:
    """Collect warnings, and what native code prints. For a process with one thread."""
    said, usual = io.StringIO(), os.dup(2)
    read_end, write_end = os.pipe()
    if sys.platform != "win32":
        # A decoder with more to say than the pipe holds must not wait.
        os.set_blocking(write_end, False)
    os.dup2(write_end, 2)
    os.close(write_end)
    with io.FileIO(read_end) as printed, warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            yield said
        finally:
            os.dup2(usual, 2)
            os.close(usual)
        said.write(printed.readall().decode(errors="replace"))
        said.writelines(f"{each.message}\n" for each in warned)
