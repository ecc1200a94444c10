"""Where the product keeps things, and how it writes them."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent
_UNFINISHED = ".uqcxr-unfinished-"

# A wheel carries app.py, pages/ and assets/ inside the package; a checkout has them beside it.
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent
ASSETS = APP_FOLDER / "assets"
DEFAULT_BUNDLE = ASSETS / "bundle"


def data_folder() -> Path:
    """Return the folder for the worklist and examples, which UQCXR_HOME moves."""
    return Path(os.environ.get("UQCXR_HOME") or platformdirs.user_data_dir("uqcxr"))


def cache_folder() -> Path:
    """Return the folder for what can be rebuilt, such as compiled members."""
    if chosen := os.environ.get("UQCXR_CACHE"):
        return Path(chosen)
    if os.environ.get("UQCXR_HOME"):
        return data_folder() / "cache"
    return Path(platformdirs.user_cache_dir("uqcxr"))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path, whose file becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name ends as the final one does, since some writers choose a format by suffix.
    temporary = path.with_name(f"{_UNFINISHED}{secrets.token_hex(4)}.{path.name}")
    with _locked(path.parent, alone=False):
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


def remove_unfinished(folder: Path, name: str = "*") -> None:
    """Delete what `replacing` left in a folder when it was killed, unless it is at work there."""
    with _locked(folder, alone=True) as is_idle:
        for path in folder.glob(f"{_UNFINISHED}????????.{name}") if is_idle else ():
            with suppress(OSError):
                path.unlink()


@contextmanager
def _locked(folder: Path, *, alone: bool) -> Iterator[bool]:
    """Yield whether no other holder stands in the way. A killed process holds nothing."""
    is_free = True
    with ExitStack() as held:
        # Windows has no such lock, and needs none: it refuses to delete a file that is open.
        if sys.platform != "win32":
            import fcntl

            try:
                descriptor = os.open(folder, os.O_RDONLY)
                held.callback(os.close, descriptor)
                fcntl.flock(descriptor, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | fcntl.LOCK_NB)
            except OSError as error:
                is_free = not isinstance(error, BlockingIOError)
        yield is_free
