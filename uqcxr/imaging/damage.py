"""Finding the damage that decoders read past, above all the zeros that end a half-copied file."""

import io
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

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
