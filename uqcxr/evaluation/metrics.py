"""Weighted metrics for (film, finding) arrays.

Each returns (finding,), or (finding, draw) when the weights are `Resamples`. A film whose label or
score is NaN is left out of that finding, and a metric that cannot be estimated is NaN.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uqcxr.evaluation.bootstrap import Weights, group_totals, mean, observed_weights, ratio, totals
from uqcxr.uncertainty.decomposition import logit, sigmoid
from uqcxr.uncertainty.sample import weighted_quantile
from uqcxr.uncertainty.stored import AnyFloats, Floats

Binning = Literal["width", "mass"]
ECE_BINS = 10
_LEAST_LIKELIHOOD = float(np.finfo(np.float64).eps)


class Confusion(NamedTuple):
    """Weighted counts of yes-or-no answers."""

    found: Floats
    missed: Floats
    false_alarms: Floats
    cleared: Floats

    @property
    def sensitivity(self) -> Floats:
        return ratio(self.found, self.found + self.missed)

    @property
    def specificity(self) -> Floats:
        return ratio(self.cleared, self.cleared + self.false_alarms)

    @property
    def precision(self) -> Floats:
        return ratio(self.found, self.found + self.false_alarms)

    @property
    def f1(self) -> Floats:
        score = ratio(2 * self.found, 2 * self.found + self.missed + self.false_alarms)
        return np.where(self.found + self.missed > 0, score, np.nan)


def auroc(labels: AnyFloats, scores: AnyFloats, weights: Weights) -> Floats:
    """The area under the ROC curve; ties count half."""
    return np.array([_roc_area(*_rank(*pair, weights)) for pair in _columns(labels, scores)])


def auprc(labels: AnyFloats, scores: AnyFloats, weights: Weights) -> Floats:
    """Average precision: the area under the precision-recall curve, without interpolation."""
    return np.array([_precision_area(*_rank(*pair, weights)) for pair in _columns(labels, scores)])


def confusion(labels: AnyFloats, answers: AnyFloats, weights: Weights) -> Confusion:
    """Count answers of 1 (yes), 0 (no) or NaN against the labels."""
    cells = ((1, 1), (1, 0), (0, 1), (0, 0))
    return Confusion(*(totals(weights, (labels == y) & (answers == a)) for y, a in cells))


def decide(probability: AnyFloats, thresholds: AnyFloats | float) -> Floats:
    """Answer 1 from the threshold up and 0 below it; NaN where either is unknown."""
    return np.where(np.isnan(probability + thresholds), np.nan, probability >= thresholds)


def brier(labels: AnyFloats, probability: AnyFloats, weights: Weights) -> Floats:
    return mean(weights, np.square(labels - probability, dtype=np.float64))


def prevalence(labels: AnyFloats, probability: AnyFloats, weights: Weights) -> Floats:
    """The share of films with the finding, among those that have a probability for it."""
    return mean(weights, np.where(np.isnan(probability), np.nan, labels))


def prevalence_brier(labels: AnyFloats, probability: AnyFloats, weights: Weights) -> Floats:
    """The Brier score of always answering with these films' own prevalence."""
    share = prevalence(labels, probability, weights)
    return share * (1 - share)


def nll(labels: AnyFloats, probability: AnyFloats, weights: Weights) -> Floats:
    """The mean negative log-likelihood in nats, clipped as scikit-learn clips it."""
    likelihood = np.abs(1 - labels - probability.astype(np.float64))
    return mean(weights, -np.log(likelihood.clip(min=_LEAST_LIKELIHOOD)))


def ece(
    labels: AnyFloats, probability: AnyFloats, weights: Weights, binning: Binning = "width"
) -> Floats:
    """Expected calibration error: mean label against mean probability, in ten bins."""
    gaps = []
    for label, chance in _columns(labels, probability):
        residual = label - chance
        known = ~np.isnan(residual)
        edges = bin_edges(chance[known], observed_weights(weights)[known], binning)
        bins = np.where(known, bin_of(chance, edges), -1)
        gaps.append(np.abs(group_totals(weights, bins, ECE_BINS, residual)).sum(0))
    return ratio(np.array(gaps), totals(weights, ~np.isnan(labels + probability)))


def bin_edges(values: Floats, weights: Floats, binning: Binning) -> Floats:
    """Return the edges between bins: evenly from 0 to 1, or at the weighted quantiles."""
    steps = np.arange(1, ECE_BINS) / ECE_BINS
    if binning == "width" or not len(values):
        return steps
    return np.unique(weighted_quantile(values, weights, steps))


def bin_of(values: AnyFloats, edges: Floats) -> NDArray[np.intp]:
    """Return each value's bin. A bin includes its upper edge, as in scikit-learn."""
    return np.searchsorted(edges, values, side="left")


def observed_over_expected(labels: AnyFloats, probability: AnyFloats, weights: Weights) -> Floats:
    """Findings present over findings predicted, pooled: no finding axis. Above 1 is too timid."""
    known = ~np.isnan(labels + probability)
    observed, expected = (totals(weights, np.where(known, x, 0)) for x in (labels, probability))
    return ratio(observed.sum(0), expected.sum(0))


def calibration_slope(labels: AnyFloats, probability: AnyFloats, weights: Weights) -> Floats:
    """The slope of a logistic regression of label on log-odds, pooled: no finding axis.

    Under 1, the probabilities are too extreme. Resamples take one Newton step from the fit.
    """
    known = ~np.isnan(labels + probability)
    log_odds, outcome = np.where(known, logit(probability), 0), np.where(known, labels, 0)

    def newton_step(line: Floats, under: Weights) -> Floats:
        fitted = sigmoid(line[0] + line[1] * log_odds)
        residual, spread = known * (outcome - fitted), known * fitted * (1 - fitted)
        terms = (residual, residual * log_odds, spread, spread * log_odds, spread * log_odds**2)
        g0, g1, h00, h01, h11 = totals(under, np.column_stack([term.sum(1) for term in terms]))
        determinant = np.where(h00 * h11 - h01**2 > 1e-9 * h00 * h11, h00 * h11 - h01**2, 0)
        return ratio(np.array([h11 * g0 - h01 * g1, h00 * g1 - h01 * g0]), determinant)

    line = np.zeros(2)
    for _ in range(50):
        line = line + (step := newton_step(line, observed_weights(weights)))
        if not np.abs(step).max() > 1e-7:
            break
    else:
        line[:] = np.nan  # The classes are separated, so no slope is steep enough.
    return np.asarray(line[1] + newton_step(line, weights)[1])


def macro(values: Floats) -> Floats:
    """Average over the findings that can be estimated.

    Where a resample has lost all of a rare finding's patients, the observed metric stands in.
    """
    observed = values if values.ndim == 1 else values[:, :1]
    estimable = ~np.isnan(observed).reshape(len(values))
    filled = np.where(np.isnan(values), observed, values)[estimable]
    return ratio(filled.sum(0), np.asarray(estimable.sum(), np.float64))


def _columns(labels: AnyFloats, scores: AnyFloats) -> list[tuple[Floats, Floats]]:
    by_finding = (np.ascontiguousarray(array.T, np.float64) for array in (labels, scores))
    return list(zip(*by_finding, strict=True))


def _rank(label: Floats, score: Floats, weights: Weights) -> tuple[Floats, Floats, Floats, Floats]:
    """For each distinct score of a positive, from the highest down, return the weight of positives
    at it, of negatives at it and of negatives above it; and then the weight of all negatives.
    """
    known = ~np.isnan(label + score)
    levels = np.unique(-score[known & (label == 1)])
    count, place = len(levels), np.searchsorted(levels, -score)
    tied = np.append(levels, np.nan)[place] == -score
    block = np.where(label == 1, 0, np.where(tied, 1, 2))
    sums = group_totals(weights, np.where(known, block * count + place, -1), 3 * count + 1)
    positive, level, between = sums[:count], sums[count : 2 * count], sums[2 * count :]
    between[1:] += level
    above = np.cumsum(between, axis=0, out=between)
    return positive, level, above[:-1], above[-1]


def _roc_area(positive: Floats, level: Floats, above: Floats, negatives: Floats) -> Floats:
    outranked = _dot(positive, above) + _dot(positive, level) / 2
    return 1 - ratio(outranked, positive.sum(0) * negatives)


def _precision_area(positive: Floats, level: Floats, above: Floats, negatives: Floats) -> Floats:
    found = positive.cumsum(0)
    precision = found / (found + above + level).clip(min=_LEAST_LIKELIHOOD)
    return ratio(_dot(positive, precision), positive.sum(0) * (negatives > 0))


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("i...,i...->...", first, second))
