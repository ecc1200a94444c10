"""Drawing the catalogue's charts, and following a click on one to its films."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import plotly.graph_objects as go
import streamlit as st

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.filters import film_token, link, pack_rows
from uqcxr.plots import markup
from uqcxr.plots.chart import WHOLE, Chart, Panel, View, inside_lasso, spreadsheet, table_name
from uqcxr.plots.style import CONFIG
from uqcxr.ui.components import component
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
            _footer(panel, view, chart, "")
        return
    leads = any("customdata" in trace for trace in chart.figure.to_dict()["data"])
    with st.container(border=True, key=f"panel-figure-{panel.key}", gap="xxsmall", height=500):
        st.html(markup.heading(panel.title, chart.reading))
        query = _plot(panel, view, chart, chart.figure, selectable=leads)
        _footer(panel, view, chart, "Click for the films." if leads else "")
    if query is not None:
        # A chart that is drawn again under its old key would come back with its selection.
        st.session_state["evidence-clicks"] = st.session_state.get("evidence-clicks", 0) + 1
        address.show_films(query)


def _plot(
    panel: Panel, view: View, chart: Chart, figure: go.Figure, *, selectable: bool
) -> str | None:
    """Draw a figure, and return the query for the films that were just chosen on it."""
    key = f"chart-{panel.key}-{st.session_state.get('evidence-clicks', 0)}"
    options: dict[str, Any] = {"height": "stretch", "theme": None, "key": key, "alt": chart.reading}
    if not selectable:
        st.plotly_chart(figure, config=CONFIG, **options)
        return None
    lasso = chart.places is not None
    state = st.plotly_chart(
        figure,
        config=CONFIG | ({"modeBarButtons": _LASSO_BUTTONS} if lasso else {}),
        on_select="rerun",
        selection_mode=("points", "lasso") if lasso else "points",
        **options,
    )
    selection, filters = state["selection"], view.filters.parameters()
    targets = [point["customdata"] for point in selection["points"] if "customdata" in point]
    if chart.places is None:
        return next(iter(targets), None)
    clicks = component("evidence/map-clicks.js")
    clicked = clicks(key="map-clicks", data={"chart": key}, on_row_change=lambda: None)["row"]
    for outline in selection["lasso"]:
        if rows := inside_lasso(chart.places, outline["x"], outline["y"]):
            return link(**filters | {"picked": pack_rows(view.source, rows)})
    if clicked in chart.places.index:
        return link(**filters, film=film_token(view.source, clicked))
    return None


def _footer(panel: Panel, view: View, chart: Chart, more: str) -> None:
    with st.container(
        horizontal=True, vertical_alignment="center", wrap=False, key=f"foot-{panel.key}"
    ):
        st.html(markup.footnote(chart, more))
        download_button(
            "Table",
            partial(spreadsheet, chart.table),
            table_name(view, panel.key),
            key=f"table-{panel.key}",
            type="tertiary",
        )
