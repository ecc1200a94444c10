"""One finding's AUROC within each group of films, and the test that a group does worse.

Thousands of groups are too many to resample. Their errors come from each film's influence on the
AUROC (DeLong's method), summed by patient (Obuchowski, Biometrics 1997).
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse, special

from uqcxr.evaluation.bootstrap import ratio
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.stored import Floats

LEAST_PATIENTS = 10
"""With the finding, and without it, for a group to be tested."""
_FOLDS = 5


class GroupAreas(NamedTuple):
    """Each is (group,). A group that lacks either kind of film has an `auroc` of NaN."""

    auroc: Floats
    covariance: Floats
    """(group, group): a patient may have films in several."""
    size: Floats
    """What the variance falls with: 1 / (1 / positives + 1 / negatives), in effective films."""
    patients: Floats
    """Those with the finding or those without it, whichever are fewer."""

    def intervals(self) -> pd.DataFrame:
        """Return 95% intervals, made on the log-odds so that they stay within 0 and 1."""
        reach = _student(self.patients) * np.sqrt(np.diag(self.covariance))
        centre = special.logit(self.auroc.clip(1e-9, 1 - 1e-9))
        reach = np.nan_to_num(ratio(reach, self.auroc * (1 - self.auroc)))
        low, high = special.expit(centre - reach), special.expit(centre + reach)
        return pd.DataFrame({"value": self.auroc, "low": low, "high": high})


def group_areas(sample: Sample, scores: Floats, groups: NDArray[np.intp], count: int) -> GroupAreas:
    """Labels and scores are (film,), with no NaN. Groups run from 0 to `count` - 1."""
    # As `lexsort`, and several times as fast: small integers sort in linear time.
    order = np.argsort(scores)
    order = order[np.argsort(groups[order].astype(np.int16), kind="stable")]
    scores, groups, weights = scores[order], groups[order], sample.weights[order]
    labels, patients = sample.labels[order].astype(np.intp), sample.patients[order]
    ties = np.cumsum((np.diff(scores, prepend=np.nan) != 0) | (np.diff(groups, prepend=-1) != 0))
    # Negatives and positives are counted apart: a part is one of them in one group.
    parts = labels * count + groups
    totals, squares = (_sums(parts, w, 2 * count).reshape(2, -1) for w in (weights, weights**2))
    below = np.empty((2, len(order)))
    for label, total in enumerate(totals):
        tied = np.bincount(ties, weights * (labels == label))
        earlier = (tied.cumsum() - tied / 2)[ties] - (total.cumsum() - total)[groups]
        below[label] = ratio(earlier, total[groups])
    # The share of the other kind, in its own group, that each film is on the right side of.
    right = np.where(labels == 1, below[0], 1 - below[1])
    shares = weights / totals.ravel()[parts]
    areas = _sums(groups, shares * right * labels, count)
    areas = np.where(totals.all(0), areas.clip(0, 1), np.nan)
    shape = int(patients.max(initial=0)) + 1, count
    influence = sparse.csr_array(
        (np.nan_to_num(shares * (right - areas[groups])), (patients, groups)), shape
    )
    distinct = np.diff(sparse.csr_array((weights, (parts, patients)), (2 * count, shape[0])).indptr)
    return GroupAreas(
        auroc=areas,
        covariance=(influence.T @ influence).toarray(),
        size=np.nan_to_num(1 / ratio(squares, totals**2).sum(0)),
        patients=distinct.reshape(2, -1).min(0).astype(np.float64),
    )


def against_other_groups(areas: GroupAreas) -> pd.DataFrame:
    """Return each testable group's AUROC minus the others', and `p`, for its being no lower.

    The others are each scored within themselves too. Scoring them together would credit them
    with what the column alone predicts.
    """
    size = areas.size
    others = np.where(np.eye(len(size), dtype=bool), 0, size)
    contrast = np.eye(len(size)) - ratio(others, others.sum(1, keepdims=True))
    difference = contrast @ np.nan_to_num(areas.auroc)
    # A few positives can look alike by chance, so no group is taken as steadier than is usual.
    usual = np.nan_to_num(ratio(size**2 @ np.diag(areas.covariance), size.sum() * size))
    variance = np.maximum(((contrast @ areas.covariance) * contrast).sum(1), contrast**2 @ usual)
    patients = np.minimum(areas.patients, areas.patients.sum() - areas.patients)
    reach = _student(patients) * np.sqrt(variance)
    table = {
        "others": areas.auroc - difference,
        "value": difference,
        "low": difference - reach,
        "high": difference + reach,
        "p": special.stdtr(patients - 1, difference / np.sqrt(variance.clip(min=1e-12))),
    }
    return pd.DataFrame(table).iloc[np.flatnonzero(patients >= LEAST_PATIENTS)]


def group_ranks(sample: Sample, groups: NDArray[np.intp], count: int) -> Floats:
    """Score each film by its group alone: the rank of the group's prevalence in other patients."""
    scores = np.zeros(len(groups))
    for fold in range(_FOLDS):
        held = sample.patients % _FOLDS == fold
        weights = sample.weights * ~held
        present, size = (_sums(groups, w, count) for w in (weights * sample.labels, weights))
        usual = ratio(present.sum(), size.sum())
        ranks = np.argsort(np.argsort(np.where(size > 0, ratio(present, size), usual)))
        scores[held] = ranks[groups[held]]
    return scores


def _sums(groups: NDArray[np.intp], values: Floats, count: int) -> Floats:
    return np.bincount(groups, values, count).astype(np.float64)


def _student(patients: Floats) -> Floats:
    return np.asarray(special.stdtrit((patients - 1).clip(min=1), 0.975))
