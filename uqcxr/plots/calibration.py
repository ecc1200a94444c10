"""Whether a stated probability, and a promised error rate, come true."""

from collections.abc import Mapping
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import decisions, operating, scores
from uqcxr.evidence.filters import link
from uqcxr.evidence.metric_tables import ALL, METRICS, pick, rows_of, stack, written
from uqcxr.findings import display_name
from uqcxr.plots import marks
from uqcxr.plots.chart import Chart, View
from uqcxr.plots.forest import forest
from uqcxr.plots.style import BAD, SECOND
from uqcxr.plots.wording import estimated, extremes, listing, spoken
from uqcxr.presentation.palette import ACCENT, MUTED, TEXT, translucent
from uqcxr.uncertainty.calibration import METHOD_TITLES

_LEAST_IN_A_BIN = 5
_GRID_COLUMNS = 7
_NOTE = (
    f"Bands are 95% intervals; bins with under {_LEAST_IN_A_BIN} films are in the table only. "
    "Both axes stretch small values."
)


def reliability(view: View) -> Chart:
    source, finding = view.source, view.finding
    table = operating.reliability(source, finding, view.bins)
    rows = drawable(table)
    errors = scores.by_finding(source, "ece")
    shown = rows[rows["of"] >= min(50, rows["of"].max())].iloc[-1]
    most = float(max(rows["said"].max(), rows["high"].max()))
    points = diagram(
        rows,
        ACCENT,
        mode="lines+markers+text",
        text=[f"{count:,}" for count in rows["of"]],
        textposition="bottom right",
        textfont={"color": MUTED, "size": 11},
        customdata=_bin_links(rows, finding),
    )
    return Chart(
        reading=(
            f"Where it says about {shown['said']:.0%}, {spoken(finding or 'the finding')} "
            f"is there in {written(shown, '.0%')} of films; ECE is "
            f"{written(pick(errors, 'ece', finding or ALL))}."
        ),
        sample=source.sample,
        table=stack(table, errors[errors["name"] == (finding or ALL)]),
        figure=marks.figure([marks.guide([0, 1], [0, 1]), *points], **frame(1.1 * most)),
        note=f"By each point is its bin's count. {_NOTE}",
    )


def films_in_bins(view: View) -> Chart:
    table = operating.reliability(view.source, view.finding, view.bins)
    if table.empty:
        raise MissingEvidenceError("No film has both a label and a probability for this finding.")
    names = [_span(row) for row in table.to_dict("records")]
    counts = {"present": table["count"], "absent": table["of"] - table["count"]}
    traces = [
        marks.bars(
            range(len(table)),
            count,
            colour,
            label.capitalize(),
            customdata=_bin_links(table, view.finding, label=label),
            **marks.hover(f"{name}\n{label}: {n:,}" for name, n in zip(names, count, strict=True)),
        )
        for (label, count), colour in zip(
            counts.items(), (SECOND, translucent(ACCENT, 0.55)), strict=True
        )
    ]
    fine = operating.reliability(view.source, view.finding, "fine")
    low = fine["of"][fine["up_to"] <= 0.1].sum() / fine["of"].sum()
    unit = "films" if view.finding else "answers (one for each film and finding)"
    return Chart(
        reading=f"{low:.0%} of the {table['of'].sum():,} {unit} have a probability of 10% or less.",
        sample=view.source.sample,
        table=table.assign(absent=counts["absent"], share_up_to_a_tenth=low),
        figure=marks.figure(
            traces, barmode="stack", xaxis=marks.axis("Count"), yaxis=marks.name_axis(names)
        ),
        note="Plain counts, unweighted.",
    )


def reliability_grid(view: View) -> Chart:
    source = view.source
    source.need_estimable()
    errors = scores.by_finding(source, "ece")
    columns = min(_GRID_COLUMNS, len(source.estimable))
    lines = -(-len(source.estimable) // columns)
    traces, tables = [], []
    layout: dict[str, Any] = {"annotations": []}
    for index, finding in enumerate(source.estimable):
        table = operating.reliability(source, finding, view.bins)
        tables.append(table.assign(finding=finding))
        rows, number = table[table["of"] >= _LEAST_IN_A_BIN], str(index + 1) if index else ""
        on = {"xaxis": f"x{number}", "yaxis": f"y{number}"}
        sizes = marks.listed(1 + 3.3 * np.log10(rows["of"].clip(upper=2000)))
        dots = {"color": ACCENT, "size": sizes, "opacity": 1, "line": {"width": 0}}
        points = diagram(rows, ACCENT, marker=dots, customdata=_bin_links(rows, finding))
        traces += [trace | on for trace in (marks.guide([0, 1], [0, 1]), *points)]
        most = float(np.nanmax([0.02, rows["said"].max(), rows["value"].max()])) * 1.3
        ticks = [0, 0.01, 0.05, 0.2, 0.5, 1] if most < 0.3 else [0, 0.05, 0.2, 0.5, 1]
        scale = marks.root_axis("", most, ticks) | {"tickfont": {"size": 10}, "tickangle": 0}
        row, column = divmod(index, columns)
        across = [(column + 0.16) / columns, (column + 0.98) / columns]
        up = [1 - (row + 0.92) / lines, 1 - (row + 0.17) / lines]
        layout[f"xaxis{number}"] = scale | {"domain": across, "anchor": on["yaxis"]}
        layout[f"yaxis{number}"] = scale | {"domain": up, "anchor": on["xaxis"]}
        counts = (
            f"ECE {pick(errors, 'ece', finding)['value']:.3f} · {table['count'].sum():,} with it"
        )
        title = escape(display_name(finding))
        layout["annotations"].append(
            {
                "text": f"<span style='color:{TEXT}'>{title}</span><br>{counts}",
                "font": {"size": 12, "color": MUTED},
                "xref": "paper",
                "x": across[0],
                "xanchor": "left",
                "align": "left",
                "yref": "paper",
                "y": up[1],
                "yanchor": "bottom",
                "showarrow": False,
            }
        )
    worst, _ = extremes(rows_of(errors, "ece"))
    return Chart(
        reading=(
            f"Mean ECE is {written(pick(errors, 'ece'))}; it is largest for "
            f"{spoken(worst['name'])}, at {worst['value']:.3f}."
        ),
        sample=source.sample,
        table=stack(*tables, errors),
        figure=marks.figure(traces, **layout),
        note=f"Stated probability runs across, the true share up; larger dots hold more. {_NOTE}",
    )


def methods(view: View) -> Chart:
    keys = ("ece", "nll", "brier")
    table = scores.by_method(view.source, *keys)
    ours = METHOD_TITLES[view.source.need_scored().fitted.calibration.method]
    names = [name for name in table["name"].unique() if name != scores.BASELINE]
    traces: list[marks.Trace] = []
    layout = {"yaxis": marks.name_axis([f"{n} (in use)" if n == ours else n for n in names])}
    for index, metric in enumerate(keys):
        rows, number = rows_of(table, metric)[:-1], str(index + 1) if index else ""
        on = {"xaxis": f"x{number}"}
        texts = [written(row) for _, row in rows.iterrows()]
        colours = [ACCENT if name == ours else translucent(MUTED, 0.5) for name in rows["name"]]
        traces.append(
            marks.bars(range(len(rows)), rows["value"], ACCENT, "", showlegend=False, **on)
            | {"marker": {"color": colours}, "error_x": marks.whiskers(rows, TEXT)}
            | marks.hover(texts)
        )
        baseline = pick(table, metric, scores.BASELINE)["value"]
        values: marks.Trace = {"mode": "text", "text": [f"  {each:.4f}" for each in rows["value"]]}
        values |= {"textposition": "middle right"}
        ends = rows["high"].clip(lower=baseline)
        traces.append(
            marks.line(ends, range(len(rows)), TEXT, **values, **on, textfont={"color": TEXT})
        )
        if metric != "ece":
            name = scores.BASELINE if metric == "brier" else ""
            traces.append(marks.guide([baseline] * 2, [-0.6, len(names) - 0.4], name, **on))
        layout[f"xaxis{number}"] = marks.axis(
            f"{METRICS[metric].title} (lower is better)",
            domain=[index / 3 + 0.005, (index + 1) / 3 - 0.02],
            range=[0, 1.25 * ends.max()],
            nticks=5,
        )
    gain = pick(scores.pooled_calibration(view.source), "brier_gain")
    return Chart(
        reading=(
            f"Calibration takes ECE from {pick(table, 'ece', METHOD_TITLES['plain'])['value']:.3f} "
            f"for the paper's plain mean to {pick(table, 'ece', ours)['value']:.3f}, and its Brier "
            f"score gains {written(gain)} on always answering with the prevalence "
            f"({pick(table, 'brier', scores.BASELINE)['value']:.4f})."
        ),
        sample=view.source.sample,
        table=stack(table, gain.to_frame().T.infer_objects()),
        figure=marks.figure(traces, bargap=0.4, **layout),
        note="Whiskers are 95% intervals. The single member and MC dropout are not calibrated.",
    )


def brier_against_prevalence(view: View) -> Chart:
    source = view.source
    table = scores.brier_gains(source)
    pooled = scores.pooled_calibration(source)
    return Chart(
        reading=(
            f"The Brier score gains {written(pick(table, 'brier_gain'))} on always answering with "
            f"the prevalence; the calibration slope is {written(pick(pooled, 'slope'))} and "
            f"observed over expected {written(pick(pooled, 'observed_over_expected'))}."
        ),
        sample=source.sample,
        table=stack(table, pooled[:-1]),
        figure=forest(
            {"": estimated(table, "brier_gain")},
            "Gain in Brier score",
            "+.1%",
            reference=(0, scores.BASELINE),
            leads_to={"kind": "errors"},
        ),
        note="Whiskers are 95% intervals. Slope and ratio are 1 for perfect calibration.",
    )


def misses(view: View) -> Chart:
    return _promise(view, "missed", "miss_rate", "true findings are called unlikely", BAD)


def false_alarms(view: View) -> Chart:
    words = "absent findings are called suspected"
    return _promise(view, "false_alarms", "false_alarm_rate", words, SECOND)


def _promise(view: View, metric: str, setting: str, words: str, colour: str) -> Chart:
    source = view.source
    decisions.need_calls(source)
    table = decisions.call_rates(source)
    rows = estimated(table, metric)
    reading, reference = f"{written(pick(table, metric))} of {words}", None
    if source.scored:
        target = getattr(source.scored.fitted.settings, setting)
        reference = target, f"Target, {100 * target:g}%"
        table = table.assign(target=np.where(table["metric"] == metric, target, np.nan))
        over = [spoken(name) for name in rows["name"][rows["low"] > target] if name != ALL]
        verdict = f"clearly over it: {listing(over)}" if over else "no finding is clearly over it"
        reading += f", for a target of {100 * target:g}%; {verdict}"
    return Chart(
        reading=f"{reading}.",
        sample=source.sample,
        table=table,
        figure=forest(
            {"": rows},
            METRICS[metric].title,
            ".1%",
            reference=reference,
            colours=[colour],
            leads_to={"kind": metric},
        ),
    )


def drawable(table: pd.DataFrame) -> pd.DataFrame:
    rows = table[table["of"] >= _LEAST_IN_A_BIN]
    if rows.empty:
        raise MissingEvidenceError(f"No bin holds {_LEAST_IN_A_BIN} labelled films.")
    return rows


def diagram(rows: pd.DataFrame, colour: str, name: str = "", **more: Any) -> list[marks.Trace]:
    """Draw the bins of a reliability table, within their band."""
    texts = (
        f"{_span(row)}: says {row['said']:.1%}\nthere in {written(row, '.1%')}\n"
        f"{row['count']:,.0f} of {row['of']:,.0f}, before weights"
        for row in rows.to_dict("records")
    )
    stretched = pd.DataFrame({end: marks.root(rows[end]) for end in ("value", "low", "high")})
    band, points = marks.banded_line(marks.root(rows["said"]), stretched, colour, name)
    return [band, points | marks.hover(texts) | more]


def frame(most: float) -> dict[str, Any]:
    return {
        "xaxis": marks.root_axis("Stated probability", most),
        "yaxis": marks.root_axis("Share with the finding", most),
        "annotations": [
            marks.corner_note("Says too little", top=True),
            marks.corner_note("Says too much", top=False),
        ],
    }


def _bin_links(rows: pd.DataFrame, finding: str | None, **filters: str) -> list[str]:
    return [
        link(
            finding=finding, p_min=np.nextafter(above, 1) if above else None, p_max=up_to, **filters
        )
        for above, up_to in zip(rows["above"], rows["up_to"], strict=True)
    ]


def _span(row: Mapping[Any, Any]) -> str:
    return f"{100 * row['above']:.3g} to {100 * row['up_to']:.3g}%"
