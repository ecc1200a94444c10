"""A second reader for chest X-rays that says how sure it is."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uqcxr.bundle import Bundle
    from uqcxr.calibration.callables import from_callables
    from uqcxr.errors import UqcxrError
    from uqcxr.inference.analyzer import Analyzer
    from uqcxr.models.callables import Function
    from uqcxr.plots.notebook import evaluate
    from uqcxr.results import Analysis

__version__ = "0.2.0"
__all__ = [
    "Analysis",
    "Analyzer",
    "Bundle",
    "UqcxrError",
    "__version__",
    "evaluate",
    "from_callables",
    "load",
]

# Imported on first use, so that `uqcxr --help` and the decoders' processes start at once.
_HOMES = {
    "Analysis": "results",
    "Analyzer": "inference.analyzer",
    "Bundle": "bundle",
    "UqcxrError": "errors",
    "evaluate": "plots.notebook",
    "from_callables": "calibration.callables",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'uqcxr' has no attribute {name!r}")
    return getattr(import_module(f"uqcxr.{_HOMES[name]}"), name)


def load(
    bundle: str | Path | None = None, *, members: "Mapping[str, Function] | None" = None
) -> "Analyzer":
    """Open a bundle, by default the one shipped, ready to `analyze` films from any thread.

    One that `from_callables` made needs the same `members` again.
    """
    from uqcxr.bundle import Bundle
    from uqcxr.inference.analyzer import Analyzer

    return Analyzer(Bundle(bundle, members))
