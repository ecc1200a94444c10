"""Phrases that the charts' readings share."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.metric_tables import ALL, rows_of, written
from uqcxr.findings import display_name


def spoken(name: str) -> str:
    """Return a finding as it is said within a sentence."""
    return display_name(name, in_sentence=True)


def listing(words: Iterable[str]) -> str:
    *first, last = words
    return f"{', '.join(first)} and {last}" if first else last


def per_hundred(row: "Mapping[Any, Any] | pd.Series[Any]", form: str = ".0f") -> str:
    return written({end: 100 * row[end] for end in ("value", "low", "high")}, form)


def estimated(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return the rows of a metric that can be drawn."""
    rows = rows_of(table, metric)
    if rows.empty:
        raise MissingEvidenceError("Not estimable: too few of these films have the findings.")
    return rows


def ranked(table: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return a metric's rows, highest first, and the row for all findings last."""
    rows = estimated(table, metric)
    return rows.assign(last=rows["name"] == ALL).sort_values(
        ["last", "value"], ascending=[True, False]
    )


def extremes(rows: pd.DataFrame) -> tuple["pd.Series[Any]", "pd.Series[Any]"]:
    """Return the rows with the highest and the lowest value, apart from the one for all."""
    ordered = rows[rows["name"] != ALL].sort_values("value")
    return ordered.iloc[-1], ordered.iloc[0]


def spanning(rows: pd.DataFrame, form: str) -> str:
    """Return a clause on the lowest and the highest finding, or nothing for a single one."""
    best, worst = extremes(rows)
    ends = (f"{row['value']:{form}} for {spoken(row['name'])}" for row in (worst, best))
    return "" if best["name"] == worst["name"] else ", from {} to {}".format(*ends)
