"""What a chart is: a figure with its reading, its sample and its table."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from uqcxr.evidence.filters import Filters
from uqcxr.evidence.operating import Bins
from uqcxr.evidence.source import Source

WHOLE = 6
"""The width of a row of panels."""


@dataclass(frozen=True)
class View:
    """What the reader has chosen to look at."""

    source: Source
    other: Source | None = None
    filters: Filters = field(default_factory=Filters)
    threshold: float | None = None
    bins: Bins = "fine"
    column: str | None = None
    """Whose groups to compare; by default sex, age and view."""

    @property
    def finding(self) -> str | None:
        return self.filters.finding

    @property
    def one_finding(self) -> str:
        """The chosen finding, or a common one for a chart that cannot show them all."""
        self.source.need_estimable(self.finding)
        estimable = self.source.estimable
        return self.finding or ("Effusion" if "Effusion" in estimable else estimable[0])


class Tile(NamedTuple):
    """A headline metric."""

    value: str
    interval: str
    words: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Chart:
    """Texts are plain, never markup. Without a figure, `tiles` or `cells` stand in its place."""

    reading: str
    """One sentence, made from the table."""
    sample: str
    table: pd.DataFrame
    """Every number that the reading or the marks show."""
    figure: go.Figure | None = None
    """A point's `customdata` is the query that leads to its films, or one film's row."""
    places: pd.DataFrame | None = None
    """For a lasso: `x` and `y` of every film, drawn or not, by its row."""
    tiles: tuple[Tile, ...] = ()
    cells: pd.DataFrame | None = None
    note: str = "Whiskers are 95% intervals."
    """How to read the marks."""


class Panel(NamedTuple):
    """A place for a chart. `draw` raises MissingEvidenceError if the source cannot fill it."""

    title: str
    draw: Callable[[View], Chart]
    span: int = WHOLE // 2

    @property
    def key(self) -> str:
        return _slug(self.title)


def inside_lasso(places: pd.DataFrame, x: Sequence[float], y: Sequence[float]) -> list[int]:
    """Return the rows of the places inside: a ray from one crosses an odd number of sides."""
    across, up, inside = places["x"].to_numpy(), places["y"].to_numpy(), np.zeros(len(places), bool)
    corners = list(zip(x, y, strict=True))
    for (x0, y0), (x1, y1) in pairwise([*corners, *corners[:1]]):
        if y0 != y1:
            inside ^= ((y0 > up) != (y1 > up)) & (across < x0 + (up - y0) * (x1 - x0) / (y1 - y0))
    return list(places.index[inside])


def table_name(view: View, subject: str) -> str:
    """Name a saved table for its sources and finding, with a digest of any other choices."""
    choices = view.filters.parameters() | {
        "bins": view.bins,
        "threshold": view.threshold,
        "column": view.column,
    }
    others = {k: v for k, v in choices.items() if k != "finding" and v not in {None, "fine"}}
    digest = hashlib.sha256(repr(others).encode()).hexdigest()[:6] if others else None
    against = view.other and f"against {view.other.title}"
    parts = (view.source.title, against, view.finding, subject, digest)
    return "-".join(_slug(part)[:48] for part in parts if part) + ".csv"


def _slug(words: str) -> str:
    return "-".join(re.findall(r"\w+", words.lower()))


def spreadsheet(table: pd.DataFrame) -> bytes:
    """Return a table as CSV in which no name is taken for a formula."""
    from uqcxr.review.exports.spreadsheets import as_text  # It loads the database's libraries.

    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(
        **{name: texts[name].map(as_text, na_action="ignore") for name in texts.columns}
    )
    return safe.to_csv(index=False, float_format="%.6g").encode("utf-8-sig")
