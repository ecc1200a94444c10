"""The pointing game: does a heatmap's peak lie inside a radiologist's box?"""

import numpy as np
import pandas as pd

from uqcxr.findings import FINDINGS
from uqcxr.uncertainty.stored import AnyFloats, Floats


def pointing_hits(films: pd.Series, boxes: pd.DataFrame, peaks: AnyFloats) -> Floats:
    """Return (film, finding): 1 for a peak inside any of its boxes, 0 outside, NaN with no box.

    Peaks are (film, finding, 2). An empty map has none, and so misses.
    """
    hits = np.full(peaks.shape[:2], np.nan)
    boxes = boxes[boxes["film"].isin(films) & boxes["finding"].isin(FINDINGS)]
    cells = (
        pd.Index(films).get_indexer(pd.Index(boxes["film"])),
        pd.Index(FINDINGS).get_indexer(pd.Index(boxes["finding"])),
    )
    offsets = peaks[cells] - boxes[["x", "y"]].to_numpy(np.float64)
    inside = ((offsets >= 0) & (offsets <= boxes[["w", "h"]].to_numpy(np.float64))).all(1)
    np.fmax.at(hits, cells, inside.astype(np.float64))
    return hits
