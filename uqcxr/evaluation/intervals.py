"""From bootstrap draws to tables of `value`, `low` and `high`: a metric and its 95% interval."""

from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from uqcxr.evaluation.bootstrap import Resamples, ratio, totals
from uqcxr.uncertainty.stored import Floats, Mask

_TAIL = 0.025
Z = NormalDist().inv_cdf(1 - _TAIL)


def intervals(draws: Floats, **columns: ArrayLike) -> pd.DataFrame:
    """Return a row for each metric in (metric, draw), after the given columns.

    Percentile intervals, over the resamples in which the metric could be estimated.
    """
    draws = np.atleast_2d(draws)
    ordered = np.sort(draws[:, 1:], axis=1)
    last = (np.isfinite(ordered).sum(1) - 1).clip(min=0)
    rows, value = np.arange(len(draws)), draws[:, 0]
    low = ordered[rows, np.floor(last * _TAIL).astype(int)]
    high = ordered[rows, np.ceil(last * (1 - _TAIL)).astype(int)]
    ends = {"low": np.minimum(low, value), "high": np.maximum(high, value)}
    return pd.DataFrame({**columns, "value": value, **ends})


def recentred(draws: Floats) -> Floats:
    """Move the resamples so that they average the observed metric.

    Noise can only raise an absolute gap such as ECE, so its resamples all lie too high.
    """
    resampled, observed = draws[..., 1:], draws[..., :1]
    known = np.isfinite(resampled)
    centre = ratio(np.where(known, resampled, 0).sum(-1), known.sum(-1))[..., None]
    return np.concatenate([observed, (resampled - centre + observed).clip(min=0)], axis=-1)


def shares(
    resamples: Resamples, hits: ArrayLike, among: ArrayLike, /, **columns: ArrayLike
) -> pd.DataFrame:
    """Return the weighted share of hits in each column of (film, column), with the raw counts."""
    hits, among = np.broadcast_arrays(np.asarray(hits, np.float64), np.asarray(among, np.float64))
    draws = ratio(totals(resamples, hits), totals(resamples, among))
    table = share_intervals(draws, resamples, among, **columns)
    return table.assign(count=hits.sum(0).astype(int), of=among.sum(0).astype(int))


def share_intervals(
    draws: Floats, resamples: Resamples, among: Floats | Mask, /, **columns: ArrayLike
) -> pd.DataFrame:
    """Return `intervals` for shares of the cases that `among` counts, (film, metric).

    No miss among nine patients resamples to no miss, so the interval is at least Wilson's.
    """
    table, share = intervals(draws, **columns), draws[:, 0]
    cases, films = resamples.by_patient @ among, resamples.by_patient @ (among > 0)
    # Kish's effective size. Where all cases came out alike, resampling cannot tell how alike
    # one patient's films are, so they count as one.
    alike = np.isclose(share, 0) | np.isclose(share, 1)
    squares = np.where(alike, (cases * films).sum(0), resamples.weights**2 @ among)
    size = ratio(cases.sum(0) ** 2, squares)
    reach = Z * np.sqrt((share * (1 - share)).clip(min=0) / size + (Z / size) ** 2 / 4)
    centre, scale = share + Z**2 / size / 2, 1 + Z**2 / size
    return table.assign(
        low=np.fmin(table["low"], (centre - reach) / scale).clip(0, 1),
        high=np.fmax(table["high"], (centre + reach) / scale).clip(0, 1),
    )
