"""Peaks, regions and the anatomy's outlines, against what radiologists drew."""

from uqcxr.evidence import outlines
from uqcxr.evidence.metric_tables import pick, rows_of, widened, written
from uqcxr.plots.chart import Chart, View
from uqcxr.plots.forest import forest
from uqcxr.plots.wording import listing, per_hundred, ranked, spanning
from uqcxr.presentation.palette import ACCENT, MUTED


def pointing(view: View) -> Chart:
    table = outlines.pointing(view.source)
    rows, overall = ranked(table, "pointing"), pick(table, "pointing")
    return Chart(
        reading=(
            f"Averaged over findings, the peak is in the radiologist's box {per_hundred(overall)} "
            f"times in 100{spanning(rows, '.0%')}; the film's centre would score "
            f"{100 * pick(table, 'centre')['value']:.0f}."
        ),
        sample=f"{overall['of']:,.0f} boxed findings, unweighted",
        table=table,
        figure=forest(
            {"Heatmap's peak": rows, "The film's centre": rows_of(table, "centre")},
            "Inside the box",
            ".0%",
            colours=(ACCENT, MUTED),
            leads_to={"boxed": "1"},
        ),
    )


def overlap(view: View) -> Chart:
    table = outlines.overlap(view.source)
    shown = pick(table, "overlap")
    return Chart(
        reading=(
            f"Averaged over findings, the box overlaps the best region shown by {written(shown)}, "
            f"and the best region, shown or not, by {written(pick(table, 'overlap_any'))}."
        ),
        sample=f"{shown['of']:,.0f} boxed findings, unweighted",
        table=table,
        figure=forest(
            {"Shown": ranked(table, "overlap"), "Shown or not": rows_of(table, "overlap_any")},
            "IoU with the radiologist's box, 0 where there is no region",
            ".2f",
            colours=(ACCENT, MUTED),
            leads_to={"boxed": "1"},
        ),
        note=f"Whiskers are 95% intervals. {outlines.SHOWN}",
    )


def anatomy(view: View) -> Chart:
    table = outlines.anatomy(view.source)
    dice = (
        f"{written(r)} for the {r['name'].lower()}" for _, r in rows_of(table, "dice").iterrows()
    )
    return Chart(
        reading=(
            f"Dice is {listing(dice)}; the cardiothoracic ratio is off by "
            f"{written(pick(table, 'ratio_error', outlines.RATIO))} on average."
        ),
        sample=outlines.anatomy_sample(table),
        table=table,
        cells=widened(table),
        note="",
    )
