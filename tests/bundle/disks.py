import errno
from pathlib import Path

from uqcxr.bundle import MANIFEST

_write_bytes = Path.write_bytes


def full_at_the_manifest(path, data):
    """Stands in for `Path.write_bytes` on a disk that has room for all but a bundle's last file."""
    if path.name.endswith(MANIFEST):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))
    return _write_bytes(path, data)
