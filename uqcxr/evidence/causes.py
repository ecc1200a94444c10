"""Why a model errs: the groups of films in which it does worst, and shortcuts that it may take."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.evaluation.slices import LEAST_PATIENTS, against_other_groups, group_areas, group_ranks
from uqcxr.evidence.metric_tables import stack, written
from uqcxr.evidence.source import CLUSTER, Source, remembered
from uqcxr.findings import display_name
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.stored import Floats

FALSE_DISCOVERY_RATE = 0.05
DISCOVERIES = f"At most {FALSE_DISCOVERY_RATE:.0%} of the slices listed are expected to be chance."
MOST_SHOWN = 12
_NAMES = ["finding", "column", "value", "films", "positives"]
_AUROC = ["auroc", "auroc_low", "auroc_high"]
_DIFFERENCE = ["others", "difference", "difference_low", "difference_high", "p"]
_SHORTCUT = ["alone", "alone_low", "alone_high", "overall", "within"]


class _Grouped(NamedTuple):
    """The films that have one finding's label and one column's value."""

    names: pd.DataFrame
    """A row a group."""
    sample: Sample
    scores: Floats
    groups: NDArray[np.intp]


@remembered
def tested_slices(source: Source) -> pd.DataFrame:
    """Return a row for each finding and group that is large enough, the most surely worse first.

    `q` is the false discovery rate at which it would be listed (Benjamini and Hochberg).

    `others` is the AUROC within the column's other groups, and `p` is one-sided. A name that ends
    in `_low` or `_high` is an end of a 95% interval.
    """
    from scipy.stats import false_discovery_control  # It is slow to import.

    tables = []
    for names, sample, scores, groups in _each_grouping(source):
        areas = group_areas(sample, scores, groups, len(names))
        own = areas.intervals().set_axis(_AUROC, axis=1)
        gaps = against_other_groups(areas).set_axis(_DIFFERENCE, axis=1)
        tables.append(pd.concat([names, own, gaps], axis=1, join="inner"))
    table = stack(*tables) if tables else pd.DataFrame(columns=_NAMES + _AUROC + _DIFFERENCE)
    table["q"] = false_discovery_control(table["p"].to_numpy(np.float64))
    return table.sort_values("difference_high", ignore_index=True)


def slices(source: Source) -> pd.DataFrame:
    """Return the slices in which a finding does worse than chance would explain."""
    table = tested_slices(source)
    return table[table["q"] <= FALSE_DISCOVERY_RATE]


@remembered
def shortcuts(source: Source) -> pd.DataFrame:
    """Return a row for each finding, column and group, the surest shortcut first.

    `alone` is the AUROC of the column by itself. The model's is `overall` on the same films,
    `within` on average within the column's groups, and `auroc` within this one.
    """
    tables = []
    for names, sample, scores, groups in _each_grouping(source):
        # The clusters are the model's own, so their predicting a finding is no shortcut.
        if names["column"].iloc[0] == CLUSTER:
            continue
        alone, overall = (
            group_areas(sample, each, np.zeros_like(groups), 1)
            for each in (group_ranks(sample, groups, len(names)), scores)
        )
        if overall.patients[0] < LEAST_PATIENTS:
            continue
        areas = group_areas(sample, scores, groups, len(names))
        table = names.join(areas.intervals().set_axis(_AUROC, axis=1))
        table.loc[areas.patients < LEAST_PATIENTS, _AUROC] = np.nan
        within = np.nansum(areas.auroc * areas.size) / (areas.size.sum() or np.nan)
        table[_SHORTCUT] = [*alone.intervals().iloc[0], overall.auroc[0], within]
        tables.append(table)
    table = stack(*tables) if tables else pd.DataFrame(columns=_NAMES + _AUROC + _SHORTCUT)
    return table.sort_values("alone_low", ascending=False, kind="stable", ignore_index=True)


def slice_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Return the first rows of `slices` as text."""
    cells = {
        f"{display_name(row['finding'])}, {row['column']}: {row['value']}": {
            "Films": f"{row['films']:,}",
            "With it": f"{row['positives']:,}",
            "AUROC": _written(row, "auroc"),
            "Other groups": f"{row['others']:.2f}",
            "Difference": _written(row, "difference", "+.2f"),
        }
        for row in table[:MOST_SHOWN].to_dict("records")
    }
    return pd.DataFrame(cells).T


def shortcut_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Return the first findings and columns of `shortcuts` as text, each with its worst group."""
    worst = table.sort_values(["alone_low", "auroc"], ascending=[False, True])
    cells = {
        f"{display_name(row['finding'])} by {row['column']}": {
            "Column alone": _written(row, "alone"),
            "Model": f"{row['overall']:.2f}",
            "Within groups": _written({"value": row["within"]}, "value"),
            "Worst group": "" if np.isnan(row["auroc"]) else row["value"],
            "Model there": _written(row, "auroc"),
        }
        for row in worst.drop_duplicates(["finding", "column"])[:MOST_SHOWN].to_dict("records")
    }
    return pd.DataFrame(cells).T


def _written(row: Mapping[Any, Any], key: str, form: str = ".2f") -> str:
    ends = {end: row.get(f"{key}_{end}", np.nan) for end in ("low", "high")}
    return written({"value": row[key], **ends}, form)


def _each_grouping(source: Source) -> Iterator[_Grouped]:
    for column, grouping in source.groupings.items():
        if (count := len(grouping.categories)) < 2:
            continue
        for finding in source.estimable:
            index = source.findings.index(finding)
            labels = source.labels[:, index]
            rows = (grouping.codes >= 0) & ~np.isnan(labels)
            groups = grouping.codes[rows].astype(np.intp)
            sizes = (
                np.bincount(each, minlength=count) for each in (groups, groups[labels[rows] == 1])
            )
            names = dict(zip(_NAMES, (finding, column, grouping.categories, *sizes), strict=True))
            sample = Sample(labels, source.weights, source.patients).take(rows)
            yield _Grouped(pd.DataFrame(names), sample, source.probability[rows, index], groups)
