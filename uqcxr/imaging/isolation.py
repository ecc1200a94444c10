"""Decoding in other processes, so that a decoder that crashes or hangs costs only its one file."""

import atexit
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from uqcxr.errors import FilmError
from uqcxr.imaging import limits, messages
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
        self._turns = threading.BoundedSemaphore(_MOST_AT_ONCE)

    def decode(self, data: bytes) -> Raster:
        with self._turns:
            process, began = self._take(), time.monotonic()
            assert process.stdin
            assert process.stdout
            try:
                messages.send_file(process.stdin, data, limits.MAX_DECODING_SECONDS)
                result = messages.receive_result(process.stdout)
            except BaseException as error:
                _stop(process)
                if isinstance(error, (EOFError, OSError)):
                    raise _died(time.monotonic() - began) from None
                raise
            self._idle.append(process)
        if isinstance(result, FilmError):
            raise result
        return result

    def close(self) -> None:
        while self._idle:
            _stop(self._idle.pop())

    def _take(self) -> "subprocess.Popen[bytes]":
        with suppress(IndexError):
            while (process := self._idle.pop()).poll() is not None:
                _stop(process)
            return process
        return _start()


def _start() -> "subprocess.Popen[bytes]":
    settings = {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "OPENBLAS_NUM_THREADS": "1",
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


def _died(seconds: float) -> FilmError:
    if seconds >= limits.MAX_DECODING_SECONDS:
        return FilmError(
            f"Decoding took longer than the limit of {limits.MAX_DECODING_SECONDS} seconds. "
            "The file is probably damaged."
        )
    return FilmError("The file crashed its decoder, so it is probably damaged. Export it again.")


DECODERS = Decoders()
atexit.register(DECODERS.close)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=DECODERS.forget)
