"""What the members said of a set of labelled films, before calibration."""

import io
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd
import safetensors.numpy
from numpy.typing import NDArray

from uqcxr.findings import FINDINGS

_TEXT_COLUMNS = ("film", "patient", "split", "sex", "view")
_FILM_COLUMNS = (*_TEXT_COLUMNS, "weight", "age", *FINDINGS)


@dataclass(frozen=True, kw_only=True, eq=False)
class Outputs:
    """Arrays follow the rows of `films`. What a member never learned is NaN."""

    films: pd.DataFrame
    """As `read_labels` gives it."""
    findings: tuple[str, ...] = FINDINGS
    boxes: pd.DataFrame
    """As `read_boxes` gives it."""
    logits: NDArray[np.float32]
    """(member, film, finding)."""
    dropout_logits: NDArray[np.float32]
    """(sample, film, finding): MC dropout on the first member."""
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

    @property
    def labels(self) -> NDArray[np.float64]:
        """(film, finding): 1, 0 or NaN."""
        return self.films[list(FINDINGS)].to_numpy(np.float64)

    @property
    def weights(self) -> NDArray[np.float64]:
        return self.films["weight"].to_numpy(np.float64)

    def take(self, rows: NDArray[np.bool_]) -> "Outputs":
        """Keep the films for which `rows` is true."""
        films = self.films[rows].reset_index(drop=True)
        by_member = ("logits", "dropout_logits", "age_means", "age_sigmas")
        arrays = {
            name: array.compress(rows, axis=int(name in by_member))
            for name, array in self._arrays().items()
        }
        boxes = self.boxes[self.boxes["film"].isin(films["film"])]
        return replace(self, films=films, boxes=boxes, **arrays)

    def to_files(self) -> dict[str, bytes]:
        arrays = {name: np.ascontiguousarray(array) for name, array in self._arrays().items()}
        arrays["dropout_logits"] = arrays["dropout_logits"].astype(np.float16)
        return {
            "films.csv": films_csv(self.films),
            "boxes.csv": self.boxes.to_csv(index=False).encode(),
            "arrays.safetensors": safetensors.numpy.save(arrays),
        }

    @classmethod
    def from_files(cls, files: dict[str, bytes]) -> "Outputs":
        arrays = safetensors.numpy.load(files["arrays.safetensors"])
        arrays["dropout_logits"] = arrays["dropout_logits"].astype(np.float32)
        films, boxes = (read_stored_csv(files[name]) for name in ("films.csv", "boxes.csv"))
        return cls(films=films, boxes=boxes, **arrays)

    def _arrays(self) -> dict[str, NDArray[np.generic]]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def films_csv(films: pd.DataFrame) -> bytes:
    return films[list(_FILM_COLUMNS)].to_csv(index=False).encode()


def read_stored_csv(data: bytes) -> pd.DataFrame:
    """Read films or boxes as they were written: a patient named `NA` or `007` stays so."""
    as_text = dict.fromkeys(_TEXT_COLUMNS, str)
    blanks = {column: [""] for column in ("age", *FINDINGS)}
    return pd.read_csv(io.BytesIO(data), dtype=as_text, keep_default_na=False, na_values=blanks)
