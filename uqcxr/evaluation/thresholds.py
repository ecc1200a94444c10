"""The paper's F1-optimal thresholds, kept apart from the films that they are scored on."""

import numpy as np
from numpy.typing import NDArray

from uqcxr.evaluation.curves import confusion_along
from uqcxr.evaluation.metrics import decide
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.stored import Floats

_FOLDS = 5


def f1_thresholds(labels: Floats, probability: Floats, weights: Floats) -> Floats:
    """Return each finding's threshold with the best F1; NaN without a positive film."""
    best = np.full(labels.shape[1], np.nan)
    for finding, (label, score) in enumerate(zip(labels.T, probability.T, strict=True)):
        candidates = np.unique(score[(label == 1) & ~np.isnan(score) & (weights > 0)])
        if len(candidates):
            best[finding] = candidates[
                confusion_along(label, score, weights, candidates).f1.argmax()
            ]
    return best


def cross_fitted_answers(
    labels: Floats, probability: Floats, weights: Floats, patients: NDArray[np.intp]
) -> Floats:
    """Answer yes or no for each fifth of the patients, at the thresholds that suit the others.

    Where the others hold no positive film, the threshold is one half.
    """
    answers = np.full(probability.shape, np.nan)
    for held in Sample(labels, weights, patients).folds(_FOLDS):
        thresholds = f1_thresholds(labels[~held], probability[~held], weights[~held])
        answers[held] = decide(probability[held], np.nan_to_num(thresholds, nan=0.5))
    return answers
