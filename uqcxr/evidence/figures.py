"""Every figure's name and how it is written.

Tables in this package have a row for each `name` (a finding, a method, a group of films) and
`figure`, with its `value` and the `low` and `high` ends of its 95% interval.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uqcxr.evaluation.intervals import intervals
from uqcxr.findings import FINDINGS, display_name
from uqcxr.uncertainty.stored import Floats

ALL = "All findings"
"""The name of a row that averages or pools the findings."""
ENSEMBLE = "Ensemble"
NOT_ESTIMABLE = "not estimable"


class Figure(NamedTuple):
    title: str
    format: str


_SHARE = ".1%"
FIGURES = {
    "auroc": Figure("AUROC", ".3f"),
    "auprc": Figure("AUPRC", ".3f"),
    "f1": Figure("F1", ".3f"),
    "threshold": Figure("Threshold", ".3f"),
    "sensitivity": Figure("Sensitivity", _SHARE),
    "specificity": Figure("Specificity", _SHARE),
    "prevalence": Figure("Prevalence", _SHARE),
    "positives": Figure("Films with it", ",.0f"),
    "films": Figure("Films", ",.0f"),
    "findings": Figure("Findings", ".0f"),
    "brier": Figure("Brier", ".4f"),
    "prevalence_brier": Figure("Brier of the prevalence", ".4f"),
    "brier_gain": Figure("Brier better than the prevalence by", _SHARE),
    "nll": Figure("NLL", ".4f"),
    "ece": Figure("ECE", ".4f"),
    "ece_mass": Figure("ECE, equal mass", ".4f"),
    "slope": Figure("Calibration slope", ".2f"),
    "observed_over_expected": Figure("Observed over expected", ".2f"),
    "total": Figure("Total uncertainty", ".4f"),
    "aleatoric": Figure("Aleatoric", ".4f"),
    "epistemic": Figure("Epistemic", ".4f"),
    "missed": Figure("Present, called unlikely", _SHARE),
    "false_alarms": Figure("Absent, called suspected", _SHARE),
    "uncertain": Figure("Called not excluded", _SHARE),
    "suspected_right": Figure("Suspected, and there", _SHARE),
    "unlikely_right": Figure("Unlikely, and not there", _SHARE),
    "healthy_suspected": Figure("Any finding called suspected", _SHARE),
    "flagged": Figure("Films flagged", _SHARE),
    "pneumothorax_caught": Figure("Pneumothoraces caught", _SHARE),
    "errors_caught": Figure("Wrong calls caught", _SHARE),
    "misses_caught": Figure("Misses caught", _SHARE),
    "refused": Figure("Refused", _SHARE),
    "flagged_as_child": Figure("Taken for a child's", _SHARE),
    "pointing": Figure("Peak inside the box", _SHARE),
    "centre": Figure("Centre inside the box", _SHARE),
    "mae": Figure("Mean absolute error, years", ".2f"),
    "coverage": Figure("Inside the 95% interval", _SHARE),
    "uce": Figure("UCE", ".3f"),
    "mae_reliable": Figure("Error after the entropy filter, years", ".2f"),
    "band_trees": Figure("Right age band, boosted trees", _SHARE),
    "band_plain": Figure("Right age band, plain threshold", _SHARE),
    "mismatch_own": Figure("Correct ages flagged as a mismatch", _SHARE),
    "mismatch_swapped": Figure("Swapped ages flagged as a mismatch", _SHARE),
    "first": Figure("First", ".3f"),
    "second": Figure("Second", ".3f"),
    "chexnet": Figure("CheXNet's AUROC", ".3f"),
    "difference": Figure("Difference", "+.3f"),
    "model_sensitivity": Figure("Model's sensitivity at that specificity", _SHARE),
    "sensitivity_gap": Figure("Model minus radiologist", "+.1%"),
    "ratio": Figure("Times the test films'", ".2f"),
    "rank_rise": Figure("Rise in rank given the probability", "+.1%"),
    "correlation": Figure("Rank correlation", "+.2f"),
    "partial_correlation": Figure("Given the probability", "+.2f"),
    "auroc_aleatoric": Figure("AUROC of aleatoric", ".3f"),
    "auroc_probability": Figure("AUROC of the probability", ".3f"),
    "overruled": Figure("Overruled by the radiologists", _SHARE),
}


def tabulate(draws: Mapping[str, Floats], names: Sequence[str]) -> pd.DataFrame:
    """Return the table of some figures from their draws, each (name, draw)."""
    return stack(*(intervals(each, name=list(names), figure=key) for key, each in draws.items()))


def exact(values: Mapping[str, Floats], names: Sequence[str]) -> pd.DataFrame:
    """Return the table of figures that have no interval, each (name,)."""
    rows = ({"name": names, "figure": key, "value": each} for key, each in values.items())
    return stack(*map(pd.DataFrame, rows)).assign(low=np.nan, high=np.nan)


def stack(*tables: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)


def pick(table: pd.DataFrame, figure: str, name: str = ALL) -> "pd.Series[Any]":
    """Return one figure's row."""
    return table[(table["figure"] == figure) & (table["name"] == name)].iloc[0]


def rows_of(table: pd.DataFrame, figure: str) -> pd.DataFrame:
    """Return one figure for every name that has a value."""
    return table[(table["figure"] == figure) & table["value"].notna()]


def name_of(name: str) -> str:
    return display_name(name) if name in FINDINGS else name


def written(row: "Mapping[Any, Any] | pd.Series[Any]", form: str | None = None) -> str:
    """Write a figure with its interval, such as "0.812 (0.794 to 0.829)"."""
    # With `z`, what rounds to zero has no minus sign.
    form = re.sub(r"^\+?", r"\g<0>z", form or FIGURES[row["figure"]].format)
    if math.isnan(row["value"]):
        return NOT_ESTIMABLE
    if math.isnan(row["low"]):
        return format(row["value"], form)
    return f"{row['value']:{form}} ({row['low']:{form}} to {row['high']:{form}})"


def widened(table: pd.DataFrame) -> pd.DataFrame:
    """Return a table to read: a row a name and a column a figure, as text."""
    cells: dict[str, dict[str, str]] = {}
    for row in table.to_dict("records"):
        cells.setdefault(FIGURES[row["figure"]].title, {})[name_of(row["name"])] = written(row)
    return pd.DataFrame(cells, index=table["name"].map(name_of).unique()).fillna("")


def nested(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Return a table for JSON: {name: {figure: value, "intervals": {figure: [low, high]}}}."""
    names: dict[str, dict[str, Any]] = {}
    for row in table.to_dict("records"):
        figures = names.setdefault(row["name"], {"intervals": {}, "not_estimable": []})
        if math.isnan(row["value"]):
            figures[row["figure"]] = None
            figures["not_estimable"].append(row["figure"])
            continue
        figures[row["figure"]] = row["value"]
        if not math.isnan(row["low"]):
            figures["intervals"][row["figure"]] = [row["low"], row["high"]]
    return names
