"""Films grouped by a column of their labels, or by their features."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from uqcxr.evaluation.bootstrap import Weights
from uqcxr.evaluation.metrics import auroc, macro
from uqcxr.uncertainty.stored import AnyFloats, Floats, Mask

Grouping: TypeAlias = "pd.Categorical[Any]"
LEAST_POSITIVES = 5
DEMOGRAPHICS = ("sex", "age", "view")
BLANK, OTHERS = "(blank)", "(others)"
_LEAST_PATIENTS = 5
_MOST_GROUPS, _MOST_NUMBERS = 100, 50
_FILMS_A_CLUSTER, _MOST_CLUSTERS = 150, 12
_MOST_FITTED = 5000


def groupings(films: pd.DataFrame, extras: Sequence[str]) -> dict[str, Grouping]:
    """Return each column's groups. A film that states no sex, age or view is in none of theirs."""
    bands = ["Under 40", "40 to 64", "65 or over"]
    columns = {
        "sex": pd.Categorical(films["sex"].where(films["sex"] != "")),
        "age": pd.Categorical(pd.cut(films["age"], [0, 40, 65, np.inf], right=False, labels=bands)),
        "view": pd.Categorical(films["view"].where(films["view"] != "")),
    } | {name: _by_value(films[name], films["patient"]) for name in extras}
    used = {name: groups.remove_unused_categories() for name, groups in columns.items()}
    return {name: groups for name, groups in used.items() if set(groups.categories) - {OTHERS}}


def clusters(features: AnyFloats) -> Grouping:
    """Group films, (film, component), by k-means. The largest cluster is number 1."""
    from sklearn.cluster import KMeans  # It is slow to import.

    count = np.clip(len(features) // _FILMS_A_CLUSTER, 1, _MOST_CLUSTERS)
    fitted_on = features[:: -(-len(features) // _MOST_FITTED)]
    found = KMeans(count, n_init=1, random_state=0).fit(fitted_on).predict(features)
    sizes = np.bincount(found)
    numbers = pd.Index([str(number + 1) for number in range(len(sizes))])
    return pd.Categorical.from_codes(np.argsort(np.argsort(-sizes))[found], numbers)


def auroc_by_group(labels: Floats, scores: Floats, weights: Weights, groups: list[Mask]) -> Floats:
    """Return each group's macro AUROC, over the findings that have enough positives in all.

    Otherwise a group would score well merely by lacking a hard finding. A group with too few
    positives of every finding has no say, and no AUROC.
    """
    enough = np.array([(labels[rows] == 1).sum(0) >= LEAST_POSITIVES for rows in groups])
    shared = enough & enough[enough.any(1)].all(0)
    cells = (rows[:, None] & kept for rows, kept in zip(groups, shared, strict=True))
    return np.array([macro(auroc(np.where(c, labels, np.nan), scores, weights)) for c in cells])


def _by_value(cells: pd.Series, patients: pd.Series) -> Grouping:
    """Cut a measurement into quarters, and take anything else by its values.

    Values that few patients have are pooled, so a column of names or notes shows none of them.
    """
    codes, distinct = pd.factorize(cells.fillna("").astype(str))
    numbers = pd.to_numeric(distinct.to_series(), errors="coerce").to_numpy(np.float64)
    if len(distinct) > _MOST_NUMBERS and (np.isfinite(numbers) | (distinct == "")).all():
        edges = np.nanquantile(numbers[codes], [0.25, 0.5, 0.75], method="lower")
        # Rounded to two digits of their spread, they read well and spell no record's number.
        spread = np.ptp(edges) or np.nanmax(numbers) - np.nanmin(numbers) or 1
        edges = np.unique(edges.round(1 - int(np.floor(np.log10(spread)))))
        texts = [np.format_float_positional(edge, trim="-") for edge in edges]
        between = (f"over {low} to {high}" for low, high in pairwise(texts))
        names = pd.Index([f"up to {texts[0]}", *between, f"over {texts[-1]}", BLANK])
        quarters = np.where(np.isnan(numbers), len(edges) + 1, np.searchsorted(edges, numbers))
        return pd.Categorical.from_codes(quarters[codes], names)
    # A program may have written 1 as 1.0, and 0.143 as 0.14300000000000002.
    floats = r"^-?\d+\.(0|\d{12,})$"
    values = distinct.str.replace(floats, lambda match: f"{float(match[0]):.12g}", regex=True)
    values = values.where(values != "", BLANK)
    groups = pd.Series(values[codes], patients.index)
    sizes = patients.groupby(groups).nunique().nlargest(_MOST_GROUPS)
    return pd.Categorical(groups.where(groups.isin(sizes.index[sizes >= _LEAST_PATIENTS]), OTHERS))
