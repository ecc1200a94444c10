"""Stopping at outputs that tell nothing, which calibration would pass off as probabilities."""

import shlex
from collections.abc import Sequence

import numpy as np

from uqcxr.errors import CalibrationError
from uqcxr.evaluation.metrics import auroc
from uqcxr.uncertainty.decomposition import member_mean
from uqcxr.uncertainty.sample import Sample, effective_size
from uqcxr.uncertainty.stored import Floats, Mask

_LEAST_PATIENTS_TO_JUDGE = 20


def check_skill(
    logits: Floats,
    sample: Sample,
    names: Sequence[str],
    left_out: Sequence[str],
    *,
    known_before: bool,
) -> None:
    """Raise for an output that is constant, or that ranks enough patients no better than chance."""
    constant = (np.ptp(logits, axis=1) == 0).any(0)
    areas = auroc(sample.labels, member_mean(logits), sample.weights)

    def patients(rows: Mask) -> float:
        return effective_size(np.bincount(sample.patients, sample.weights * rows).astype(float))

    fewest = np.array([min(patients(each == 0), patients(each == 1)) for each in sample.labels.T])
    # Chance spreads the AUROC this far. Outputs that have proved themselves get the benefit of it.
    spread = np.minimum(1.64 / np.sqrt(12 * fewest.clip(1)), 0.1)
    limit = 0.5 if known_before else 0.5 + spread
    useless = constant | ((fewest >= _LEAST_PATIENTS_TO_JUDGE) & (areas <= limit))
    if listed := [names[index] for index in np.flatnonzero(useless).tolist()]:
        raise CalibrationError(
            f"The model does no better than chance on {', '.join(listed)}. Those outputs may be "
            "untrained, or imported in the wrong order of --labels. To go on without them, give: "
            f"--leave-out {shlex.quote(','.join([*left_out, *listed]))}"
        )
