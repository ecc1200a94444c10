"""Correlations, plain and with something else held fixed."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from uqcxr.evaluation.bootstrap import Weights, mean, observed_weights, ratio
from uqcxr.evaluation.intervals import Z
from uqcxr.uncertainty.stored import AnyFloats, Floats

_DEGREE = 5
_LEAST_FILMS = 30
_NO_SPREAD = 1e-12


def rank_correlation(
    first: AnyFloats, second: AnyFloats, weights: Weights, *, given: Sequence[AnyFloats] = ()
) -> Floats:
    """Spearman's correlation, weighted, in each column of two (film, finding) arrays.

    What a smooth function of each array in `given` explains is taken out of both first.
    Resamples keep the observed ranks and that function.
    """
    arrays = np.stack([first, second, *given]).astype(np.float64)
    known = ~np.isnan(arrays.sum(0))
    x, y = np.full((2, *known.shape), np.nan)
    for column in np.flatnonzero(known.sum(0) >= _LEAST_FILMS):
        rows = known[:, column]
        ranks = 2 * pd.DataFrame(arrays[:, rows, column].T).rank(pct=True).to_numpy() - 1
        smooth = [np.polynomial.legendre.legvander(each, _DEGREE)[:, 1:] for each in ranks.T[2:]]
        design = np.column_stack([np.ones(len(ranks)), *smooth])
        root = np.sqrt(observed_weights(weights)[rows, None])
        explained = design @ np.linalg.lstsq(design * root, ranks[:, :2] * root)[0]
        x[rows, column], y[rows, column] = (ranks[:, :2] - explained).T
    mx, my, xx, yy, xy = (mean(weights, values) for values in (x, y, x * x, y * y, x * y))
    spreads = np.stack([xx - mx**2, yy - my**2])
    return ratio(xy - mx * my, np.sqrt(np.where(spreads > _NO_SPREAD, spreads, 0).prod(0)))


def correlation_of_findings(
    first: Floats, second: Floats, given: Floats | None = None
) -> dict[str, float]:
    """Pearson's correlation over the findings, with Fisher's 95% interval; partial with `given`."""
    columns = np.column_stack([first, second, *([] if given is None else [given])])
    columns = columns[np.isfinite(columns).all(1)]
    freedom = len(columns) - 1 - columns.shape[1]
    if freedom < 1:
        return dict.fromkeys(("value", "low", "high"), np.nan)
    design = np.column_stack([np.ones(len(columns)), columns[:, 2:]])
    x, y = (columns[:, :2] - design @ np.linalg.lstsq(design, columns[:, :2])[0]).T
    value = float(ratio(x @ y, np.sqrt((x @ x) * (y @ y))).clip(-0.999999, 0.999999))
    low, high = np.tanh(np.arctanh(value) + np.array([-Z, Z]) / np.sqrt(freedom))
    return {"value": value, "low": low, "high": high}
