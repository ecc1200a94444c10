"""How well the model tells films with a finding from films without."""

import pandas as pd

from uqcxr.evidence import decisions, scores, summary
from uqcxr.evidence.metric_tables import (
    ALL,
    ENSEMBLE,
    exact,
    pick,
    rows_of,
    stack,
    widened,
    written,
)
from uqcxr.findings import display_name
from uqcxr.plots import marks
from uqcxr.plots.chart import Chart, Tile, View
from uqcxr.plots.forest import forest
from uqcxr.plots.wording import estimated, per_hundred, ranked, spanning, spoken
from uqcxr.presentation.palette import ACCENT, BACKGROUND, CALL_COLOURS, TEXT, translucent
from uqcxr.results import CALL_WORDS, Call

_HEADLINES = {
    "auroc": "times, a film with the finding scores above one without (AUROC)",
    "missed": "true findings are missed: called unlikely",
    "false_alarms": "absent findings are false alarms: called suspected",
    "suspected_right": "suspected findings are really there",
    "uncertain": "calls are “not excluded”: left to the reader",
    "ece": "is how far a stated percentage is off, on average (ECE)",
}


def headlines(view: View) -> Chart:
    source, name = view.source, view.finding or ALL
    source.need_estimable(view.finding)
    values = stack(scores.by_finding(source, "auroc", "ece"), decisions.call_rates(source))
    table = values[(values["name"] == name) & values["metric"].isin(_HEADLINES)].dropna(
        subset="value"
    )
    if source.stated_calls is None:
        table = table[table["metric"] != "uncertain"]
    tiles = []
    for metric, words in _HEADLINES.items():
        for row in rows_of(table, metric).to_dict("records"):
            unit = "points" if metric == "ece" else "in 100"
            form = ".1f" if metric == "ece" or row["value"] < 0.05 else ".0f"
            value, _, interval = per_hundred(row, form).partition(" ")
            tiles.append(Tile(f"{value} {unit}", interval, words))
    subject = display_name(view.finding) if view.finding else "Over all findings"
    return Chart(
        reading="",
        sample=f"{subject}, on {source.sample}",
        table=table,
        tiles=tuple(tiles),
        note="In brackets are 95% intervals." + _at_thresholds(view),
    )


def _at_thresholds(view: View) -> str:
    stated = view.source.stated_calls is not None
    return "" if stated else " With no calls of its own, it gets Table III's thresholds."


def of_a_hundred(view: View) -> Chart:
    source, finding = view.source, view.one_finding
    table = decisions.call_rates(source)
    found = ranked(table, "sensitivity")
    names = found["name"].tolist()
    missed = rows_of(table, "missed").set_index("name", drop=False).loc[names]
    shares: dict[Call, pd.Series] = {
        "positive": found["value"].set_axis(names),
        "uncertain": 1 - found["value"].set_axis(names) - missed["value"],
        "negative": missed["value"],
    }
    if source.stated_calls is None:
        del shares["uncertain"]
    details = [
        f"{display_name(name)}, {hit['of']:,.0f} films\n"
        f"suspected: {written(hit)}\nunlikely: {written(miss)}"
        for name, (_, hit), (_, miss) in zip(
            names, found.iterrows(), missed.iterrows(), strict=True
        )
    ]
    traces = [
        marks.bars(
            range(len(names)),
            100 * share,
            translucent(CALL_COLOURS[call], 0.6 if call == "negative" else 0.95),
            CALL_WORDS[call].capitalize() + (" (missed)" if call == "negative" else ""),
            text=[f"{100 * each:.0f}" if each >= 0.035 else "" for each in share],
            textposition="inside",
            insidetextanchor="middle",
            textangle=0,
            constraintext="none",
            textfont={"size": 11.5, "color": TEXT if call == "negative" else BACKGROUND},
            customdata=[marks.finding_link(name, label="present", call=call) for name in names],
            **marks.hover(details),
        )
        for call, share in shares.items()
    ]
    unsure = f", cannot exclude {100 * shares['uncertain'][finding]:.0f}" if len(shares) > 2 else ""
    return Chart(
        reading=(
            f"Of 100 films with {spoken(finding)} it finds "
            f"{per_hundred(pick(table, 'sensitivity', finding))}{unsure} and misses "
            f"{per_hundred(pick(table, 'missed', finding))}."
        ),
        sample=source.sample,
        table=stack(table, exact({f"present_{c}": s.to_numpy() for c, s in shares.items()}, names)),
        figure=marks.figure(
            traces,
            barmode="stack",
            bargap=0.2,
            shapes=marks.row_highlight(names, view.finding),
            xaxis=marks.axis("Of 100 films that have the finding", range=[0, 100]),
            yaxis=marks.name_axis(names),
        ),
        note="Point at a bar for intervals.",
    )


def auroc_by_finding(view: View) -> Chart:
    table = scores.by_finding(view.source, "auroc")
    rows = ranked(table, "auroc")
    lacking = [spoken(name) for name in table["name"][table["value"].isna()]]
    return Chart(
        reading=f"Mean AUROC is {written(pick(table, 'auroc'))}{spanning(rows, '.2f')}.",
        sample=view.source.sample + (f". Not estimable: {', '.join(lacking)}" if lacking else ""),
        table=table,
        figure=forest(
            {"": rows},
            "AUROC",
            ".3f",
            reference=(0.5, "Guessing"),
            leads_to={"kind": "errors"},
            chosen=view.finding,
        ),
        note=f"Whiskers are 95% intervals. {summary.scarcity_note(view.source)}",
    )


def table_three(view: View) -> Chart:
    source = view.source
    table = scores.full_table(source)
    means = {metric: pick(table, metric)["value"] for metric in ("brier", "prevalence_brier")}
    return Chart(
        reading=(
            f"Mean F1 is {written(pick(table, 'f1'))}, and the Brier score {means['brier']:.4f} "
            f"against {means['prevalence_brier']:.4f} for always answering with the prevalence."
        ),
        sample=source.sample,
        table=table,
        cells=widened(table, source.findings),
        note=f"Under each value is its 95% interval. {summary.threshold_note(source)}",
    )


def members(view: View) -> Chart:
    table = scores.by_member(view.source)
    rows = estimated(table, "auroc")
    alone, ensemble = rows[:-1].sort_values("value", ascending=False), rows[-1:]
    return Chart(
        reading=(
            f"The ensemble scores {ensemble['value'].iloc[0]:.3f}: "
            f"{written(pick(table, 'difference', ENSEMBLE))} against its average member, "
            f"and the best member scores {alone['value'].iloc[0]:.3f}."
        ),
        sample=view.source.sample,
        table=table,
        figure=forest({"": stack(ensemble, alone)}, "Mean AUROC", ".3f", label=str),
    )


def ensemble_size(view: View) -> Chart:
    view.source.need_estimable()
    table = scores.by_ensemble_size(view.source)
    pair, whole = table.iloc[1], table.iloc[-1]
    texts = (f"{row['members']:.0f}: {written(row, '+.3f')}" for _, row in table.iterrows())
    fewer = f"; {pair['members']:.0f} gain {pair['value']:+.3f}" if len(table) > 2 else ""
    return Chart(
        reading=(
            f"The plain mean of all {whole['members']:.0f} members gains {written(whole, '+.3f')} "
            f"in mean AUROC on their average{fewer}."
        ),
        sample=view.source.sample,
        table=table,
        figure=marks.figure(
            marks.banded_line(table["members"], table, ACCENT, **marks.hover(texts)),
            xaxis=marks.axis("Members", tickvals=table["members"].tolist()),
            yaxis=marks.axis("Gain in mean AUROC", tickformat="+.3f"),
        ),
        note="The band is the paired 95% interval. Each size averages a few subsets.",
    )
