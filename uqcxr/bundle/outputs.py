"""What the members said of a set of labelled films, before calibration."""

import io
import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray

from uqcxr.datasets.labels import finding_columns
from uqcxr.findings import NIH_NAMES

_NUMBERS = ("age", "sample_gap")
BY_MEMBER = ("logits", "abnormal_logits", "dropout_logits", "age_means", "age_sigmas")
_HALF_PRECISION = ("dropout_logits", "region_boxes", "features")


@dataclass(frozen=True, kw_only=True, eq=False)
class Outputs:
    """Arrays follow the rows of `films`. What a member never learned is NaN.

    An array is None where the bundle that scored the films could not give it.
    """

    films: pd.DataFrame
    """As `read_labels` gives it."""
    findings: tuple[str, ...]
    boxes: pd.DataFrame
    """As `read_boxes` gives it, but on the upright films, as peaks and regions are."""
    logits: NDArray[np.float32]
    """(member, film, finding)."""
    dropout_logits: NDArray[np.float32]
    """(sample, film, finding): MC dropout on the first member, if that is a `Member`."""
    age_means: NDArray[np.float32]
    """(member, film), in years."""
    age_sigmas: NDArray[np.float32]
    """(member, film), in years."""
    peaks: NDArray[np.float32]
    """(film, finding, 2): the consensus map's maximum as x and y, NaN where the map is empty."""
    map_disagreement: NDArray[np.float32]
    """(film, finding): the disagreement map's mean, weighted by the consensus map."""
    unfamiliarity: NDArray[np.float32]
    """(film,): the gate's distance from the films that it knows; larger is stranger."""
    refused: NDArray[np.bool_]
    """(film,): whether the gate would refuse the film."""
    abnormal_logits: NDArray[np.float32] | None = None
    """(member, film)."""
    abnormal_labels: NDArray[np.float32] | None = None
    """(film,): 1 where radiologists found anything, 0 where they did not, NaN if none was asked."""
    region_boxes: NDArray[np.float32] | None = None
    """(film, finding, region, 4): left, top, right and bottom, whatever the call; else NaN."""
    ctr: NDArray[np.float32] | None = None
    """(film,), NaN where the outlines are implausible."""
    incomplete: NDArray[np.bool_] | None = None
    """(film,): whether part of the lungs is cut off or covered."""
    noticed: NDArray[np.bool_] | None = None
    """(film,): whether the film gets any notice."""
    features: NDArray[np.float32] | None = None
    """(film, component): the first member's pooled features, along their main directions."""

    @property
    def labels(self) -> NDArray[np.float64]:
        """(film, finding): 1, 0 or NaN."""
        return self.films[list(self.findings)].to_numpy(np.float64)

    @property
    def weights(self) -> NDArray[np.float64]:
        return self.films["weight"].to_numpy(np.float64)

    def take(self, rows: NDArray[np.bool_]) -> "Outputs":
        """Keep the films for which `rows` is true."""
        films = self.films[rows].reset_index(drop=True)
        arrays: dict[str, Any] = {
            name: array.compress(rows, axis=int(name in BY_MEMBER))
            for name, array in self._arrays().items()
        }
        boxes = self.boxes[self.boxes["film"].isin(films["film"])]
        return replace(self, films=films, boxes=boxes, **arrays)

    def to_files(self) -> dict[str, bytes]:
        arrays = {
            name: np.ascontiguousarray(array, np.float16 if name in _HALF_PRECISION else None)
            for name, array in self._arrays().items()
        }
        return {
            "findings.json": json.dumps(
                {"scored": self.findings, "labelled": finding_columns(self.films)}
            ).encode(),
            "films.csv": self.films.to_csv(index=False).encode(),
            "boxes.csv": self.boxes.to_csv(index=False).encode(),
            "arrays.safetensors": safetensors.numpy.save(arrays),
        }

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> "Outputs":
        # Format 1 names no findings, since it could only have NIH's.
        stated = json.loads(files.get("findings.json", "{}")) or dict.fromkeys(
            ("scored", "labelled"), NIH_NAMES
        )
        findings = tuple(stated["scored"])
        arrays: dict[str, Any] = {
            name: array.astype(np.float32) if name in _HALF_PRECISION else array
            for name, array in safetensors.numpy.load(files["arrays.safetensors"]).items()
        }
        films = read_stored_csv(files["films.csv"], stated["labelled"])
        boxes = read_stored_csv(files["boxes.csv"], ("x", "y", "w", "h"))
        return cls(films=films, findings=findings, boxes=boxes, **arrays)

    def _arrays(self) -> dict[str, NDArray[np.generic]]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def read_stored_csv(data: bytes, findings: Iterable[str]) -> pd.DataFrame:
    """Read a table as it was written: all but the numbers is text, so `NA` or `007` stays so."""
    numbers: dict[str, type] = dict.fromkeys((*_NUMBERS, *findings), np.float64)
    table = pd.read_csv(
        io.BytesIO(data),
        dtype=defaultdict(lambda: str, numbers),
        keep_default_na=False,
        na_values={column: [""] for column in numbers},
    )
    # Read as text, since some versions of pandas lose the last digit, and a refit would differ.
    if "weight" in table:
        table["weight"] = np.array(table["weight"].tolist(), np.float64)
    return table
