"""Every chart of one source in one HTML file that needs no network and names no film."""

import base64
from html import escape
from pathlib import Path

import plotly.io
from plotly.offline import get_plotlyjs

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.source import Source
from uqcxr.paths import ASSETS, replacing
from uqcxr.plots import markup
from uqcxr.plots.catalogue import PAGES
from uqcxr.plots.chart import Panel, View, spreadsheet, table_name
from uqcxr.plots.style import CONFIG
from uqcxr.presentation import palette
from uqcxr.results import NOT_A_DEVICE

_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)
_COLOURS = ("background", "surface", "raised", "border", "text", "muted", "accent")


def write_report(source: Source, path: Path) -> None:
    view = View(source)
    sections = "".join(
        f'<h2 id="{page}">{page}</h2><div class="panels">'
        f"{''.join(_panel(panel, view) for tab in tabs for panel in tab.panels)}</div>"
        for page, tabs in PAGES.items()
    )
    colours = "".join(f"--{name}: {getattr(palette, name.upper())};" for name in _COLOURS)
    styles = markup.styles() + (ASSETS / "evidence" / "report.css").read_text(encoding="utf-8")
    # The notes are left out, since they can name films; the command has printed them.
    cautions = markup.cautions(source.warnings)
    document = (
        f'<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width">'
        f"<title>{escape(source.title)} · uqcxr</title>"
        f"<style>:root {{{colours} font-family: {palette.FONT};}} {styles}</style>"
        f"<script>{get_plotlyjs()}</script>"
        f"<h1>{escape(source.title)}</h1>"
        f'<p class="footnote">{source.sample}. Intervals are from {source.resamples.samples:,} '
        f"resamples of patients. {NOT_A_DEVICE}</p>{cautions}"
        f"<nav>{''.join(f'<a href=#{page}>{page}</a>' for page in PAGES)}</nav>{sections}</html>"
    )
    with replacing(path) as temporary:
        temporary.write_text(document, encoding="utf-8")


def _panel(panel: Panel, view: View) -> str:
    opening = f'<section style="grid-column: span {panel.span}">'
    try:
        chart = panel.draw(view)
    except MissingEvidenceError as error:
        return f"{opening}{markup.missing(panel.title, str(error))}</section>"
    if chart.figure is not None:
        body = plotly.io.to_html(
            chart.figure,
            CONFIG,
            include_plotlyjs=False,
            full_html=False,
            default_height="440px",
            validate=False,
        )
    else:
        body = markup.tiles(chart) if chart.cells is None else markup.table(chart.cells)
    table = base64.b64encode(spreadsheet(chart.table)).decode()
    download = (
        f'<a download="{table_name(view, panel.key)}" href="data:text/csv;base64,{table}">Table</a>'
    )
    heading, footnote = (
        markup.heading(panel.title, chart.reading),
        markup.footnote(f"{chart.sample}.", chart.note),
    )
    return f"{opening}{heading}{body}<footer>{footnote}{download}</footer></section>"
