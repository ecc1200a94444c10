"""Metrics along a threshold: ROC, precision-recall, reliability and deferral."""

import numpy as np
import pandas as pd

from uqcxr.evaluation.bootstrap import Resamples, Weights, group_totals, ratio
from uqcxr.evaluation.intervals import intervals, shares
from uqcxr.evaluation.metrics import Confusion, bin_of
from uqcxr.uncertainty.stored import Floats

_CURVE_POINTS = 120


def confusion_along(
    label: Floats, score: Floats, weights: Weights, thresholds: Floats
) -> Confusion:
    """Count one finding's answers at each of some rising thresholds."""
    steps = len(thresholds) + 1
    passed = np.searchsorted(thresholds, score, side="right")
    groups = np.where(np.isnan(label + score), -1, passed + steps * (label == 1))
    absent, present = (x.cumsum(0) for x in np.split(group_totals(weights, groups, 2 * steps), 2))
    return Confusion(
        found=present[-1] - present[:-1],
        missed=present[:-1],
        false_alarms=absent[-1] - absent[:-1],
        cleared=absent[:-1],
    )


def curve_thresholds(label: Floats, score: Floats) -> Floats:
    """Return rising thresholds that trace a curve: spread over the positives and the negatives."""
    known = ~np.isnan(label + score)
    spread = np.linspace(0, 1, _CURVE_POINTS)
    present = np.quantile(score[known & (label == 1)], spread, method="nearest")
    absent = np.quantile(score[known & (label == 0)], spread[::3], method="nearest")
    return np.unique(np.concatenate([present, absent]))


def reliability(
    labels: Floats, probability: Floats, resamples: Resamples, edges: Floats
) -> pd.DataFrame:
    """Return a row for each bin that holds a film, pooling the columns of (film, finding).

    `value` is the share of the bin that had the finding, and `said` its mean probability.
    """
    count, known = len(edges) + 1, ~np.isnan(labels + probability)
    cells = (np.arange(len(labels))[:, None] * count + bin_of(probability, edges))[known]
    among, hits, said = (
        np.bincount(cells, values, len(labels) * count).reshape(-1, count)
        for values in (None, labels[known], probability[known])
    )
    table = shares(
        resamples,
        hits,
        among,
        above=np.append(0, edges),
        up_to=np.append(edges, 1),
        said=ratio(resamples.weights @ said, resamples.weights @ among),
    )
    return table[table["of"] > 0].reset_index(drop=True)


def remaining_mean(
    values: Floats, uncertainty: Floats, resamples: Resamples, deferred: Floats
) -> pd.DataFrame:
    """Return the mean of `values` without each of these shares of the most uncertain films."""
    rows = np.flatnonzero(~np.isnan(values + uncertainty))
    rows = rows[np.argsort(-uncertainty[rows], kind="stable")]
    weights = resamples.weights[rows]
    groups = np.full(len(values), -1)
    groups[rows] = np.searchsorted(deferred, (weights.cumsum() - weights / 2) / weights.sum()) - 1
    sums, sizes = (
        group_totals(resamples, groups, len(deferred), terms)[::-1].cumsum(0)[::-1]
        for terms in (values, None)
    )
    return intervals(ratio(sums, sizes), deferred=deferred)
