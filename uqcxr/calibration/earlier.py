"""What a site's fit keeps of the earlier one, since its own films are few or are selected."""

import numpy as np

from uqcxr.bundle.fitted import Fitted, Settings
from uqcxr.bundle.outputs import Outputs
from uqcxr.uncertainty.abnormality import CLEAR_MISS_RATE, Abnormality
from uqcxr.uncertainty.conformal import patients_needed
from uqcxr.uncertainty.scaling import Scaling
from uqcxr.uncertainty.stored import Floats, Mask


def anchor_for(previous: Fitted | None, digest: str) -> tuple[Scaling | None, Floats | None]:
    """Return the members' first calibration to shrink towards, and their weights to keep.

    Both are None for a refit on those first films, so that no film is counted twice.
    """
    if previous is None or (previous.basis.digest == digest and not previous.calibration.anchor):
        return None, None
    earlier = previous.calibration
    equal = np.full_like(earlier.scaling.slopes, 1 / len(earlier.scaling.slopes))
    return earlier.anchor or earlier.scaling, equal if earlier.weights is None else earlier.weights


def thresholds_to_keep(
    val: Outputs, probability: Floats, settings: Settings, previous: Fitted | None
) -> dict[int, float]:
    """Return the "unlikely" thresholds that verdicts are too few to move, by finding's index."""
    too_few = np.flatnonzero(_too_few(val, val.labels == 1, settings.miss_rate)).tolist()
    if previous is None or not too_few:
        return dict.fromkeys(too_few, np.nan)
    old, limits = previous.assess_outputs(val).probability, previous.calls.negative_below
    return {i: _moved(limits[i], old[:, i], probability[:, i]) for i in too_few}


def abnormality_to_use(
    new: Abnormality | None, val: Outputs, probability: Floats, previous: Fitted | None
) -> Abnormality | None:
    """Return the new fit, with as much of the earlier one as these films cannot replace."""
    old = previous.abnormality if previous else None
    # Labels of a few findings cannot say what a radiologist would make of the film.
    if old and old.by_radiologists and not (new and new.by_radiologists):
        new = old
    elif new is None or not _too_few(val, (val.labels == 1).any(1), CLEAR_MISS_RATE):
        return new
    limit = None
    if previous and old and old.clear_below is not None:
        before = old.probability(previous.assess_outputs(val).probability, val.abnormal_logits)
        limit = _moved(old.clear_below, before, new.probability(probability, val.abnormal_logits))
    return new.model_copy(update={"clear_below": limit})


def _too_few(val: Outputs, present: Mask, miss_rate: float) -> Mask:
    """Whether verdicts hold too few of the `present`, (film, ...), to set a threshold on.

    Verdicts are mostly of flagged films. Unless what was seen far outweighs what one gap in the
    reading could hide, a new threshold would miss what nobody looked at.
    """
    gap = np.nanmax([*val.films["sample_gap"], *val.weights]) if "sample_gap" in val.films else 0
    return np.asarray(val.weights @ present < patients_needed(miss_rate) * gap)


def _moved(limit: float, old: Floats, new: Floats) -> float:
    """Keep a threshold's place among the films, wherever a new calibration takes them."""
    return float(np.interp(limit, [0, *np.sort(old), 1], [0, *np.sort(new), 1]))
