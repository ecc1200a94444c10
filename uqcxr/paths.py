"""Where the product keeps things, and how it writes them."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent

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
    """Yield a temporary path, for a file or a new folder, that becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name ends as the final one does, since some writers choose a format by suffix.
    temporary = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield temporary
        if temporary.is_file():
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        if temporary.is_dir():
            shutil.rmtree(temporary)
        temporary.unlink(missing_ok=True)
