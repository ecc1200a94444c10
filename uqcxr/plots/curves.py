"""ROC and precision-recall curves, and what one threshold means in films."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from uqcxr.evidence import operating, scores
from uqcxr.evidence.filters import link
from uqcxr.evidence.metric_tables import ALL, pick, stack, written
from uqcxr.findings import display_name
from uqcxr.plots import marks
from uqcxr.plots.chart import Chart, View
from uqcxr.plots.style import BAD, LAYOUT, MARKERS, SECOND, SIDE_LEGEND
from uqcxr.plots.wording import ranked, spanning, spoken
from uqcxr.presentation.palette import ACCENT, MANY_SERIES, SERIES

_SHARES = {"tickformat": ".0%", "range": [-0.01, 1.01]}
_DOTS_ACROSS = 40


class _Outcome(NamedTuple):
    title: str
    marker: str
    label: str
    reached: bool


_OUTCOMES = {
    "found": _Outcome("Found", "found", "present", True),
    "missed": _Outcome("Missed", "missed", "present", False),
    "false_alarms": _Outcome("False alarms", "false_alarm", "absent", True),
    "cleared": _Outcome("Cleared", "absent", "absent", False),
}


def roc(view: View) -> Chart:
    areas = scores.by_finding(view.source, "auroc")
    table, traces = _curves(view, areas, lambda rows: 1 - rows["specificity"], "sensitivity")
    span = spanning(ranked(areas, "auroc"), ".2f")
    reading = f"Mean AUROC is {written(pick(areas, 'auroc'))}{span}."
    if view.finding:
        near = table.iloc[(table["specificity"] - 0.9).abs().argmin()]
        reading = (
            f"For {spoken(view.finding)} AUROC is {written(pick(areas, 'auroc', view.finding))}: "
            f"at {1 - near['specificity']:.0%} false alarms it finds {near['sensitivity']:.0%}."
        )
    figure = _on_shares(
        [marks.guide([0, 1], [0, 1]), *traces],
        "False alarms (1 - specificity)",
        "Found (sensitivity)",
    )
    return Chart(
        reading=reading,
        sample=_sample(view),
        table=stack(table, areas),
        figure=figure,
        note=_note(view),
    )


def precision_recall(view: View) -> Chart:
    areas, name = scores.by_finding(view.source, "auprc"), view.finding or ALL
    table, traces = _curves(view, areas, lambda rows: rows["sensitivity"], "precision")
    # Guessing scores the prevalence, of the same findings that the mean area is over.
    guessing = scores.macro_of(
        view.source, "prevalence", [view.finding] if view.finding else view.source.estimable
    )
    area, share = pick(areas, "auprc", name), guessing["value"].iloc[0]
    if view.finding:
        traces.insert(0, marks.guide([0, 1], [share, share]))
    subject = f"For {spoken(view.finding)}" if view.finding else "On average"
    return Chart(
        reading=f"{subject} AUPRC is {written(area)}, where guessing scores {share:.3f}.",
        sample=_sample(view),
        table=stack(table, areas, guessing.assign(name=name)),
        figure=_on_shares(traces, "Found (recall)", "Of those flagged, right (precision)"),
        note=_note(view),
    )


def threshold_of(view: View) -> float:
    """Return the chosen threshold, or the one with the best F1 to two digits."""
    best = view.source.thresholds[view.source.findings.index(view.one_finding)]
    return (
        float(f"{np.nan_to_num(best, nan=0.5):.2g}") if view.threshold is None else view.threshold
    )


def trade_off(view: View) -> Chart:
    finding, threshold = view.one_finding, threshold_of(view)
    table = operating.per_thousand(view.source, finding)
    here = _in_whole_films(_at_threshold(view).iloc[0])
    traces, thresholds = [], table["threshold"]
    for outcome, colour in {"missed": BAD, "false_alarms": SECOND}.items():
        title = _OUTCOMES[outcome].title
        texts = (
            f"From {t:.1%}\n{title}: {n:.0f}"
            for t, n in zip(thresholds, table[outcome], strict=True)
        )
        x, low, high = (
            marks.root(each)
            for each in (thresholds, table[f"{outcome}_low"], table[f"{outcome}_high"])
        )
        dot = marks.root([threshold]), marks.root([here[outcome]])
        traces += [
            marks.band(x, low, high, colour),
            marks.line(x, marks.root(table[outcome]), colour, title, **marks.hover(texts)),
            marks.line(*dot, colour, mode="markers", marker={"size": 12, "color": colour}),
        ]
    ticks = [0, 10, 50, 100, 200, 400, 700, 1000]
    return Chart(
        reading=(
            f"Calling {spoken(finding)} from {100 * threshold:.3g}% up gives "
            f"{_count(here, 'missed')} misses and {_count(here, 'false_alarms')} false alarms in "
            "1,000 films."
        ),
        sample=view.source.sample,
        table=stack(_at_threshold(view), table),
        figure=marks.figure(
            [marks.guide(marks.root([threshold] * 2), marks.root([0, 1000])), *traces],
            xaxis=marks.root_axis("Threshold", 1),
            yaxis=marks.axis("In 1,000 films", tickvals=marks.root(ticks), ticktext=ticks),
        ),
        note="Bands are 95% intervals. Both axes stretch small values.",
    )


def thousand_films(view: View) -> Chart:
    finding, threshold, table = view.one_finding, threshold_of(view), _at_threshold(view)
    here = _in_whole_films(table.iloc[0])
    sides = {True: {"p_min": threshold}, False: {"p_max": np.nextafter(threshold, 0)}}
    traces, start = [], 0
    for key, outcome in _OUTCOMES.items():
        rows, columns = np.divmod(start + np.arange(here[key]), _DOTS_ACROSS)
        start += len(rows)
        symbol, colour, size = MARKERS[outcome.marker]
        name = f"{outcome.title} {_count(here, key)}"
        films = link(finding=finding, label=outcome.label, **sides[outcome.reached])
        # Plotly leaves a trace with no points out of the legend.
        x, y = (columns, rows) if len(rows) else np.full((2, 1), np.nan)
        traces.append(
            marks.line(x, y, colour, name, mode="markers", hovertext=name, hoverinfo="text")
            | {"marker": {"symbol": symbol, "color": colour, "size": size + 3}}
            | {"customdata": [films] * len(x)}
        )
    return Chart(
        reading=(
            f"Of 1,000 films, {here['found'] + here['missed']:.0f} have {spoken(finding)}; "
            f"{here['found'] + here['false_alarms']:.0f} reach the threshold, and "
            f"{here['found']:.0f} of those have it."
        ),
        sample=view.source.sample,
        table=table,
        figure=marks.figure(
            traces,
            xaxis=marks.axis(visible=False, range=[-0.7, _DOTS_ACROSS - 0.3]),
            yaxis=marks.axis(visible=False, range=[1000 / _DOTS_ACROSS - 0.3, -0.9]),
            legend=LAYOUT["legend"] | {"entrywidth": 0.45, "entrywidthmode": "fraction"},
        ),
        note="In brackets are 95% intervals.",
    )


def _in_whole_films(row: pd.Series) -> pd.Series:
    """Round the four outcomes so that they still add up to 1,000."""
    outcomes = list(_OUTCOMES)
    exact = row[outcomes].to_numpy(np.float64)
    whole = np.floor(exact + 1e-9)
    whole[np.argsort(whole - exact)[: 1000 - int(whole.sum())]] += 1
    rounded = row.copy()
    rounded[outcomes] = whole
    return rounded


def _curves(
    view: View, areas: pd.DataFrame, across: Callable[[pd.DataFrame], pd.Series], up: str
) -> tuple[pd.DataFrame, list[marks.Trace]]:
    """Return one finding's curve in its band, or every finding's, named with its area."""
    if view.finding:
        table = operating.curve(view.source, view.finding)
        band = marks.band(across(table), table[f"{up}_low"], table[f"{up}_high"], ACCENT)
        links = [link(finding=view.finding, p_min=each) for each in table["threshold"]]
        curve = marks.line(across(table), table[up], ACCENT, customdata=links, **_details(table))
        return table, [band, curve | {"mode": "lines+markers", "marker": {"size": 3}}]
    table, traces = operating.all_curves(view.source), []
    for _, area in ranked(areas, areas["metric"].iloc[0])[:-1].iterrows():
        finding = area["name"]
        rows, name = (
            table[table["finding"] == finding],
            f"{display_name(finding)} {area['value']:.2f}",
        )
        details = _details(rows, f"{display_name(finding)}: {written(area)}\n")
        # So many colours cannot all be told apart, so the later ones are dashed too.
        index = view.source.findings.index(finding)
        dash = "solid" if index < len(SERIES) else "dot" if index < len(MANY_SERIES) else "dash"
        line = {"color": MANY_SERIES[index % len(MANY_SERIES)], "width": 1.6, "dash": dash}
        traces.append(marks.line(across(rows), rows[up], ACCENT, name, line=line, **details))
    return table, traces


def _details(rows: pd.DataFrame, heading: str = "") -> marks.Trace:
    rates = rows[["threshold", "sensitivity", "specificity", "precision"]].to_numpy().tolist()
    form = "From {:.1%}: finds {:.0%}, clears {:.0%}, precision {:.0%}"
    return marks.hover(heading + form.format(*each) for each in rates)


def _on_shares(traces: list[marks.Trace], across: str, up: str) -> go.Figure:
    axes = {"xaxis": marks.axis(across, **_SHARES), "yaxis": marks.axis(up, **_SHARES)}
    return marks.figure(traces, legend=SIDE_LEGEND, **axes)


def _sample(view: View) -> str:
    if not view.finding:
        return view.source.sample
    positives = int((view.source.films[view.finding] == 1).sum())
    return f"{view.source.sample}; {positives:,} have it"


def _note(view: View) -> str:
    if view.finding:
        return "The band is the 95% interval of the height at each threshold."
    return "Point at a curve for its area's 95% interval, or choose one finding for its band."


def _at_threshold(view: View) -> pd.DataFrame:
    return operating.per_thousand(view.source, view.one_finding, threshold_of(view))


def _count(row: pd.Series, outcome: str) -> str:
    return f"{row[outcome]:.0f} ({row[f'{outcome}_low']:.0f} to {row[f'{outcome}_high']:.0f})"
