"""Tables that a bundle keeps from films and reads that the project may not hold."""

import io
import json
from collections.abc import Mapping
from pathlib import PurePosixPath

import pandas as pd

from uqcxr.bundle import Bundle
from uqcxr.evidence.source import NONE_STORED

_FOLDER = "aggregates/"
_BASIS = f"{_FOLDER}basis.json"


def read_aggregates(bundle: Bundle) -> Mapping[str, pd.DataFrame] | str:
    """Return the tables by name, or the reason why they do not hold for this bundle."""
    if _BASIS not in bundle:
        return NONE_STORED
    if json.loads(bundle.read(_BASIS))["bundle"] != bundle.id:
        return f"They were computed before the bundle last changed. {NONE_STORED}"
    return {
        PurePosixPath(name).stem: pd.read_csv(io.BytesIO(bundle.read(name))).rename(
            columns={"figure": "metric"}  # As the first release headed it.
        )
        for name in bundle.manifest.files
        if name.startswith(_FOLDER) and name != _BASIS
    }


def write_aggregates(bundle: Bundle, tables: Mapping[str, pd.DataFrame]) -> Bundle:
    """Replace all of the bundle's aggregates with these."""
    files: dict[str, bytes | None] = {
        name: None for name in bundle.manifest.files if name.startswith(_FOLDER)
    }
    files[_BASIS] = json.dumps({"bundle": bundle.id}).encode()
    for name, table in tables.items():
        text = table.to_csv(index=False, float_format="%.5g", lineterminator="\n")
        files[f"{_FOLDER}{name}.csv"] = text.encode()
    return bundle.changed(files)
