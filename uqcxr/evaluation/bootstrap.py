"""The patient bootstrap, as weights.

Every metric here is a function of weighted sums over films. A resample only changes how often each
patient counts, so one matrix product gives a sum under all resamples at once, and no film is
copied or sorted twice. Results have a last axis of draws; draw 0 is the films as they are.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from uqcxr.uncertainty.stored import AnyFloats, Floats

MOST_SAMPLES = 1000
_FEWEST_SAMPLES = 200


class Resamples:
    """Films' weights as observed, and under `samples` draws of their patients with replacement."""

    def __init__(
        self, patients: ArrayLike, weights: AnyFloats, samples: int = MOST_SAMPLES, seed: int = 0
    ) -> None:
        names, self.patient = np.unique(np.asarray(patients), return_inverse=True)
        self.weights = np.asarray(weights, np.float64)
        self.patients, self.samples, self.seed = len(names), samples, seed
        films = np.arange(len(self.patient))
        self.by_patient = sparse.csr_array((self.weights, (self.patient, films)))
        """(patient, film): the weights of each patient's films."""

    @cached_property
    def counts(self) -> Floats:
        """(patient, draw): how many times each patient is in each resample."""
        generator = np.random.default_rng(self.seed)
        counts = np.ones((1 + self.samples, self.patients), np.uint8)
        for row in counts[1:]:
            drawn = generator.integers(self.patients, size=self.patients)
            row[:] = np.bincount(drawn, minlength=self.patients)
        return np.ascontiguousarray(counts.T, np.float64)

    def totals(self, values: Floats) -> Floats:
        """Sum (film, column) to (column, draw)."""
        return np.asarray((self.by_patient @ values).T @ self.counts)

    def group_totals(
        self, rows: NDArray[np.intp], groups: NDArray[np.intp], values: Floats, count: int
    ) -> Floats:
        """Sum the values of these films by their groups, to (group, draw)."""
        cells = (values * self.weights[rows], (groups, self.patient[rows]))
        return np.asarray(sparse.csc_array(cells, shape=(count, self.patients)) @ self.counts)


Weights = AnyFloats | Resamples
"""One weight a film, or `Resamples`, which adds an axis of draws to every result."""


def affordable_samples(films: int, budget: int) -> int:
    """Return how many resamples keep films times resamples within a budget, in hundreds."""
    return min(max(budget // max(films, 1) // 100 * 100, _FEWEST_SAMPLES), MOST_SAMPLES)


def observed_weights(weights: Weights) -> Floats:
    return weights.weights if isinstance(weights, Resamples) else np.asarray(weights, np.float64)


def totals(weights: Weights, values: ArrayLike) -> Floats:
    """Return the weighted sum over films of (film, column), leaving out NaN."""
    columns = np.asarray(values, np.float64)
    columns = np.where(np.isnan(columns), 0, columns)
    return weights.totals(columns) if isinstance(weights, Resamples) else weights @ columns


def group_totals(
    weights: Weights, groups: NDArray[np.intp], count: int, values: Floats | None = None
) -> Floats:
    """Return the weighted sum of values, by default ones, in each group. Group -1 is left out."""
    rows = np.flatnonzero(groups >= 0)
    kept = np.ones(len(rows)) if values is None else values[rows]
    if isinstance(weights, Resamples):
        return weights.group_totals(rows, groups[rows], kept, count)
    return np.bincount(groups[rows], kept * weights[rows], count).astype(np.float64)


def ratio(above: Floats, below: Floats) -> Floats:
    """Divide, with NaN where there is nothing to divide by."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(below == 0, np.nan, above / below)


def mean(weights: Weights, values: Floats) -> Floats:
    """Return each column's weighted mean, leaving out NaN."""
    return ratio(totals(weights, values), totals(weights, ~np.isnan(values)))
