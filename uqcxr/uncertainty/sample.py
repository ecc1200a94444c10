"""Labelled films as a statistical sample: weighted, and grouped by patient."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from uqcxr.uncertainty.decomposition import member_mean
from uqcxr.uncertainty.stored import Floats, Mask


@dataclass(frozen=True, eq=False)
class Sample:
    """What is known of the films on which something is fitted."""

    labels: Floats
    """(film, finding): 1, 0 or NaN."""
    weights: Floats
    """(film,), above 0. Only their ratios matter."""
    patients: NDArray[np.intp]
    """(film,): a number for each patient."""

    def take(self, rows: Mask) -> "Sample":
        return Sample(self.labels[rows], self.weights[rows], self.patients[rows])

    @property
    def prevalences(self) -> Floats:
        """(finding,), NaN for one that is never labelled."""
        return member_mean(self.labels, self.weights)

    def likelihood_terms(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return labels and weights, (film, finding), with weight 0 where a label or score is NaN.

        The weights sum to the effective sample size, so a prior counts the same at any scale.
        """
        weights = self.weights * effective_size(self.weights) / self.weights.sum()
        known = ~np.isnan(self.labels) & ~np.isnan(scores)
        return np.nan_to_num(self.labels), weights[:, None] * known

    def folds(self, count: int) -> list[Mask]:
        """Deal the patients into folds, the same way each time. Return each fold's films."""
        distinct, patient = np.unique(self.patients, return_inverse=True)
        fold = np.random.default_rng(0).permutation(len(distinct))[patient] % count
        return [fold == each for each in np.unique(fold)]


def effective_size(weights: Floats) -> float:
    """Return how many equally weighted draws hold as much information (Kish)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def weighted_quantile(values: Floats, weights: Floats, levels: ArrayLike) -> Floats:
    quantiles: Floats = np.quantile(
        values, np.asarray(levels, np.float64), weights=weights, method="inverted_cdf"
    )
    return quantiles


def raked_weights(sample: Sample, prevalences: Floats) -> Floats:
    """Reweight the films until they have these prevalences, (finding,), or as near as they can."""
    weights: Floats = sample.weights / sample.weights.sum()
    for _ in range(30):
        for labels, wanted in zip(sample.labels.T, prevalences, strict=True):
            present, absent = weights @ (labels == 1), weights @ (labels == 0)
            if present and absent:
                weights[labels == 1] *= wanted * (present + absent) / present
                weights[labels == 0] *= (1 - wanted) * (present + absent) / absent
    return weights
