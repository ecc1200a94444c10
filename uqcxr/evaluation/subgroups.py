"""Films grouped by sex, age and view, and figures that can be compared between the groups."""

import numpy as np
import pandas as pd

from uqcxr.evaluation.bootstrap import Weights
from uqcxr.evaluation.metrics import auroc, macro
from uqcxr.uncertainty.stored import Floats, Mask

LEAST_POSITIVES = 5


def subgroups(films: pd.DataFrame) -> dict[str, dict[str, Mask]]:
    """Return each factor's groups. A film that does not state a factor is in none of its groups."""
    age = films["age"]
    factors = {
        "sex": {"Female": films["sex"] == "F", "Male": films["sex"] == "M"},
        "age": {
            "Under 40": age < 40,
            "40 to 64": (age >= 40) & (age < 65),
            "65 or over": age >= 65,
        },
        "view": {"PA": films["view"] == "PA", "AP": films["view"] == "AP"},
    }
    stated = {
        factor: {name: rows.to_numpy(bool) for name, rows in groups.items() if rows.any()}
        for factor, groups in factors.items()
    }
    return {factor: groups for factor, groups in stated.items() if groups}


def auroc_by_group(labels: Floats, scores: Floats, weights: Weights, groups: list[Mask]) -> Floats:
    """Return each group's macro AUROC, over the findings that have enough positives in all.

    Otherwise a group would score well merely by lacking a hard finding.
    """
    enough = np.all([(labels[rows] == 1).sum(0) >= LEAST_POSITIVES for rows in groups], axis=0)
    within = (np.where(rows[:, None] & enough, labels, np.nan) for rows in groups)
    return np.array([macro(auroc(each, scores, weights)) for each in within])
