"""What the uncertainty is made of, and what it is good for."""

from html import escape

import numpy as np
import pandas as pd

from uqcxr.datasets.tables.notices import counted
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import answers, decisions, scores, uncertainty
from uqcxr.evidence.metric_tables import ALL, METRICS, pick, rows_of, stack, written
from uqcxr.findings import display_name
from uqcxr.plots import marks
from uqcxr.plots.chart import Chart, View
from uqcxr.plots.forest import forest
from uqcxr.plots.labelling import label_offsets
from uqcxr.plots.style import SECOND
from uqcxr.plots.wording import estimated, listing, per_hundred, ranked, spoken
from uqcxr.presentation.palette import (
    ACCENT,
    ALEATORIC,
    BORDER,
    EPISTEMIC,
    MUTED,
    SERIES,
    TEXT,
    translucent,
)

# The plot's area on a small screen. On a larger one the points only move further apart.
_FRAME = (500.0, 300.0)


def against_auroc(view: View) -> Chart:
    source = view.source
    source.need_estimable()
    kind = "aleatoric" if source.has_members else "total"
    plain, partial = uncertainty.against_auroc(source, kind)
    table = scores.by_finding(source, kind, "auroc", "prevalence")
    shown = table[table["name"].isin(source.estimable)]
    x, y, share = (rows_of(shown, metric) for metric in (kind, "auroc", "prevalence"))
    points = np.column_stack([x["value"], y["value"]])
    margin = np.maximum(np.ptp(points, axis=0), 0.02) * (0.13, 0.2)
    low, high = points.min(0) - margin, points.max(0) + margin
    radii = 3 + 11 * np.sqrt(share["value"].to_numpy() / share["value"].max())
    labels = [display_name(name) for name in x["name"]]
    offsets = label_offsets((points - low) / (high - low) * _FRAME, radii, labels, _FRAME)
    annotations = [
        {
            "x": at[0],
            "y": at[1],
            "ax": by[0],
            "ay": -by[1],
            "text": escape(label, quote=False),
            "standoff": radius,
        }
        | {"arrowhead": 0, "arrowwidth": 1, "arrowcolor": MUTED, "borderpad": 0}
        | {"font": {"color": TEXT, "size": 12}}
        for at, by, label, radius in zip(
            points.tolist(), offsets.tolist(), labels, radii.tolist(), strict=True
        )
    ]
    texts = (
        "\n".join(
            [
                display_name(str(name)),
                *(f"{METRICS[row['metric']].title}: {written(row)}" for _, row in rows.iterrows()),
            ]
        )
        for name, rows in shown.groupby("name", sort=False)
    )
    dots = marks.line(x["value"], y["value"], ALEATORIC, mode="markers", **marks.hover(texts)) | {
        "marker": {
            "color": translucent(ALEATORIC, 0.85),
            "size": marks.listed(2 * radii),
            "line": {"width": 0},
        },
        "error_y": marks.whiskers(y, BORDER) | {"color": translucent(ALEATORIC, 0.22)},
        "customdata": [marks.finding_link(name, kind="errors") for name in x["name"]],
    }
    reading = (
        f"Over these {len(x)} findings, {kind} uncertainty and AUROC correlate at "
        f"{written(plain, '+.2f')}, and at {written(partial, '+.2f')} at equal prevalence."
    )
    if np.isnan(partial["value"]):
        reading = f"With {counted(len(x), 'finding')}, no correlation can be estimated."
    return Chart(
        reading=reading,
        sample=source.sample,
        table=stack(
            table,
            pd.DataFrame([plain, partial]).assign(
                name=ALL, metric=["correlation", "correlation_at_equal_prevalence"]
            ),
        ),
        figure=marks.figure(
            [dots],
            annotations=annotations,
            xaxis=marks.axis(f"Mean {kind} uncertainty (nats)", range=[low[0], high[0]]),
            yaxis=marks.axis("AUROC", range=[low[1], high[1]]),
        ),
        note="A larger dot is a commoner finding. Whiskers are 95% intervals.",
    )


def decomposition(view: View) -> Chart:
    view.source.need_members()
    table = scores.by_finding(view.source, *scores.UNCERTAINTIES)
    total = ranked(table, "total")
    names = total["name"].tolist()

    def bars(metric: str, colour: str) -> marks.Trace:
        rows = rows_of(table, metric).set_index("name").loc[names]
        texts = (
            f"{display_name(str(name))}\n{metric}: {written(row)}" for name, row in rows.iterrows()
        )
        links = [marks.finding_link(name, order="uncertain") for name in names]
        drawn = marks.bars(range(len(names)), rows["value"], colour, metric.capitalize())
        return drawn | {"customdata": links} | marks.hover(texts)

    alone = rows_of(table, "epistemic").set_index("name").loc[names]
    traces = [
        bars("aleatoric", ALEATORIC),
        bars("epistemic", EPISTEMIC) | {"error_x": marks.whiskers(total, TEXT)},
        bars("epistemic", EPISTEMIC)
        | {"error_x": marks.whiskers(alone, TEXT), "xaxis": "x2", "showlegend": False},
    ]
    whole, epistemic = pick(table, "total"), pick(table, "epistemic")
    return Chart(
        reading=(
            f"Total uncertainty averages {written(whole, '.3f')} nats, of which "
            f"{written(epistemic)} is epistemic: the members' disagreement."
        ),
        sample=view.source.sample,
        table=table,
        figure=marks.figure(
            traces,
            barmode="stack",
            bargap=0.35,
            xaxis=marks.axis("Mean uncertainty (nats)", domain=[0, 0.6], nticks=6),
            xaxis2=marks.axis("Epistemic alone, enlarged", domain=[0.66, 1], nticks=3),
            yaxis=marks.name_axis(names),
        ),
        note="Whiskers are 95% intervals.",
    )


def deferral(view: View) -> Chart:
    table = uncertainty.deferral(view.source, view.finding)
    colours = {"Total uncertainty": ACCENT, "Epistemic uncertainty": EPISTEMIC}
    start = table.iloc[0]
    traces = [marks.guide([0, table["deferred"].max()], [start["value"]] * 2, "At random")]
    at_a_fifth = {}
    for rule, rows in table.groupby("name", sort=False):
        texts = (
            f"{rule}\n{r['deferred']:.0%} deferred: {written(r, '.1%')}" for _, r in rows.iterrows()
        )
        colour = colours.get(str(rule), SECOND)
        traces += marks.banded_line(rows["deferred"], rows, colour, str(rule), **marks.hover(texts))
        at_a_fifth[rule] = rows[rows["deferred"] == 0.2].iloc[0]
    return Chart(
        reading=(
            f"Deferring the most uncertain fifth of films takes wrong answers"
            f"{f' on {spoken(view.finding)}' if view.finding else ''} from {start['value']:.1%} to "
            f"{written(at_a_fifth['Total uncertainty'], '.1%')}; deferring by probability alone "
            f"leaves {at_a_fifth['Probability alone']['value']:.1%}."
        ),
        sample=view.source.sample,
        table=table,
        figure=marks.figure(
            traces,
            xaxis=marks.axis("Films deferred to a reader", tickformat=".0%"),
            yaxis=marks.axis("Wrong answers on the rest", tickformat=".0%", rangemode="tozero"),
        ),
        note="Answers are yes or no, at Table III's thresholds. Bands are 95% intervals.",
    )


def tiers(view: View) -> Chart:
    table = decisions.tier_shares(view.source)
    series = {"Films": rows_of(table, "share")}
    reading = (
        f"The first three tiers hold {written(pick(table, 'share', decisions.QUEUED))} of films"
    )
    if not (caught := rows_of(table, "pneumothorax_caught")).empty:
        series["Pneumothoraces"] = caught
        reading += f", and {written(caught.iloc[-1])} of pneumothoraces"
    return Chart(
        reading=f"{reading}.",
        sample=view.source.sample,
        table=table,
        figure=forest(series, "Share in the tier", ".1%", label=str),
    )


def triage(view: View) -> Chart:
    table = decisions.triage_yield(view.source)
    caught = table[(table["metric"] != "flagged") & table["value"].notna()]
    if caught.empty:
        raise MissingEvidenceError("These films hold no pneumothorax and no wrong call to catch.")
    titled = caught.assign(rule=caught["name"], name=[METRICS[f].title for f in caught["metric"]])
    rules = {
        str(r): rows for r, rows in titled.groupby("rule", sort=False) if r != decisions.AT_RANDOM
    }
    share = pick(table, "flagged", decisions.TRIAGE)["value"]
    nouns = {"pneumothorax_caught": "pneumothoraces", "errors_caught": "wrong calls"}
    clauses = [
        f"{per_hundred(pick(table, metric, decisions.TRIAGE))} of 100 {noun} (probability alone, "
        f"{100 * pick(table, metric, decisions.BY_PROBABILITY)['value']:.0f})"
        for metric, noun in nouns.items()
        if metric in set(caught["metric"])
    ]
    return Chart(
        reading=f"Triage flags {share:.0%} of films, and so catches {listing(clauses)}.",
        sample=view.source.sample,
        table=table,
        figure=forest(
            rules,
            "Share caught by the flag",
            ".0%",
            reference=(share, decisions.AT_RANDOM),
            colours=(ACCENT, SECOND, SERIES[3]),
            label=str,
            range=[0, 1],
        ),
        note="Every rule flags as many films. Whiskers are 95% intervals.",
    )


def on_other_films(view: View) -> Chart:
    table = uncertainty.epistemic_elsewhere(view.source)
    rows = estimated(table, "epistemic")
    places = list(range(len(rows)))
    least, lower, median, upper, most = (rows[column] for column in uncertainty.QUANTILES)
    # The pages' build of Plotly has no box plot.
    boxes = marks.bars(
        places,
        upper - lower,
        translucent(EPISTEMIC, 0.25),
        "Films: quartiles, and 5th to 95th percentile",
        base=lower.tolist(),
        width=0.45,
        hoverinfo="skip",
    )
    medians = marks.line(
        median,
        places,
        EPISTEMIC,
        mode="markers",
        marker={"symbol": "line-ns-open", "size": 18, "color": EPISTEMIC},
        error_x=marks.whiskers(rows.assign(value=median, low=least, high=most), EPISTEMIC),
    )
    means = marks.line(
        rows["value"], places, TEXT, "Mean", mode="markers", error_x=marks.whiskers(rows, TEXT)
    )
    sizes = (
        f"{row['name']} ({row['value']:,.0f})" for _, row in rows_of(table, "films").iterrows()
    )
    return Chart(
        reading=answers.on_other_films(table),
        sample=f"Films: {', '.join(sizes)}",
        table=table,
        figure=marks.figure(
            [boxes, medians, means | marks.hover(written(row) for _, row in rows.iterrows())],
            xaxis=marks.axis(
                "A film's mean epistemic uncertainty (nats)",
                type="log",
                dtick="D2",
                tickformat="~g",
                minorloglabels="complete",
            ),
            yaxis=marks.name_axis(rows["name"].tolist(), str),
        ),
        note="White whiskers are 95% intervals.",
    )


def gate(view: View) -> Chart:
    table = decisions.gate_refusals(view.source)
    rows = rows_of(table, "refused")
    clauses = (f"{row['name']} {row['value']:.1%}" for _, row in rows.iterrows())
    series = {"Refused": rows}
    if not (children := rows_of(table, "flagged_as_child")).empty:
        series["Flagged as a child's"] = children
    return Chart(
        reading=f"The gate refuses, before any score is shown: {', '.join(clauses)}.",
        sample="Films: "
        + ", ".join(f"{row['name']} ({row['of']:,})" for _, row in rows.iterrows()),
        table=table,
        figure=forest(series, "Share of films", ".1%", label=str, range=[-0.03, 1.03]),
    )


def notices(view: View) -> Chart:
    table = decisions.notices(view.source)
    return Chart(
        reading=f"{written(table.iloc[0])} of these films get a notice of how they were read.",
        sample=view.source.sample,
        table=table,
        figure=forest({"": table}, "Share of films", ".1%", label=str),
    )


def against_heatmaps(view: View) -> Chart:
    table = uncertainty.heatmap_correlation(view.source)
    series = {
        "At a given probability": ranked(table, "partial_correlation"),
        "Plain": rows_of(table, "correlation"),
    }
    return Chart(
        reading=answers.with_heatmaps(table),
        sample=view.source.sample,
        table=table,
        figure=forest(
            series,
            "Rank correlation of epistemic uncertainty with heatmap disagreement",
            "+.2f",
            reference=(0, ""),
            colours=(EPISTEMIC, MUTED),
            leads_to={"uncertainty_min": "0.9"},
        ),
    )


def against_radiologists(view: View) -> Chart:
    table, tenths = (view.source.aggregate(name) for name in ("disputes", "disputes_by_tenth"))
    texts = (f"{written(row, '.0%')} of {row['of']:,.0f}" for _, row in tenths.iterrows())
    first = tenths.iloc[0]
    return Chart(
        reading=answers.with_radiologists(table),
        sample=f"{first['films']:,.0f} test films, read by {first['readers']:.0f} radiologists",
        table=stack(tenths.assign(name=ALL, metric="share_split_by_tenth"), table),
        figure=marks.figure(
            marks.banded_line(tenths["centre"], tenths, ALEATORIC, **marks.hover(texts)),
            xaxis=marks.axis("Aleatoric uncertainty (nats), in tenths of all answers"),
            yaxis=marks.axis("Radiologists not unanimous", tickformat=".0%", rangemode="tozero"),
        ),
        note="The band is the 95% interval. AUROCs are within each finding, then averaged.",
    )
