"""The model against others: another source, CheXNet, radiologists, other hospitals, the paper."""

from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import comparison, operating, paper, scores
from uqcxr.evidence.answers import direction
from uqcxr.evidence.metric_tables import ALL, METRICS, exact, pick, rows_of, stack, widened, written
from uqcxr.evidence.radiologists import ABNORMAL, LEAST_POSITIVES
from uqcxr.evidence.source import Source
from uqcxr.evidence.summary import EXTERNAL_POSITIVES
from uqcxr.plots import calibration, marks
from uqcxr.plots.chart import Chart, Panel, View
from uqcxr.plots.forest import forest
from uqcxr.plots.wording import estimated, listing, ranked, spanning
from uqcxr.presentation.palette import ACCENT, MUTED, SERIES, TEXT

_OURS = "This model"
_DIRECTIONS = {1: "higher than", 0: "not clearly different from", -1: "lower than"}


def chexnet(view: View) -> Chart:
    table = view.source.aggregate("chexnet")
    ours, theirs, gap = (pick(table, metric) for metric in ("auroc", "chexnet", "difference"))
    series = {_OURS: ranked(table, "auroc"), "CheXNet": rows_of(table, "chexnet")}
    return Chart(
        reading=(
            f"On the same films, mean AUROC is {ours['value']:.3f}, {_DIRECTIONS[direction(gap)]} "
            f"CheXNet's {theirs['value']:.3f}: a paired difference of {written(gap)}."
        ),
        sample=f"{ours['films']:,} test films of patients whom CheXNet never saw, weighted",
        table=table,
        figure=forest(series, "AUROC", ".3f"),
    )


def the_paper(view: View) -> Chart:
    if not (shared := [each for each in view.source.estimable if each in paper.AUROC]):
        raise MissingEvidenceError("The paper has none of the findings that can be estimated here.")
    ours = _areas(view.source, shared)
    theirs = np.array([paper.AUROC[each] for each in shared])
    quoted = exact({"auroc": scores.with_macro(theirs)}, [*shared, ALL])
    series = {view.source.title: ours, "The paper (other data)": quoted}
    return Chart(
        reading=(
            f"On these findings the paper's mean AUROC is {written(pick(quoted, 'auroc'))}, on "
            f"other data; here it is {written(pick(ours, 'auroc'))}."
        ),
        sample=view.source.sample,
        table=_joined(series),
        figure=forest(series, "AUROC", ".3f", colours=(ACCENT, MUTED)),
        note=f"Whiskers are 95% intervals. {paper.CAVEAT}",
    )


def radiologists_majority(view: View) -> Chart:
    table = view.source.aggregate("radiologists")
    rows = ranked(table, "auroc")
    return Chart(
        reading=(
            f"With the radiologists' majority as the truth, mean AUROC is "
            f"{written(pick(table, 'auroc'))}{spanning(rows, '.2f')}."
        ),
        sample=(
            f"{rows['films'].iloc[0]:,} test films, unweighted; findings with "
            f"{LEAST_POSITIVES} or more positives"
        ),
        table=table,
        figure=forest({"": rows}, "AUROC", ".3f", reference=(0.5, "Guessing")),
    )


def any_abnormality(view: View) -> Chart:
    if view.source.need_scored().assessment.abnormal is None:
        raise MissingEvidenceError("This bundle cannot show one probability for the whole film.")
    table = view.source.aggregate("abnormal")
    cleared = pick(table, "cleared", ABNORMAL)
    return Chart(
        reading=(
            f"For telling whether the radiologists' majority finds anything, AUROC is "
            f"{written(pick(table, 'auroc', ABNORMAL))}; {cleared['count']:,.0f} of their "
            f"{cleared['of']:,.0f} abnormal films are called probably clear."
        ),
        sample=f"{cleared['films']:,.0f} test films, unweighted",
        table=table,
        cells=widened(table),
        note="Under each value is its 95% interval.",
    )


def independent_radiologists(view: View) -> Chart:
    table = view.source.aggregate("readers")
    readers = {str(name): rows for name, rows in table.groupby("reader")}
    clauses = [
        f"{pick(rows, 'model_sensitivity')['value']:.0%} where {name.replace('R', 'r')} finds "
        f"{pick(rows, 'sensitivity')['value']:.0%}"
        for name, rows in readers.items()
    ]
    series = {
        f"Against {n.replace('R', 'r')}": estimated(r, "sensitivity_gap")
        for n, r in readers.items()
    }
    return Chart(
        reading=f"With no more false alarms, the model finds {', and '.join(clauses)}.",
        sample=f"{table['films'].iloc[0]:,} test films; the truth is three others' majority",
        table=table,
        figure=forest(
            series,
            "Model's sensitivity minus the radiologist's, at equal specificity",
            "+.0%",
            reference=(0, ""),
        ),
    )


def other_hospitals(view: View) -> Chart:
    source, others = view.source, _external(view)
    common = {each: scores.common_findings(each, EXTERNAL_POSITIVES) for each in others}
    common = {source: sorted(set().union(*common.values()))} | common
    series = {each.title: _areas(each, findings) for each, findings in common.items()}
    clauses = (
        f"on {each.title} it is {written(pick(series[each.title], 'auroc'))}" for each in others
    )
    return Chart(
        reading=(
            f"Mean AUROC over these {len(common[source])} findings is "
            f"{pick(series[source.title], 'auroc')['value']:.3f} here; {listing(clauses)}."
        ),
        sample=f"{_samples(others)}; findings with {EXTERNAL_POSITIVES} or more positives there",
        table=_joined(series),
        figure=forest(series, "AUROC", ".3f", reference=(0.5, "Guessing")),
    )


def calibration_elsewhere(view: View) -> Chart:
    others, traces, tables, clauses = _external(view), [marks.guide([0, 1], [0, 1])], [], []
    for each, colour in zip((view.source, *others), cycle(SERIES), strict=False):
        tables.append(operating.reliability(each, None, "fine").assign(source=each.title))
        traces += calibration.diagram(calibration.drawable(tables[-1]), colour, each.title)
        ratio = pick(scores.pooled_calibration(each), "observed_over_expected")
        clauses.append(f"{written(ratio)} {f'on {each.title}' if each in others else 'here'}")
        tables.append(scores.pooled_calibration(each).assign(source=each.title))
    return Chart(
        reading=f"Findings present for each one expected: {listing(clauses)}.",
        sample=_samples(others),
        table=stack(*tables),
        figure=marks.figure(traces, **calibration.frame(1)),
        note="All findings pooled. Bands are 95% intervals. Both axes stretch small values.",
    )


def _external(view: View) -> tuple[Source, ...]:
    if not view.source.external:
        raise MissingEvidenceError("This source has no outputs on other hospitals' films.")
    return view.source.external


def _samples(sources: tuple[Source, ...]) -> str:
    return "; ".join(f"{each.title}: {each.sample}" for each in sources)


def _areas(source: Source, findings: list[str]) -> pd.DataFrame:
    table = scores.by_finding(source, "auroc")
    own = table[table["name"].isin(findings)]
    return ranked(stack(own, scores.macro_of(source, "auroc", findings)), "auroc")


def comparison_panels(*keys: str) -> tuple[Panel, ...]:
    """Return, for each metric, both sources side by side and then their difference."""
    return tuple(
        panel
        for metric in keys
        for panel in (
            Panel(f"{METRICS[metric].title}, side by side", partial(_both, metric=metric)),
            Panel(f"{METRICS[metric].title}: the difference", partial(_gap, metric=metric)),
        )
    )


def _both(view: View, metric: str) -> Chart:
    pair, table = _compared(view, metric)
    title, form = METRICS[metric]
    first, second = ranked(table, "first"), rows_of(table, "second")
    return Chart(
        reading=(
            f"The mean is {written(pick(table, 'first'), form)} for {pair.first.title} and "
            f"{written(pick(table, 'second'), form)} for {pair.second.title}."
        ),
        sample=pair.sample,
        table=_named(table, pair, metric),
        figure=forest({pair.first.title: first, f"{pair.second.title} ": second}, title, form),
    )


def _gap(view: View, metric: str) -> Chart:
    pair, table = _compared(view, metric)
    title, form = METRICS[metric]
    order = ranked(table, "first")["name"]
    rows = rows_of(table, "difference").set_index("name", drop=False).loc[order]
    gap, kind = pick(table, "difference"), "a paired" if pair.paired else "an unpaired"
    return Chart(
        reading=(
            f"The mean for {pair.first.title} is {_DIRECTIONS[direction(gap)]} that for "
            f"{pair.second.title}: {kind} difference of {written(gap, f'+{form}')}."
        ),
        sample=pair.sample,
        table=_named(table, pair, metric),
        figure=forest(
            {"": rows},
            f"{title}: {pair.first.title} minus {pair.second.title}",
            f"+{form}",
            reference=(0, ""),
            colours=[TEXT],
        ),
    )


def _compared(view: View, metric: str) -> tuple[comparison.Pair, pd.DataFrame]:
    if view.other is None:
        raise MissingEvidenceError("Choose a second source to compare with.")
    pair = comparison.pair_up(view.source, view.other)
    return pair, comparison.compare(pair, metric)


def _named(table: pd.DataFrame, pair: comparison.Pair, metric: str) -> pd.DataFrame:
    first, second = pair.first.title, pair.second.title
    titles = {"first": first, "second": second, "difference": f"{first} minus {second}"}
    return table.assign(source=table["metric"].map(titles), metric=metric)


def _joined(series: dict[str, pd.DataFrame]) -> pd.DataFrame:
    columns = ["source", "name", "metric", "value", "low", "high"]
    return stack(*(rows.assign(source=name) for name, rows in series.items()))[columns]
