"""Tables of labels and boxes, in one shape whatever their source."""

from pathlib import Path

import pandas as pd

from uqcxr.findings import FINDINGS, match_finding
from uqcxr.tables import read_table


def read_labels(path: Path) -> pd.DataFrame:
    """Return a row a film: film, patient, split, weight, age, sex, view and the 14 findings.

    A finding is 1.0, 0.0 or NaN where it is not labelled. Age is in years, NaN when unknown.
    Split is "train", "val", "test" or "". Sex ("F", "M") and view ("PA", "AP") may be "".
    """
    table = read_table(path)
    named = table["Finding Labels"].str.get_dummies("|").reindex(columns=FINDINGS, fill_value=0)
    details = {
        "film": table["Image Index"],
        "patient": table["Patient ID"],
        "split": table.get("split", ""),
        "weight": pd.to_numeric(table.get("weight", 1.0)),
        "age": pd.to_numeric(table.get("Patient Age", float("nan"))),
        "sex": table.get("Patient Gender", ""),
        "view": table.get("View Position", ""),
    }
    return pd.DataFrame(details).join(named.astype(float))


def read_boxes(path: Path) -> pd.DataFrame:
    """Return a row a box: film, finding, and x, y, w, h in fractions of the film's size."""
    table = read_table(path)
    names = {"film": table["Image Index"], "finding": table["Finding Label"].map(match_finding)}
    return pd.DataFrame(names).join(table[["x", "y", "w", "h"]].astype(float))
