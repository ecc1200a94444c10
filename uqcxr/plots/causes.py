"""The groups of films in which the model does worse, and shortcuts that it may take."""

from functools import partial

import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evaluation.slices import LEAST_PATIENTS
from uqcxr.evaluation.subgroups import LEAST_POSITIVES
from uqcxr.evidence import causes, duplicates, mistakes
from uqcxr.evidence.filters import GROUP, link
from uqcxr.evidence.metric_tables import METRICS, written
from uqcxr.plots.chart import Chart, Panel, View
from uqcxr.plots.forest import forest
from uqcxr.plots.style import BAD, SECOND
from uqcxr.plots.wording import estimated, extremes, spoken
from uqcxr.presentation.palette import ACCENT


def slices(view: View) -> Chart:
    tested = _of_finding(causes.tested_slices(view.source), view)
    table = _of_finding(causes.slices(view.source), view)
    if tested.empty or table.empty:
        raise MissingEvidenceError(
            f"Of {len(tested):,} slices, none does worse than chance would explain. A slice is one "
            f"finding in one group of films, with {LEAST_PATIENTS} patients who have it."
        )
    shown, worst = table[: causes.MOST_SHOWN], table.iloc[0]
    ends = {"difference": "value", "difference_low": "low", "difference_high": "high"}
    rows = shown[list(ends)].rename(columns=ends)
    rows["name"] = causes.slice_cells(table).index
    rows["link"] = [
        link(finding=row["finding"], **{GROUP + row["column"]: row["value"]})
        for _, row in shown.iterrows()
    ]
    return Chart(
        reading=(
            f"The worst slice is {spoken(worst['finding'])} where {worst['column']} is "
            f"{worst['value']}: AUROC {worst['auroc']:.2f}, against {worst['others']:.2f} in the "
            "column's other groups."
        ),
        sample=f"Worse: {len(table):,} of {len(tested):,} slices, on {view.source.sample}",
        table=table,
        figure=forest(
            {"": rows},
            "AUROC minus the other groups'",
            "+.2f",
            reference=(0, ""),
            colours=[BAD],
            label=str,
        ),
        note=f"Whiskers are 95% intervals. {causes.DISCOVERIES}",
    )


def shortcuts(view: View) -> Chart:
    table = _of_finding(causes.shortcuts(view.source), view).dropna(subset="within")
    if table.empty:
        raise MissingEvidenceError(
            "This needs a column that divides the films, such as view or site, and "
            f"{LEAST_PATIENTS} patients with the finding."
        )
    top = table.iloc[0]
    return Chart(
        reading=(
            f"By itself, {top['column']} predicts {spoken(top['finding'])} with AUROC "
            f"{top['alone']:.2f}; the model scores {top['overall']:.2f} on all films, and "
            f"{top['within']:.2f} within that column's groups."
        ),
        sample=view.source.sample,
        table=table,
        cells=causes.shortcut_cells(table),
        note="AUROCs, over their 95% intervals. A fall within the groups suggests a shortcut.",
    )


def copied(view: View) -> Chart:
    table = duplicates.copied_shares(view.source)
    counts = (f"{row['count']:,} in {row['name']}" for _, row in table.iterrows())
    rows = table.assign(link=link(copied=1, layout="gallery"))
    return Chart(
        reading=f"Films with a near-duplicate in another split: {', '.join(counts)}.",
        sample=view.source.sample,
        table=table,
        figure=forest(
            {"": rows}, "Share of films", ".1%", colours=[BAD], label="Also in {}".format
        ),
        note="The same picture, perhaps resized or recompressed. Whiskers are 95% intervals.",
    )


def _of_finding(table: pd.DataFrame, view: View) -> pd.DataFrame:
    return table[table["finding"] == view.finding] if view.finding else table


def _subgroups(view: View, metric: str, colour: str) -> Chart:
    table = mistakes.by_subgroup(view.source, view.finding, view.column)
    rows = estimated(table, metric)
    kind = "errors" if metric == "auroc" else metric
    links = [
        link(finding=view.finding, kind=kind, **{GROUP + column: name})
        for column, name in zip(rows["column"], rows["name"], strict=True)
    ]
    gaps = [extremes(each) for _, each in rows.groupby("column")]
    high, low = max(gaps, key=lambda pair: pair[0]["value"] - pair[1]["value"])
    title, form = METRICS[metric]
    reading = f"Only one group of a kind can be estimated, such as {high['name']}: {written(high)}."
    if high["name"] != low["name"]:
        reading = (
            f"The widest gap is by {high['column']}: {high['value']:{form}} for {high['name']} and "
            f"{low['value']:{form}} for {low['name']}; their intervals "
            f"{'overlap' if high['low'] <= low['high'] else 'do not overlap'}."
        )
    sizes = (f"{r['name']} ({r['of']:,})" for _, r in table[table["metric"] == "auroc"].iterrows())
    return Chart(
        reading=reading,
        sample=f"Films: {', '.join(sizes)}",
        table=table,
        figure=forest(
            {"": rows.assign(link=links)}, title, form, colours=[colour], label=str, nticks=4
        ),
        note="Whiskers are 95% intervals."
        + f" Only findings with {LEAST_POSITIVES} positives in each group." * (metric == "auroc"),
    )


SUBGROUPS = (
    Panel("AUROC by group", partial(_subgroups, metric="auroc", colour=ACCENT), span=2),
    Panel("Misses by group", partial(_subgroups, metric="missed", colour=BAD), span=2),
    Panel(
        "False alarms by group", partial(_subgroups, metric="false_alarms", colour=SECOND), span=2
    ),
)
