"""A second reader for chest X-rays that says how sure it is."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uqcxr.inference.analyzer import Analyzer


def load(bundle: str | Path | None = None) -> "Analyzer":
    """Open a bundle, by default the one shipped, ready to `analyze` films from any thread."""
    from uqcxr.bundle import Bundle
    from uqcxr.inference.analyzer import Analyzer

    return Analyzer(Bundle(bundle))
