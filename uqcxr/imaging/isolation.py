"""Decoding in other processes, so that a decoder that crashes or hangs costs only its one file.

multiprocessing, and Pebble on top of it, cannot serve here. Spawning runs the user's script again
in each worker, forking is unsafe beside threads, and a data loader's worker may start neither.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
import time
from contextlib import suppress

from uqcxr.errors import FilmError
from uqcxr.imaging import limits
from uqcxr.imaging.raster import Raster

_PROGRAM = ("-m", "uqcxr.imaging.decoder_process")
_MOST_AT_ONCE = min(max(os.cpu_count() or 2, 2), 8)


class Decoders:
    """Processes that start when first needed and are then kept, for use from any thread."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start afresh, as a forked child must: it may not share its parent's pipes."""
        self._idle: list[subprocess.Popen[bytes]] = []
        self._slots = threading.BoundedSemaphore(_MOST_AT_ONCE)

    def warm_up(self) -> None:
        if not self._idle:
            self._idle.append(_start())

    def decode(self, data: bytes) -> Raster:
        with self._slots:
            # An earlier file may have harmed a reused process, so a crash is tried once more.
            result = self._decode_in(self._idle_or_new(), data) or self._decode_in(_start(), data)
        if result is None:
            raise FilmError(
                "The file crashed its decoder, so it is probably damaged. Export it again."
            )
        if isinstance(result, FilmError):
            raise result
        return result

    def close(self) -> None:
        while self._idle:
            _stop(self._idle.pop())

    def _idle_or_new(self) -> "subprocess.Popen[bytes]":
        with suppress(IndexError):
            return self._idle.pop()
        return _start()

    def _decode_in(
        self, process: "subprocess.Popen[bytes]", data: bytes
    ) -> Raster | FilmError | None:
        """Return the process's answer, or None if it died."""
        assert process.stdin
        assert process.stdout
        began, seconds = time.monotonic(), limits.MAX_DECODING_SECONDS
        try:
            pickle.dump((data, seconds), process.stdin, protocol=5)
            process.stdin.flush()
            result: Raster | FilmError = pickle.load(process.stdout)
        except BaseException as error:
            _stop(process)
            if not isinstance(error, (EOFError, OSError, pickle.UnpicklingError)):
                raise
            if time.monotonic() - began < seconds:
                return None
            return FilmError(
                f"Decoding took longer than the limit of {seconds} seconds. "
                "The file is probably damaged."
            )
        self._idle.append(process)
        return result


def _start() -> "subprocess.Popen[bytes]":
    settings = {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "OPENBLAS_NUM_THREADS": "1",
        # glibc then keeps one film's buffers for the next. Fresh pages cost more than decoding.
        "MALLOC_MMAP_THRESHOLD_": str(2**25),
        "MALLOC_TRIM_THRESHOLD_": str(2**26),
        "OPENCV_IO_MAX_IMAGE_PIXELS": str(limits.MAX_PIXELS),
    }
    process = subprocess.Popen(
        [sys.executable, "-P", *_PROGRAM],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | settings,
        # Ctrl-C must not reach it, or a good film would be recorded as one that crashed it.
        start_new_session=True,
    )
    if sys.platform == "linux":
        import fcntl

        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(OSError):
                fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)
    return process


def _stop(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(OSError), process:
        pass


DECODERS = Decoders()
atexit.register(DECODERS.close)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=DECODERS.forget)
