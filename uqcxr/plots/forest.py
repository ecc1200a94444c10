"""The forest plot: a row a name, with a dot for each value and a whisker for its interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from uqcxr.evidence.metric_tables import written
from uqcxr.findings import display_name
from uqcxr.plots import marks
from uqcxr.presentation.palette import BORDER, MUTED, SERIES, TEXT

_LEAST_ROWS = 5
_DIGIT_SPACE = "\u2007"


def forest(
    series: Mapping[str, pd.DataFrame],
    title: str,
    form: str,
    *,
    reference: tuple[float, str] | None = None,
    colours: Sequence[str] = SERIES,
    leads_to: Mapping[str, str] | None = None,
    chosen: str | None = None,
    label: Callable[[str], str] = display_name,
    **settings: Any,
) -> go.Figure:
    """Draw each series' table on the same rows, and write its values in the right margin.

    A finding's dot leads to its films, narrowed by `leads_to`; a `link` column overrides that.
    Rows of one `column` stay together. Names that are not findings need `label=str`.
    """
    names = list(dict.fromkeys(name for rows in series.values() for name in rows["name"]))
    colour_of = {key: colours[index % len(colours)] for index, key in enumerate(series)}
    traces = []
    for index, (key, rows) in enumerate(series.items()):
        offset = (index - (len(series) - 1) / 2) * min(0.32, 0.7 / len(series), len(names) / 18)
        places = [names.index(name) + offset for name in rows["name"]]
        dots = _dots(
            rows.assign(label=rows["name"].map(label)),
            places,
            colour_of[key],
            key,
            key or title,
            form,
        )
        if "link" in rows:
            dots["customdata"] = rows["link"].tolist()
        elif leads_to is not None:
            dots["customdata"] = [marks.finding_link(name, **leads_to) for name in rows["name"]]
        traces.append(dots)
    # A few rows stay together in the middle, and do not drift to the frame's edges.
    spare = 0.6 + max(_LEAST_ROWS - len(names), 0) / 2
    rows_axis = marks.name_axis(names, label) | {"range": [len(names) - 1 + spare, -spare]}
    values = _values(series, colour_of, names, form)
    across = {"range": _reach(series, reference)} | ({"tickformat": "~%"} if "%" in form else {})
    layout: dict[str, Any] = {
        "xaxis": marks.axis(title, **across | {"nticks": 7, "tickangle": 0} | settings),
        "yaxis": rows_axis | {"showgrid": True},
        "yaxis2": rows_axis | {"ticktext": values, "overlaying": "y", "side": "right"},
        "shapes": [*marks.row_highlight(names, chosen), *_dividers(series, names)],
    }
    if reference:
        place, words = reference
        line = marks.guide([place] * 2, rows_axis["range"], words if len(series) > 1 else "")
        traces.append(line)
        if words and len(series) == 1:
            above = {"yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
            layout |= {"annotations": [above | {"x": place, "text": words}]}
            layout |= {"margin": {"l": 8, "r": 8, "t": 22, "b": 8}}
    # Plotly draws an axis only if a trace is on it.
    return marks.figure([*traces, marks.line([], [], MUTED, yaxis="y2")], **layout)


def _dots(
    rows: pd.DataFrame, places: list[float], colour: str, name: str, title: str, form: str
) -> marks.Trace:
    overall = rows["name"].isin(marks.OVERALL)
    marker = {
        "color": colour,
        "size": np.where(overall, 13, 9).tolist(),
        "symbol": np.where(overall, "diamond", "circle").tolist(),
        "line": {"width": 0},
        "opacity": 1,
    }
    texts = (
        f"{row['label']}\n{title}: {written(row, form)}{_counts(row)}"
        for row in rows.to_dict("records")
    )
    dots = marks.line(rows["value"], places, colour, name, mode="markers", marker=marker)
    return dots | {"error_x": marks.whiskers(rows, colour)} | marks.hover(texts)


def _counts(row: Mapping[Any, Any]) -> str:
    if math.isnan(row.get("count", math.nan)):
        return ""
    return f"\n{row['count']:,.0f} of {row['of']:,.0f}, before weights"


def _values(
    series: Mapping[str, pd.DataFrame], colour_of: Mapping[str, str], names: list[str], form: str
) -> list[str]:
    """Write each row's values: a single series' with its interval, several in their colours."""
    columns = []
    for label, rows in series.items():
        texts = {row["name"]: written(row, form) for row in rows.to_dict("records")}
        values, _, intervals = zip(
            *(texts.get(name, "").partition(" ") for name in names), strict=True
        )
        padded = [value.rjust(max(map(len, values)), _DIGIT_SPACE) for value in values]
        if len(series) == 1:
            columns += [_coloured(padded, TEXT), _coloured(intervals, MUTED)]
        else:
            columns.append(_coloured(padded, colour_of[label]))
    return list(map(_DIGIT_SPACE.join, zip(*columns, strict=True)))


def _coloured(texts: Sequence[str], colour: str) -> list[str]:
    return [f'<span style="color:{colour}">{text}</span>' for text in texts]


def _dividers(series: Mapping[str, pd.DataFrame], names: list[str]) -> list[dict[str, Any]]:
    """Rule a line between groups of rows, and between the overall row and the rest."""
    rows = next(iter(series.values()))
    columns = dict(zip(rows["name"], rows["column"], strict=True)) if "column" in rows else {}
    groups = [(columns.get(name), name in marks.OVERALL) for name in names]
    across = {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "line": {"color": BORDER, "width": 1},
    }
    starts = (row for row in range(1, len(names)) if groups[row] != groups[row - 1])
    return [across | {"y0": row - 0.5, "y1": row - 0.5} for row in starts]


def _reach(series: Mapping[str, pd.DataFrame], reference: tuple[float, str] | None) -> list[float]:
    ends = [rows[["value", "low", "high"]].to_numpy(np.float64).ravel() for rows in series.values()]
    known = np.concatenate([*ends, reference[:1] if reference else []])
    least, most = float(np.nanmin(known)), float(np.nanmax(known))
    margin = 0.05 * (most - least) or 0.01
    return [least - margin, most + margin]
