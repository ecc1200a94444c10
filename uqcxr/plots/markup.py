"""A chart's words, tiles and cells as HTML, for the pages and the report. All text is escaped."""

import re
from collections.abc import Iterable
from html import escape

import pandas as pd

from uqcxr.paths import ASSETS
from uqcxr.plots.chart import Chart


def styles() -> str:
    return (ASSETS / "evidence" / "charts.css").read_text(encoding="utf-8")


def heading(title: str, reading: str) -> str:
    return f'<h3 class="chart-title">{escape(title)}</h3><p class="reading">{escape(reading)}</p>'


def missing(title: str, reason: str) -> str:
    words = _with_code(escape(reason))
    return f'<h3 class="chart-title">{escape(title)}</h3><p class="missing">{words}</p>'


def cautions(sentences: Iterable[str]) -> str:
    words = escape(" ".join(dict.fromkeys(sentences)))
    return f'<p class="caution" role="note">{words}</p>' if words else ""


def footnote(*sentences: str) -> str:
    words = escape(" ".join(filter(None, sentences)))
    return f'<p class="footnote">{_with_code(words)}</p>'


def _with_code(markup: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", markup)


def tiles(chart: Chart) -> str:
    each = (
        f"<div><b>{escape(tile.value)}</b> <small>{escape(tile.interval)}</small>"
        f"<p>{escape(tile.words)}</p></div>"
        for tile in chart.tiles
    )
    return f'<div class="tiles">{"".join(each)}</div>'


def table(cells: pd.DataFrame) -> str:
    """Set each value over its interval, which `written` puts in brackets."""

    def cell(text: str) -> str:
        value, _, interval = text.partition(" (")
        return f"<td>{escape(value)}<small>{escape(interval.removesuffix(')'))}</small></td>"

    head = "".join(f"<th>{escape(str(title))}</th>" for title in ("", *cells.columns))
    rows = (
        f"<tr><th>{escape(name)}</th>{''.join(map(cell, row))}</tr>"
        for name, *row in cells.itertuples()
    )
    return f'<div class="cells"><table><thead><tr>{head}</tr></thead>{"".join(rows)}</table></div>'
