"""What a chart is: a figure with its reading, its sample and its table."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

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
    """A headline figure."""

    figure: str
    interval: str
    words: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Chart:
    """Texts are plain, never markup. Without a figure, `tiles` or `cells` stand in its place."""

    reading: str
    """One sentence, made from the table."""
    sample: str
    table: pd.DataFrame
    figure: go.Figure | None = None
    """A point's `customdata` is the query that leads to its films, or one film's row."""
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
        return "-".join(re.findall(r"\w+", self.title.lower()))


def spreadsheet(table: pd.DataFrame) -> bytes:
    """Return a table as CSV in which no name is taken for a formula."""
    from uqcxr.review.exports.spreadsheets import as_text  # It loads the database's libraries.

    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(
        **{name: texts[name].map(as_text, na_action="ignore") for name in texts.columns}
    )
    return safe.to_csv(index=False, float_format="%.6g").encode("utf-8-sig")
