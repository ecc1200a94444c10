"""Choosing an ensemble from a pool, on val, for accuracy and for diversity."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from uqcxr.bundle.outputs import Outputs
from uqcxr.errors import TrainingError
from uqcxr.evaluation.metrics import auroc
from uqcxr.models.spec import MemberSpec
from uqcxr.uncertainty.decomposition import decompose, sigmoid
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.scaling import choose_shrinkage, fit_scaling

# A tenth more disagreement is worth a thousandth of AUROC, so it settles what val cannot.
DIVERSITY_WEIGHT = 0.01
# The members' own AUROCs count too, since one that guesses would pass for diversity.
MEMBERS_WEIGHT = 0.5


@dataclass(frozen=True)
class Choice:
    chosen: list[str]
    dropped: list[str]
    """In the order in which they were dropped."""
    member_aurocs: dict[str, float]
    pool_auroc: float
    chosen_auroc: float


def select_members(
    pool: Sequence[MemberSpec], val: Outputs, size: int, parents: Collection[str] = ()
) -> Choice:
    """Drop the member that is missed least until `size` are left.

    The last of an architecture or of a loss stays, as long as another member can go. `parents`,
    which others went on from, go first: they are earlier states of those, not second opinions.
    """
    if size > len(pool):
        raise TrainingError(f"The pool has {len(pool)} members, fewer than the {size} asked for.")
    sample = Sample(val.labels, val.weights, val.films["patient"].factorize()[0])
    logits = val.logits.astype(np.float64)
    members = sigmoid(fit_scaling(logits, sample, choose_shrinkage(logits, sample)).apply(logits))

    def accuracy(probabilities: NDArray[np.float64]) -> float:
        return float(np.nanmean(auroc(sample.labels, probabilities, sample.weights)))

    def merit(kept: list[int]) -> tuple[int, int, float]:
        parts = decompose(members[kept])
        kinds = {pool[index].architecture for index in kept} | {pool[index].loss for index in kept}
        diversity = np.nansum(parts.epistemic) / (np.nansum(whole.epistemic) + 1e-12)
        extras = MEMBERS_WEIGHT * alone[kept].mean() + DIVERSITY_WEIGHT * diversity
        own = sum(pool[index].name not in parents for index in kept)
        return len(kinds), own, accuracy(parts.probability) + extras

    alone = np.array(list(map(accuracy, members)))
    whole, kept, dropped = decompose(members), list(range(len(pool))), []
    while len(kept) > size:
        least_missed = max(kept, key=lambda gone: merit([each for each in kept if each != gone]))
        kept.remove(least_missed)
        dropped.append(pool[least_missed].name)
    return Choice(
        chosen=[pool[index].name for index in kept],
        dropped=dropped,
        member_aurocs={spec.name: float(area) for spec, area in zip(pool, alone, strict=True)},
        pool_auroc=accuracy(whole.probability),
        chosen_auroc=accuracy(decompose(members[kept]).probability),
    )
