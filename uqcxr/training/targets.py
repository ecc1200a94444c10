"""What a member is taught of each film: its labels, amended by radiologists and by teachers.

With second opinions, findings on a film that radiologists called normal are masked. A pneumothorax
is 1 if they confirmed it and 0.4 if not. Films that are turned or not frontal are left out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.datasets.folders import Dataset
from uqcxr.uncertainty.decomposition import member_mean, sigmoid
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.scaling import choose_shrinkage, fit_scaling

_UNCONFIRMED_PNEUMOTHORAX = 0.4
# Of films with a mined finding, radiologists find about this share abnormal.
_ABNORMAL_IF_LABELLED = 0.9


@dataclass(frozen=True)
class Targets:
    """From 0 to 1, and NaN where unknown. Only train's differ from the labels."""

    labels: NDArray[np.float32]
    """(film, finding)."""
    abnormal: NDArray[np.float32]
    """(film,)."""
    unusable: NDArray[np.bool_]
    """(film,): known not to be an upright, frontal film."""

    def usable(self, rows: NDArray[np.intp]) -> NDArray[np.intp]:
        return rows[~self.unusable[rows]]


class Teaching(NamedTuple):
    logits: NDArray[np.float32]
    """(teacher, film, finding)."""
    share: float
    untaught: tuple[str, ...] = ()


def make_targets(
    dataset: Dataset,
    *,
    second_opinions: bool = False,
    kept_on_normal: tuple[str, ...] = (),
    teaching: Teaching | None = None,
) -> Targets:
    films, names = dataset.films, list(dataset.finding_names)
    given = films[names].to_numpy(np.float64)
    labels, abnormal = given.copy(), np.full(len(films), np.nan)
    unusable = np.zeros(len(films), bool)
    if dataset.opinions is not None and second_opinions:
        said = dataset.opinions.reindex(films["film"])
        unusable = said["unusable"].eq(True).to_numpy()
        abnormal, confirmed = said[["abnormal", "pneumothorax"]].to_numpy(np.float64).T
        if "Pneumothorax" in names:
            column = labels[:, names.index("Pneumothorax")]
            column[confirmed == 0] *= _UNCONFIRMED_PNEUMOTHORAX
            column[confirmed == 1] = 1
        labels[(abnormal == 0)[:, None] & (labels > 0) & ~np.isin(names, kept_on_normal)] = np.nan
        abnormal = np.where(
            np.isnan(abnormal) & (labels > 0).any(1), _ABNORMAL_IF_LABELLED, abnormal
        )
    if teaching:
        shares = teaching.share * ~np.isin(names, teaching.untaught)
        # Where radiologists saw nothing, a teacher could only pass on the mined labels' mistakes.
        taught = np.where(
            (abnormal == 0)[:, None], np.nan, _calibrated(teaching.logits, given, films)
        )
        labels += shares * np.nan_to_num(taught - labels)
    labels = np.where((films["split"] == "train").to_numpy()[:, None], labels, given)
    return Targets(labels.astype(np.float32), abnormal.astype(np.float32), unusable)


def _calibrated(
    teachers: NDArray[np.float32], labels: NDArray[np.float64], films: pd.DataFrame
) -> NDArray[np.float64]:
    """Return the teachers' mean probability, calibrated on val."""
    val, logits = (films["split"] == "val").to_numpy(), teachers.astype(np.float64)
    weights, patients = films["weight"].to_numpy(float), films["patient"].factorize()[0]
    sample = Sample(labels, weights, patients).take(val)
    scaling = fit_scaling(logits[:, val], sample, choose_shrinkage(logits[:, val], sample))
    return member_mean(sigmoid(scaling.apply(logits)))
