"""Calls with target error rates: two class-conditional conformal thresholds for each finding.

The rates hold on average over validation sets, for patients like val's. Patients are counted by
effective sample size, so uneven weights raise the number that a threshold needs.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from uqcxr.findings import display_name
from uqcxr.uncertainty.sample import Sample, effective_size
from uqcxr.uncertainty.stored import Array, Floats, Stored

NEGATIVE, UNCERTAIN, POSITIVE = -1, 0, 1
LEAST_POSITIVE = 0.10
_LEAST_PATIENTS_FOR_A_SHARE = 10
_ROUNDING = 1e-9


class Calls(Stored):
    """Arrays are (finding,). A threshold is NaN where too few patients support it."""

    negative_below: Array
    positive_above: Array
    patients_with: tuple[int, ...]
    patients_without: tuple[int, ...]
    needed_with: int
    """The fewest patients with a finding, if equally weighted, that allow negative calls."""
    needed_without: int
    present_shares: Array
    """(call, finding): of films called negative, uncertain and positive, the share that had it."""
    patients_called: Array | None = None
    """(call, finding): how many patients each of those shares rests on."""
    kept: tuple[int, ...] = ()
    """The indices of the findings whose lower thresholds are an earlier fit's."""

    def make(self, probability: Floats) -> NDArray[np.int8]:
        """Return NEGATIVE, UNCERTAIN or POSITIVE for each probability, (film, finding)."""
        return _make_calls(probability, self.negative_below, self.positive_above)

    def why_never(self, index: int, finding: str) -> str | None:
        """Say why a finding is never called unlikely, or never suspected; else None."""
        limits = (
            (self.negative_below, "unlikely", "with", self.patients_with, self.needed_with),
            (
                self.positive_above,
                "suspected",
                "without",
                self.patients_without,
                self.needed_without,
            ),
        )
        sentences = [
            f"{display_name(finding)} is never called {word}: calibration had {counts[index]} "
            f"patient{'' if counts[index] == 1 else 's'} {having} it"
            f"{', who count for fewer once weighted' if counts[index] >= needed else ''}, "
            f"and the target error rate needs {needed}."
            for thresholds, word, having, counts, needed in limits
            if np.isnan(thresholds[index])
        ]
        return " ".join(sentences) or None


def upper_threshold(
    scores: Floats, weights: Floats, patients: NDArray[np.intp], rate: float
) -> float:
    """Return the score that a new patient's film exceeds at this rate; NaN if there are too few.

    A patient counts once, with the mean weight of their films, which share it. Of n equally
    weighted patients, a new one exceeds the k-th highest with chance k / (n + 1). The threshold is
    interpolated between two ranks: rounding up would turn a rate of 10% into 7% at 28 patients.
    """
    _, patient, films = np.unique(patients, return_inverse=True, return_counts=True)
    mass = weights / films[patient]
    count = effective_size(np.bincount(patient, mass).astype(np.float64))
    if round(count) < patients_needed(rate):
        return math.nan
    order = np.argsort(-scores)
    ranks = (np.cumsum(mass[order]) - mass[order] / 2) * count / mass.sum() + 0.5
    return float(np.interp(rate * (count + 1), ranks, scores[order]))


def patients_needed(rate: float) -> int:
    return math.ceil(1 / rate - 1 - _ROUNDING)


def fit_calls(
    probability: Floats,
    sample: Sample,
    prevalences: Floats,
    *,
    miss_rate: float,
    false_alarm_rate: float,
    kept_below: Mapping[int, float] | None = None,
) -> Calls:
    """Fit the thresholds, and how often each call is right at these prevalences, (finding,).

    `kept_below` has lower thresholds that are given and not fitted, by the finding's index.
    """
    labels = np.where(np.isnan(probability), np.nan, sample.labels)
    present, absent = (labels == 1).T, (labels == 0).T

    def thresholds(scores: Floats, classes: NDArray[np.bool_], rate: float) -> Floats:
        return np.array(
            [
                upper_threshold(column[rows], sample.weights[rows], sample.patients[rows], rate)
                for column, rows in zip(scores.T, classes, strict=True)
            ]
        )

    low = -thresholds(-probability, present, miss_rate)
    for index, kept in (kept_below or {}).items():
        low[index] = kept
    high = np.maximum(thresholds(probability, absent, false_alarm_rate), LEAST_POSITIVE)
    # Between thresholds that cross, a film is typical of neither class: that is uncertain too.
    low, high = np.where(low > high, (high, low), (low, high))
    shares, patients = _track_record(
        _make_calls(probability, low, high), replace(sample, labels=labels), prevalences
    )
    return Calls(
        negative_below=low,
        positive_above=high,
        patients_with=tuple(len(set(sample.patients[rows])) for rows in present),
        patients_without=tuple(len(set(sample.patients[rows])) for rows in absent),
        needed_with=patients_needed(miss_rate),
        needed_without=patients_needed(false_alarm_rate),
        present_shares=np.where(patients >= _LEAST_PATIENTS_FOR_A_SHARE, shares, np.nan).round(6),
        patients_called=patients,
        kept=tuple(index for index in kept_below or () if not np.isnan(low[index])),
    )


def _make_calls(probability: Floats, low: Floats, high: Floats) -> NDArray[np.int8]:
    return (probability > high).astype(np.int8) - (probability < low).astype(np.int8)


def _track_record(
    calls: NDArray[np.int8], sample: Sample, prevalences: Floats
) -> tuple[Floats, Floats]:
    """Return the share that had the finding, and the number of patients, (call, finding)."""
    labels, seen = sample.labels, sample.prevalences
    called = np.array([calls == call for call in (NEGATIVE, UNCERTAIN, POSITIVE)]) & (labels >= 0)
    with np.errstate(invalid="ignore"):
        present = sample.weights @ (called & (labels == 1)) * prevalences / seen
        absent = sample.weights @ (called & (labels == 0)) * (1 - prevalences) / (1 - seen)
        shares = present / (present + absent)
    patients = [[len(set(sample.patients[rows])) for rows in each.T] for each in called]
    return shares, np.array(patients, np.float64)
