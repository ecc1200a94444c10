"""The summary page: counts, waits, the audit, agreement by finding, and the flag rate over time."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from uqcxr.findings import display_name
from uqcxr.plots import markup
from uqcxr.plots.style import AXIS, CONFIG, LAYOUT
from uqcxr.presentation import palette
from uqcxr.presentation.answer import TIER_WORDS
from uqcxr.review import summary
from uqcxr.review.listing import CaseFilter, count_cases
from uqcxr.review.store import Store, open_store
from uqcxr.ui.reading.identities import is_on

_COLUMNS = {
    "confirmed": "Suspected, present",
    "false_alarms": "Suspected, absent",
    "undecided_present": "Not excluded, present",
    "undecided_absent": "Not excluded, absent",
    "missed": "Unlikely, present",
    "cleared": "Unlikely, absent",
}
_STYLE = """
.stApp { --page-padding: 4px 16px 8px; --page-gap: 8px; }
[data-testid="stColumn"] { background: var(--surface); }
.cells { margin-top: 6px; overflow-x: auto; }
.cells thead th { white-space: normal; }
.cells small { display: inline-block; width: 74px; font-size: 11px; }
.cells small:empty { display: none; }
@media (max-width: 1200px) { .st-key-lower [data-testid="stColumn"] { min-width: 100%; } }
.cells tbody :is(th, td) { height: clamp(24px, 3vh, 34px); }
"""
_DATES = {"Day of arrival": False, "Day of study": True}


def show_summary() -> None:
    store = open_store()
    blind = is_on("readFirst")
    counts = count_cases(store, CaseFilter(blind=blind))
    if not counts["all"]:
        st.info("The worklist is empty. This page will compare your readers with the model.")
        st.page_link("pages/worklist.py", label="Add films to the worklist")
        return
    st.html(f"<style>{markup.styles()}{_STYLE}</style>")
    figures = {"Cases": counts["all"], "To read": counts["waiting"], "Signed": counts["signed"]}
    read = _read_figures(store, store.version())
    with st.container(horizontal=True, gap="medium"):
        for label, count in figures.items():
            st.metric(label, f"{count:,}", width="content")
        if counts["open"]:
            st.metric("Critical, nobody told yet", f"{counts['open']:,}", width="content")
        if read.read_first:
            changed = f"{read.changed:,} of {read.read_first:,}"
            st.metric("First reads changed after the model", changed, width="content")
            st.metric("Changed to agree with it", f"{read.towards_model:,}", width="content")
    left, right = st.columns(2, border=True)
    with left:
        _show_waits(read.waits)
    with right:
        _show_audit(read.audit)
    left, right = st.container(key="lower").columns([3, 2], border=True)
    with left:
        _show_agreement(read.agreement, read.caveat)
    with right:
        if blind:
            why = "Hidden under Read first, since it tells how many unread films are flagged."
            st.html(markup.missing("Flag rate over time", why))
        else:
            _show_drift(store)


@st.cache_data(max_entries=1, show_spinner="Reading the verdicts…")
def _read_figures(_store: Store, version: tuple[object, ...]) -> summary.ReadFigures:
    return summary.read_figures(_store)


def _show_waits(waits: pd.DataFrame) -> None:
    title = "From arrival to signature"
    if waits.empty:
        st.html(markup.missing(title, "No case is signed yet."))
        return
    cells = {
        "Signed": waits.signed.map("{:,}".format),
        "Half within": waits["median"].map(_duration),
        "Nine in ten within": waits.slowest_tenth.map(_duration),
    }
    reading = "The wait for a case's first signature. Cases still to read are not counted."
    st.html(markup.heading(title, reading) + _by_tier(cells, waits.tier))


def _show_audit(audit: pd.DataFrame) -> None:
    title = "What the audit found"
    if audit.empty:
        st.html(markup.missing(title, "No audit film is signed yet."))
        return
    cells: dict[str, Iterable[str]] = {
        "Signed": audit.signed.map("{:,}".format),
        "With a finding": audit.found.map("{:,}".format),
        "Share, 95% interval": _shares(audit.share, audit),
    }
    found = sum(audit.findings, Counter[str]()).most_common()
    named = ", ".join(f"{display_name(name, in_sentence=True)} {count:,}" for name, count in found)
    reading = f"Unflagged films, drawn at random. Readers found: {named or 'nothing'}."
    st.html(markup.heading(title, reading) + _by_tier(cells, audit.tier))


def _by_tier(cells: Mapping[str, Iterable[str]], tiers: "pd.Series[Any]") -> str:
    names = [TIER_WORDS.get(tier, "No tier") for tier in tiers]
    return markup.table(pd.DataFrame({title: list(it) for title, it in cells.items()}, index=names))


def _shares(shares: "pd.Series[float]", table: pd.DataFrame) -> list[str]:
    return [
        "none yet" if pd.isna(share) else f"{share:.0%} ({low:.0%} to {high:.0%})"
        for share, low, high in zip(shares, table.low, table.high, strict=True)
    ]


def _duration(minutes: float) -> str:
    if minutes < 120:
        return f"{minutes:.0f} min" if minutes >= 1 else "1 min"
    return f"{minutes / 60:.1f} hours" if minutes < 48 * 60 else f"{minutes / 1440:.1f} days"


def _show_agreement(table: pd.DataFrame, caveat: str | None) -> None:
    title = "Agreement with the model"
    agreed = (table.confirmed + table.cleared).sum()
    firm = agreed + (table.false_alarms + table.missed).sum()
    if not table.marked.any():
        st.html(markup.missing(title, "No analysed case is signed yet."))
        return
    reading = (
        f"Readers agreed with {agreed:,} of {firm:,} firm calls. Findings that they marked "
        f"present and the model had called unlikely: {table.missed.sum():,}."
    )
    cells = table[list(_COLUMNS)].map("{:,}".format).rename(columns=_COLUMNS)
    cells["Agreement, 95% interval"] = _shares(table.agreement, table)
    cells.index = pd.Index(table.finding.map(display_name))
    st.html(markup.heading(title, reading) + markup.table(cells))
    st.caption(
        "Columns are the model's call and the readers' mark. Agreement counts suspected and "
        f"unlikely only, on the films that were read. {caveat or ''}"
    )


def _show_drift(store: Store) -> None:
    heading = st.empty()
    by = st.segmented_control(
        "Group by", list(_DATES), default="Day of arrival", label_visibility="collapsed"
    )
    rates = summary.flag_rates(store, by_study_date=_DATES.get(by or "", False))
    table, title = rates.table, "Flag rate over time"
    if table.empty:
        heading.html(markup.missing(title, "No analysed film has such a date."))
        return
    films, drifted = table.films.sum(), int(table.drifted.sum())
    reading = (
        f"{table.flagged.sum() / films:.0%} of {films:,} analysed films were flagged, against "
        f"{(table.expected * table.films).sum() / films:.0%} expected. {drifted} of {len(table)} "
        f"{rates.period}{'s' * (len(table) > 1)} lay outside what chance explains."
    )
    heading.html(markup.heading(title, reading))
    figure = _drift_chart(rates)
    st.plotly_chart(figure, config=CONFIG, theme=None, height=380, alt=reading)
    st.caption(
        "The expected rate is that of the validation films. A lasting gap means that these "
        "patients or machines differ from them: recalibrate on your own verdicts."
    )


def _drift_chart(rates: summary.FlagRates) -> go.Figure:
    table = rates.table
    formats = {"day": "%Y-%m-%d", "week": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}
    start = table.start.dt.strftime(formats[rates.period])
    chance = go.Bar(
        name=f"What chance explains ({summary.CHANCE_LEVEL:.0%})",
        x=start,
        y=table.high - table.low,
        base=table.low,
        marker_color=palette.translucent(palette.MUTED, 0.2),
        hoverinfo="skip",
    )
    dash = {"symbol": "line-ew", "size": 16, "line": {"color": palette.MUTED, "width": 2}}
    expected = go.Scatter(name="Expected", x=start, y=table.expected, mode="markers", marker=dash)
    expected.hovertemplate = "%{y:.1%} expected<extra></extra>"
    figure = go.Figure([chance, expected], LAYOUT)
    for name, colour, symbol, chosen in (
        ("Flagged", palette.ACCENT, "circle", ~table.drifted),
        ("Flagged, beyond chance", palette.ALERT, "diamond", table.drifted),
    ):
        figure.add_scatter(
            name=name,
            x=start[chosen],
            y=table.rate[chosen],
            customdata=table.films[chosen],
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 9},
            cliponaxis=False,
            hovertemplate="%{x}: %{y:.1%} of %{customdata:,} films<extra></extra>",
        )
    # A few periods keep their width, and do not spread over the whole chart.
    margin = max(10 - len(table), 0) / 2 + 0.5
    figure.update_xaxes(
        AXIS, type="category", showgrid=False, nticks=7, range=[-margin, len(table) - 1 + margin]
    )
    figure.update_yaxes(AXIS, tickformat=".0%", rangemode="tozero", title="Films flagged")
    return figure
