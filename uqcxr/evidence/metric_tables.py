"""Every metric's name and how it is written.

Tables in this package have a row for each `name` (a finding, a method, a group of films) and
`metric`, with its `value` and the `low` and `high` ends of its 95% interval.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from uqcxr.evaluation.intervals import intervals
from uqcxr.findings import display_name
from uqcxr.uncertainty.stored import Floats

ALL = "All findings"
"""The name of a row that averages or pools the findings."""
ENSEMBLE = "Ensemble"
NOT_ESTIMABLE = "not estimable"


class Metric(NamedTuple):
    title: str
    format: str


_SHARE = ".1%"
METRICS = {
    "auroc": Metric("AUROC", ".3f"),
    "auprc": Metric("AUPRC", ".3f"),
    "f1": Metric("F1", ".3f"),
    "threshold": Metric("Threshold", ".3f"),
    "sensitivity": Metric("Sensitivity", _SHARE),
    "specificity": Metric("Specificity", _SHARE),
    "prevalence": Metric("Prevalence", _SHARE),
    "positives": Metric("Films with it", ",.0f"),
    "films": Metric("Films", ",.0f"),
    "findings": Metric("Findings", ".0f"),
    "brier": Metric("Brier", ".4f"),
    "prevalence_brier": Metric("Brier of the prevalence", ".4f"),
    "brier_gain": Metric("Brier better than the prevalence by", _SHARE),
    "nll": Metric("NLL", ".4f"),
    "ece": Metric("ECE", ".4f"),
    "ece_mass": Metric("ECE, equal mass", ".4f"),
    "slope": Metric("Calibration slope", ".2f"),
    "observed_over_expected": Metric("Observed over expected", ".2f"),
    "total": Metric("Total uncertainty", ".4f"),
    "aleatoric": Metric("Aleatoric", ".4f"),
    "epistemic": Metric("Epistemic", ".4f"),
    "missed": Metric("Present, called unlikely", _SHARE),
    "false_alarms": Metric("Absent, called suspected", _SHARE),
    "uncertain": Metric("Called not excluded", _SHARE),
    "suspected_right": Metric("Suspected, and there", _SHARE),
    "unlikely_right": Metric("Unlikely, and not there", _SHARE),
    "healthy_suspected": Metric("Any finding called suspected", _SHARE),
    "flagged": Metric("Films flagged", _SHARE),
    "pneumothorax_caught": Metric("Pneumothoraces caught", _SHARE),
    "errors_caught": Metric("Wrong calls caught", _SHARE),
    "misses_caught": Metric("Misses caught", _SHARE),
    "refused": Metric("Refused", _SHARE),
    "flagged_as_child": Metric("Taken for a child's", _SHARE),
    "pointing": Metric("Peak inside the box", _SHARE),
    "centre": Metric("Centre inside the box", _SHARE),
    "overlap": Metric("IoU with the best region shown", ".2f"),
    "overlap_any": Metric("IoU with the best region, shown or not", ".2f"),
    "dice": Metric("Dice", ".3f"),
    "ratio_error": Metric("Mean absolute error", ".3f"),
    "share": Metric("Share of films", _SHARE),
    "noticed": Metric("With a notice", _SHARE),
    "films_cleared": Metric("Of those, probably clear", ",.0f"),
    "cleared": Metric("Share probably clear", _SHARE),
    "mae": Metric("Mean absolute error, years", ".2f"),
    "coverage": Metric("Inside the 95% interval", _SHARE),
    "uce": Metric("UCE", ".3f"),
    "mae_reliable": Metric("Error after the entropy filter, years", ".2f"),
    "band_trees": Metric("Right age band, boosted trees", _SHARE),
    "band_plain": Metric("Right age band, plain threshold", _SHARE),
    "mismatch_own": Metric("Correct ages flagged as a mismatch", _SHARE),
    "mismatch_swapped": Metric("Swapped ages flagged as a mismatch", _SHARE),
    "chexnet": Metric("CheXNet's AUROC", ".3f"),
    "difference": Metric("Difference", "+.3f"),
    "model_sensitivity": Metric("Model's sensitivity at that specificity", _SHARE),
    "sensitivity_gap": Metric("Model minus radiologist", "+.1%"),
    "ratio": Metric("Times the test films'", ".2f"),
    "rank_rise": Metric("Rise in rank given the probability", "+.1%"),
    "correlation": Metric("Rank correlation", "+.2f"),
    "partial_correlation": Metric("Given the probability", "+.2f"),
    "auroc_aleatoric": Metric("AUROC of aleatoric", ".3f"),
    "auroc_probability": Metric("AUROC of the probability", ".3f"),
    "overruled": Metric("Overruled by the radiologists", _SHARE),
}


def tabulate(draws: Mapping[str, Floats], names: Sequence[str]) -> pd.DataFrame:
    """Return the table of some metrics from their draws, each (name, draw)."""
    return stack(*(intervals(each, name=list(names), metric=key) for key, each in draws.items()))


def exact(values: Mapping[str, Floats], names: Sequence[str]) -> pd.DataFrame:
    """Return the table of metrics that have no interval, each (name,)."""
    rows = ({"name": names, "metric": key, "value": each} for key, each in values.items())
    return stack(*map(pd.DataFrame, rows)).assign(low=np.nan, high=np.nan)


def stack(*tables: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)


def pick(table: pd.DataFrame, metric: str, name: str = ALL) -> "pd.Series[Any]":
    """Return one metric's row."""
    return table[(table["metric"] == metric) & (table["name"] == name)].iloc[0]


def rows_of(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return one metric for every name that has a value."""
    return table[(table["metric"] == metric) & table["value"].notna()]


def written(row: "Mapping[Any, Any] | pd.Series[Any]", form: str | None = None) -> str:
    """Write a metric with its interval, such as "0.812 (0.794 to 0.829)"."""
    # With `z`, what rounds to zero has no minus sign.
    form = re.sub(r"^\+?", r"\g<0>z", form or METRICS[row["metric"]].format)
    if math.isnan(row["value"]):
        return NOT_ESTIMABLE
    if math.isnan(row["low"]):
        return format(row["value"], form)
    return f"{row['value']:{form}} ({row['low']:{form}} to {row['high']:{form}})"


def widened(table: pd.DataFrame, findings: Sequence[str] = ()) -> pd.DataFrame:
    """Return a table to read: a row a name and a column a metric, as text."""
    cells: dict[str, dict[str, str]] = {}
    for row in table.to_dict("records"):
        cells.setdefault(METRICS[row["metric"]].title, {})[row["name"]] = written(row)
    wide = pd.DataFrame(cells, index=table["name"].unique()).fillna("")
    return wide.rename(index={finding: display_name(finding) for finding in findings})


def nested(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Return a table for JSON: {name: {metric: value, "intervals": {metric: [low, high]}}}."""
    names: dict[str, dict[str, Any]] = {}
    for row in table.to_dict("records"):
        values = names.setdefault(row["name"], {"intervals": {}, "not_estimable": []})
        if math.isnan(row["value"]):
            values[row["metric"]] = None
            values["not_estimable"].append(row["metric"])
            continue
        values[row["metric"]] = row["value"]
        if not math.isnan(row["low"]):
            values["intervals"][row["metric"]] = [row["low"], row["high"]]
    return names
