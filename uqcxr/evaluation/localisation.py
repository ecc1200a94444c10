"""Whether a heatmap's peak and a finding's regions lie where a radiologist drew a box."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.uncertainty.stored import AnyFloats, Floats


class Boxes:
    """Radiologists' boxes. Results are (film, finding), and NaN where there is no box."""

    def __init__(self, boxes: pd.DataFrame, films: pd.Series, findings: Sequence[str]) -> None:
        boxes = boxes[boxes["film"].isin(films) & boxes["finding"].isin(findings)]
        self._shape = len(films), len(findings)
        self._cells: tuple[NDArray[np.intp], NDArray[np.intp]] = (
            pd.Index(films).get_indexer(pd.Index(boxes["film"])),
            pd.Index(findings).get_indexer(pd.Index(boxes["finding"])),
        )
        self._start = boxes[["x", "y"]].to_numpy(np.float64)
        self._end = self._start + boxes[["w", "h"]].to_numpy(np.float64)

    def hits(self, peaks: AnyFloats) -> Floats:
        """Return 1 for a peak, (film, finding, 2), inside any box. A peak of NaN misses."""
        inside = ((peaks[self._cells] >= self._start) & (peaks[self._cells] <= self._end)).all(1)
        hits = np.full(self._shape, np.nan)
        np.fmax.at(hits, self._cells, inside.astype(np.float64))
        return hits

    def overlaps(self, regions: AnyFloats) -> Floats:
        """Return the boxes' mean IoU, each with its best region, and 0 where there is no region.

        Regions are (film, finding, region, 4): left, top, right and bottom, or NaN.
        """
        start, end = np.split(regions[self._cells].swapaxes(0, 1), 2, axis=-1)
        shared = (np.minimum(end, self._end) - np.maximum(start, self._start)).clip(min=0).prod(-1)
        union = (end - start).prod(-1) + (self._end - self._start).prod(-1) - shared
        sums, counts = np.zeros((2, *self._shape))
        np.add.at(counts, self._cells, 1)
        with np.errstate(invalid="ignore"):
            np.add.at(sums, self._cells, np.fmax.reduce(shared / union, initial=0))
            return np.asarray(sums / counts)
