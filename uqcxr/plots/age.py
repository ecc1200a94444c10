"""HypUC on the age that a film suggests."""

from uqcxr.evidence import ages
from uqcxr.evidence.metric_tables import METRICS, pick, stack, written
from uqcxr.plots import marks
from uqcxr.plots.chart import Chart, View
from uqcxr.plots.forest import forest
from uqcxr.plots.style import SECOND
from uqcxr.plots.wording import extremes
from uqcxr.presentation.palette import ACCENT, MUTED
from uqcxr.uncertainty.hypuc import LEVEL


def intervals(view: View) -> Chart:
    table, steps = ages.coverage_by_level(view.source), ages.coverage_by_step(view.source)
    first, *_, last = titles = list(ages.STEP_TITLES.values())
    traces = [marks.guide([0, 1], [0, 1])]
    for title, colour in zip(titles, (MUTED, SECOND, ACCENT), strict=True):
        rows = table[table["name"] == title]
        texts = (
            f"{title}\n{r['level']:.0%} promised: {written(r, '.0%')}" for _, r in rows.iterrows()
        )
        traces += marks.banded_line(rows["level"], rows, colour, title, **marks.hover(texts))
    return Chart(
        reading=(
            f"The 95% interval holds {written(pick(steps, 'coverage', last))} of true ages; its "
            f"calibration takes UCE from {pick(steps, 'uce', first)['value']:.3f} to "
            f"{pick(steps, 'uce', last)['value']:.3f}."
        ),
        sample=view.source.sample,
        table=stack(table, steps),
        figure=marks.figure(
            traces,
            xaxis=marks.axis("Promised coverage", tickformat=".0%"),
            yaxis=marks.axis("True ages inside", tickformat=".0%"),
        ),
        note="Bands are 95% intervals. UCE is the gap between the 95% and what it holds.",
    )


def filtering(view: View) -> Chart:
    table, values = ages.error_after_filtering(view.source), ages.age_metrics(view.source)
    texts = (f"{r['deferred']:.0%} set aside: {written(r, '.1f')}" for _, r in table.iterrows())
    return Chart(
        reading=(
            f"The age is off by {written(pick(values, 'mae', ages.AGE), '.1f')} years on average, "
            f"and by {written(pick(values, 'mae_reliable', ages.AGE), '.1f')} on the films that "
            "pass the entropy filter."
        ),
        sample=view.source.sample,
        table=stack(table.assign(name=ages.AGE, metric="mae"), values),
        figure=marks.figure(
            marks.banded_line(table["deferred"], table, ACCENT, **marks.hover(texts)),
            xaxis=marks.axis("Films set aside, widest interval first", tickformat=".0%"),
            yaxis=marks.axis("Mean absolute error (years)"),
        ),
        note="The band is the 95% interval.",
    )


def by_decade(view: View) -> Chart:
    table = ages.coverage_by_decade(view.source)
    _, worst = extremes(table)
    return Chart(
        reading=f"The 95% interval holds least often at ages {worst['name']}: {written(worst)}.",
        sample=view.source.sample,
        table=table,
        figure=forest(
            {"": table}, "True ages inside", ".0%", reference=(LEVEL, "Promised"), label=str
        ),
    )


def decisions(view: View) -> Chart:
    table = ages.age_metrics(view.source)
    rows = table[table["metric"].str.match("band|mismatch")]
    own, swapped = (pick(table, f"mismatch_{which}", ages.AGE) for which in ("own", "swapped"))
    return Chart(
        reading=(
            f"The check for another patient's film flags {written(own)} of correct ages and "
            f"{written(swapped)} of ages swapped at random."
        ),
        sample=view.source.sample,
        table=rows,
        figure=forest(
            {"": rows.assign(name=[METRICS[metric].title for metric in rows["metric"]])},
            "Share of films",
            ".1%",
            label=str,
            range=[-0.03, 1],
        ),
    )
