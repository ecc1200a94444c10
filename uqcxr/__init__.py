"""A second reader for chest X-rays that says how sure it is."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uqcxr.analysis import Analyzer


def load(bundle: str | Path | None = None) -> "Analyzer":
    """Open a bundle, by default the one shipped, ready to `analyze` films from any thread."""
    from uqcxr.analysis import Analyzer
    from uqcxr.bundle import Bundle

    return Analyzer(Bundle(bundle))
