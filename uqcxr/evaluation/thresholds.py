"""The paper's F1-optimal thresholds, kept apart from the films that they are scored on."""

import numpy as np
from numpy.typing import NDArray

from uqcxr.evaluation.metrics import Confusion, decide
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.stored import Floats

_FOLDS = 5


def f1_thresholds(labels: Floats, probability: Floats, weights: Floats) -> Floats:
    """Return each finding's threshold with the best F1; NaN without a positive film."""
    folds = np.zeros(len(weights), np.intp)
    return _best(labels, probability, weights, folds, np.ones((1, 1))).ravel()


def cross_fitted_answers(
    labels: Floats, probability: Floats, weights: Floats, patients: NDArray[np.intp]
) -> Floats:
    """Answer yes or no for each fifth of the patients, at the thresholds that suit the others.

    Where the others hold no positive film, the threshold is one half.
    """
    folds = np.argmax(Sample(labels, weights, patients).folds(_FOLDS), axis=0)
    thresholds = _best(labels, probability, weights, folds, 1 - np.eye(folds.max() + 1))
    return decide(probability, np.nan_to_num(thresholds, nan=0.5)[folds])


def _best(
    labels: Floats, probability: Floats, weights: Floats, folds: NDArray[np.intp], uses: Floats
) -> Floats:
    """Return (fit, finding). `uses` is (fit, fold): 1 where a fit sees that fold's films."""
    best = np.full((len(uses), labels.shape[1]), np.nan)
    for finding, (label, score) in enumerate(
        zip(labels.T.copy(), probability.T.copy(), strict=True)
    ):
        known = ~np.isnan(label + score)
        candidates = np.unique(score[known & (label == 1)])
        if (steps := len(candidates) + 1) == 1:
            continue
        # Finding each film's step is the slow part, so all the fits share it.
        cells = (2 * folds + (label == 1)) * steps + np.searchsorted(candidates, score, "right")
        by_fold = np.bincount(cells, weights * known, len(uses.T) * 2 * steps)
        sums = (uses @ by_fold.reshape(len(uses.T), -1)).reshape(len(uses), 2, steps)
        absent, present = sums.cumsum(2).transpose(1, 2, 0)
        counts = Confusion(
            present[-1] - present[:-1], present[:-1], absent[-1] - absent[:-1], absent[:-1]
        )
        is_seen = sums[:, 1, 1:].T > 0
        chosen = candidates[np.where(is_seen, counts.f1, -1).argmax(0)]
        best[:, finding] = np.where(is_seen.any(0), chosen, np.nan)
    return best
