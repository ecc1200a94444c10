"""Hearing what a decoder says of damage that it then decodes past."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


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
