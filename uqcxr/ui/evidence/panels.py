"""Drawing the catalogue's charts, and following a click on one to its films."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.filters import link, pack_rows
from uqcxr.plots import markup
from uqcxr.plots.chart import WHOLE, Chart, Panel, View, spreadsheet
from uqcxr.plots.style import CONFIG
from uqcxr.ui.downloads import download_button
from uqcxr.ui.evidence import address

_LASSO_BUTTONS = [["lasso2d", "zoom2d", "resetScale2d", "toImage"]]


def show_panels(panels: Sequence[Panel], view: View) -> None:
    for row in _rows(panels):
        columns = st.columns([panel.span for panel in row], gap="xsmall")
        for column, panel in zip(columns, row, strict=True):
            with column:
                _show_panel(panel, view)


def _rows(panels: Sequence[Panel]) -> Iterator[list[Panel]]:
    row: list[Panel] = []
    for panel in panels:
        row.append(panel)
        if sum(each.span for each in row) >= WHOLE or panel is panels[-1]:
            yield row
            row = []


def _show_panel(panel: Panel, view: View) -> None:
    try:
        chart = panel.draw(view)
    except MissingEvidenceError as error:
        with st.container(border=True, key=f"panel-{panel.key}"):
            st.html(markup.missing(panel.title, str(error)))
        return
    if chart.figure is None:
        with st.container(border=True, key=f"panel-{panel.key}", gap="xxsmall"):
            st.html(markup.heading(panel.title, chart.reading))
            st.html(markup.tiles(chart) if chart.cells is None else markup.table(chart.cells))
            _footer(panel, chart, "")
        return
    leads = any("customdata" in trace for trace in chart.figure.to_dict()["data"])
    with st.container(border=True, key=f"panel-figure-{panel.key}", gap="xxsmall", height=500):
        st.html(markup.heading(panel.title, chart.reading))
        points = _plot(panel, chart, chart.figure, selectable=leads)
        _footer(panel, chart, "Click for the films." if leads else "")
    if targets := [point["customdata"] for point in points if "customdata" in point]:
        # A chart that is drawn again under its old key would come back with its selection.
        st.session_state["evidence-clicks"] = st.session_state.get("evidence-clicks", 0) + 1
        address.show_films(_query(view, targets))


def _plot(
    panel: Panel, chart: Chart, figure: go.Figure, *, selectable: bool
) -> list[dict[str, Any]]:
    key = f"chart-{panel.key}-{st.session_state.get('evidence-clicks', 0)}"
    options: dict[str, Any] = {"height": "stretch", "theme": None, "key": key, "alt": chart.reading}
    if not selectable:
        st.plotly_chart(figure, config=CONFIG, **options)
        return []
    lasso = figure.layout.dragmode == "lasso"
    state = st.plotly_chart(
        figure,
        config=CONFIG | ({"modeBarButtons": _LASSO_BUTTONS} if lasso else {}),
        on_select="rerun",
        selection_mode=("points", "lasso") if lasso else "points",
        **options,
    )
    return list(state["selection"]["points"])


def _query(view: View, targets: list[str | int]) -> str:
    if isinstance(targets[0], str):
        return targets[0]
    filters = view.filters.model_dump(exclude_defaults=True)
    return link(**filters | {"picked": pack_rows(view.source, targets)})


def _footer(panel: Panel, chart: Chart, more: str) -> None:
    with st.container(
        horizontal=True, vertical_alignment="center", wrap=False, key=f"foot-{panel.key}"
    ):
        st.html(markup.footnote(chart, more))
        download_button(
            "Table",
            partial(spreadsheet, chart.table),
            f"{panel.key}.csv",
            key=f"table-{panel.key}",
            type="tertiary",
        )
