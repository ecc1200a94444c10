"""The one look of every chart, in the product's colours."""

from typing import Any

from uqcxr.presentation.palette import (
    ACCENT,
    BORDER,
    FONT,
    MUTED,
    RAISED,
    SERIES,
    TEXT,
    translucent,
)

SECOND = SERIES[1]
BAD = "#f87ba8"
"""Misses. It is far enough from the false alarms' orange for colour-blind readers."""
_CLEAR = "rgba(0,0,0,0)"

AXIS: dict[str, Any] = {
    "gridcolor": RAISED,
    "linecolor": BORDER,
    "zeroline": False,
    "automargin": True,
    "fixedrange": True,
    "ticklabelstandoff": 4,
}
LAYOUT: dict[str, Any] = {
    "template": {},
    "paper_bgcolor": _CLEAR,
    "plot_bgcolor": _CLEAR,
    "font": {"family": FONT, "size": 12.5, "color": MUTED},
    "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
    "hovermode": "closest",
    "hoverlabel": {
        "bgcolor": RAISED,
        "bordercolor": BORDER,
        "font": {"color": TEXT},
        "align": "left",
    },
    "legend": {
        "orientation": "h",
        "x": 0,
        "y": 1,
        "yanchor": "bottom",
        "traceorder": "normal",
        "font": {"color": TEXT},
    },
    "modebar": {"bgcolor": _CLEAR, "color": MUTED, "activecolor": TEXT},
}
MARKERS = {
    "absent": ("circle", translucent(MUTED, 0.35), 5),
    "present": ("circle-open", translucent(ACCENT, 0.8), 5),
    "found": ("circle", ACCENT, 6),
    "false_alarm": ("diamond", translucent(SECOND, 0.9), 7),
    "missed": ("x", BAD, 7),
}
"""A film's symbol, colour and size, by what came of its label and call."""
SIDE_LEGEND = {"font": {"size": 12, "color": TEXT}, "y": 0.5, "tracegroupgap": 0}
# Only these buttons: Plotly's own set has one that uploads the chart.
CONFIG: dict[str, Any] = {"displaylogo": False, "modeBarButtons": [["toImage"]], "responsive": True}
