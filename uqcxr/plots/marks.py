"""The few kinds of mark that every chart is made of, in one style."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from uqcxr.evidence.filters import link
from uqcxr.evidence.metric_tables import ALL, ENSEMBLE
from uqcxr.findings import display_name
from uqcxr.plots.style import AXIS, LAYOUT
from uqcxr.presentation.palette import ACCENT, MUTED, TEXT, translucent

Trace = dict[str, Any]
OVERALL = (ALL, ENSEMBLE)
"""The names of rows that sum up the others."""
_ROOT_TICKS = (0, 0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 1)


def figure(traces: Iterable[Trace], **layout: Any) -> go.Figure:
    # Validation would be most of a page's time, so the tests do it instead.
    return go.Figure({"data": list(traces), "layout": LAYOUT | layout}, _validate=False)


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return AXIS | {"title": axis_title(title)} | settings


def axis_title(text: str) -> dict[str, Any]:
    return {"text": escape(text, quote=False), "font": {"color": MUTED, "size": 13}, "standoff": 8}


def root_axis(title: str, most: float, ticks: Sequence[float] = _ROOT_TICKS) -> dict[str, Any]:
    """An axis for square roots of shares, on which 1% and 5% lie well apart."""
    labels = [f"{100 * tick:g}%" for tick in ticks]
    reach = float(np.sqrt(min(most, 1)))
    return axis(title, tickvals=root(ticks), ticktext=labels, range=[-0.02 * reach, 1.04 * reach])


def root(shares: ArrayLike) -> list[float]:
    return listed(np.sqrt(np.asarray(shares, np.float64)))


def listed(values: ArrayLike) -> list[Any]:
    return list(np.asarray(values, np.float64).round(6).tolist())


def hover(texts: Iterable[str]) -> Trace:
    """Plotly reads tags in text, so names from a user's files are escaped."""
    lines = [escape(text, quote=False).replace("\n", "<br>") for text in texts]
    return {"hovertext": lines, "hoverinfo": "text"}


def line(x: ArrayLike, y: ArrayLike, colour: str, name: str = "", **more: Any) -> Trace:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": listed(x),
        "y": listed(y),
        "name": escape(name, quote=False),
        "showlegend": bool(name),
        "line": {"color": colour, "width": 2},
        "marker": {"color": colour, "size": 7},
        "hoverinfo": "skip",
    } | more


def guide(x: ArrayLike, y: ArrayLike, name: str = "", **more: Any) -> Trace:
    """A dashed line to judge the data against."""
    return line(x, y, MUTED, name, line={"color": MUTED, "width": 1, "dash": "4px,4px"}, **more)


def band(x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, **more: Any) -> Trace:
    across, up = [*listed(x), *listed(x)[::-1]], [*listed(high), *listed(low)[::-1]]
    fill = {"fill": "toself", "fillcolor": translucent(colour, 0.16), "line": {"width": 0}}
    return line(across, up, colour, **more) | fill


def banded_line(
    x: ArrayLike, rows: pd.DataFrame, colour: str, name: str = "", **more: Any
) -> list[Trace]:
    """Draw a table's `value` along x, within its interval."""
    group = {"legendgroup": name}
    return [
        band(x, rows["low"], rows["high"], colour, **group),
        line(x, rows["value"], colour, name, mode="lines+markers", **group, **more),
    ]


def whiskers(rows: pd.DataFrame, colour: str) -> Trace:
    return {
        "array": listed(rows["high"] - rows["value"]),
        "arrayminus": listed(rows["value"] - rows["low"]),
        "color": translucent(colour, 0.6),
        "thickness": 1.5,
        "width": 0,
    }


def name_axis(names: Sequence[str], label: Callable[[str], str] = display_name) -> dict[str, Any]:
    """A vertical axis with a row for each name, from the top down."""
    labels = (escape(label(name)[:56], quote=False) for name in names)
    return axis(
        tickvals=list(range(len(names))),
        ticktext=[f"<b>{each}</b>" if each in OVERALL else each for each in labels],
        tickfont={"color": TEXT},
        range=[len(names) - 0.4, -0.6],
        showgrid=False,
        showline=False,
    )


def row_highlight(names: Sequence[str], chosen: str | None) -> list[dict[str, Any]]:
    """Return the shapes that shade the chosen name's row."""
    shade = {"type": "rect", "layer": "below", "fillcolor": translucent(ACCENT, 0.14)}
    across = {"xref": "paper", "x0": 0, "x1": 1, "line": {"width": 0}}
    rows = (row for row, name in enumerate(names) if name == chosen)
    return [shade | across | {"y0": row - 0.5, "y1": row + 0.5} for row in rows]


def corner_note(text: str, *, top: bool) -> dict[str, Any]:
    """Words in the top left or the bottom right of the plot."""
    place = {"x": 0.03, "y": 0.97} if top else {"x": 0.97, "y": 0.03}
    return place | {"xref": "paper", "yref": "paper", "text": text, "showarrow": False}


def column_axis(names: Sequence[str]) -> dict[str, Any]:
    """A horizontal axis along the top, with a column for each name."""
    return name_axis(names) | {"range": [-0.5, len(names) - 0.5], "side": "top"}


def bars(rows: ArrayLike, lengths: ArrayLike, colour: str, name: str, **more: Any) -> Trace:
    return {
        "type": "bar",
        "orientation": "h",
        "x": listed(lengths),
        "y": listed(rows),
        "name": name,
        "marker": {"color": colour, "line": {"width": 0}},
    } | more


def cells(columns: ArrayLike, rows: ArrayLike, colours: Sequence[str], **more: Any) -> Trace:
    """A grid's cells. They are bars, since a heatmap's cells cannot be selected."""
    return bars(
        rows,
        np.full(len(colours), 0.96),
        MUTED,
        "",
        base=listed(np.asarray(columns) - 0.48),
        width=0.94,
        marker={"color": list(colours), "line": {"width": 0}},
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        showlegend=False,
        **more,
    )


def finding_link(name: str, **filters: object) -> str:
    return link(finding=None if name == ALL else name, **filters)
