"""Files that were acknowledged and are not yet cases. Each stays on disk until it is one."""

import errno
import os
import secrets
import shutil
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from uqcxr.imaging.limits import MEGABYTE
from uqcxr.paths import data_folder, remove_unfinished, replacing

RESERVE_BYTES = 100 * MEGABYTE
"""Left free, so that the films already taken can become cases, and verdicts can be kept."""
BUSY_FILMS = 8
_STUCK_SECONDS = 20
_NAMES = "[0-9]" * 16 + "-*.dcm"


class Inbox:
    def __init__(self) -> None:
        self.folder = data_folder() / "inbox"
        self.has_news = threading.Event()

    def prepare(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        remove_unfinished(self.folder)

    def put(self, data: bytes) -> None:
        """Return once the file would survive a power cut, or raise OSError."""
        if shutil.disk_usage(self.folder).free < len(data) + RESERVE_BYTES:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        path = self.folder / f"{time.time_ns() // 1000}-{secrets.token_hex(4)}.dcm"
        with replacing(path) as temporary:
            temporary.touch(mode=0o600)
            temporary.write_bytes(data)
        if sys.platform == "linux":
            # Finding fresh memory to cache a backlog in costs more than reading it back.
            with suppress(OSError), path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        # The new name is part of the folder, which Windows cannot open and need not flush.
        if sys.platform != "win32":
            descriptor = os.open(self.folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
        self.has_news.set()

    def waiting(self) -> list[Path]:
        """Return the files, oldest first."""
        return sorted(self.folder.glob(_NAMES))

    def is_busy(self) -> bool:
        """Whether a backlog is being worked through. One that is stuck holds nothing else up."""
        try:
            is_moving = time.time() - self.folder.stat().st_mtime < _STUCK_SECONDS
        except OSError:
            return False
        return is_moving and sum(1 for _ in self.folder.glob(_NAMES)) > BUSY_FILMS


def arrival_of(name: str) -> datetime:
    return datetime.fromtimestamp(int(name.partition("-")[0]) / 1e6, UTC)
