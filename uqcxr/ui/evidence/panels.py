"""Drawing the catalogue's charts, and following a click on one to its films."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import streamlit as st
from plotly.io.json import to_json_plotly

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
    figure = chart.figure.to_dict()
    leads = any("customdata" in trace for trace in figure["data"])
    with st.container(border=True, key=f"panel-figure-{panel.key}", gap="xxsmall", height=500):
        st.html(markup.heading(panel.title, chart.reading))
        query = _plot(panel, view, chart, figure)
        _footer(panel, view, chart, "Click for the films." if leads else "")
    if query is not None:
        address.show_films(query)


def _plot(panel: Panel, view: View, chart: Chart, figure: dict[str, Any]) -> str | None:
    """Draw a figure, and return the query for the films that were just chosen on it."""
    config = CONFIG | ({} if chart.places is None else {"modeBarButtons": _LASSO_BUTTONS})
    # Streamlit's own chart takes over a second to start, since it loads all of Plotly.
    chosen = component("evidence/chart.js")(
        key=f"plot-{panel.key}",
        data={"figure": to_json_plotly(figure | {"config": config}), "reading": chart.reading},
        on_chosen_change=lambda: None,
    )["chosen"]
    if not chosen or chart.places is None:
        return str(chosen["target"]) if chosen else None
    filters = view.filters.parameters()
    if "target" in chosen:
        return link(**filters, film=film_token(view.source, chosen["target"]))
    rows = inside_lasso(chart.places, chosen["x"], chosen["y"])
    return link(**filters | {"picked": pack_rows(view.source, rows)}) if rows else None


def _footer(panel: Panel, view: View, chart: Chart, more: str) -> None:
    with st.container(
        horizontal=True, vertical_alignment="center", wrap=False, key=f"foot-{panel.key}"
    ):
        st.html(markup.footnote(f"{chart.sample}.", chart.note, more))
        download_button(
            "Table",
            partial(spreadsheet, chart.table),
            table_name(view, panel.key),
            key=f"table-{panel.key}",
            type="tertiary",
        )
