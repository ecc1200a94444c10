"""The model beside others: another source, CheXNet, radiologists, other hospitals, the paper."""

from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import comparison, operating, paper, scores
from uqcxr.evidence.answers import direction
from uqcxr.evidence.figures import ALL, FIGURES, exact, pick, rows_of, stack, written
from uqcxr.evidence.radiologists import LEAST_POSITIVES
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
    ours, theirs, gap = (pick(table, figure) for figure in ("auroc", "chexnet", "difference"))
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
    ours = ranked(scores.by_finding(view.source, "auroc"), "auroc")
    quoted = exact(
        {"auroc": np.array([paper.AUROC[name] for name in ours["name"]])}, ours["name"].tolist()
    )
    series = {view.source.title: ours, "The paper (other data)": quoted}
    return Chart(
        reading=(
            f"The paper reports a mean AUROC of {paper.AUROC[ALL]:.3f} on other data; here it is "
            f"{written(pick(ours, 'auroc'))}."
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
    return Chart(
        reading=f"Findings present for each one expected: {listing(clauses)}.",
        sample=_samples(others),
        table=stack(*tables),
        figure=marks.figure(traces, **calibration.frame(1)),
        note="All findings pooled. Bands are 95% intervals. Both axes stretch small values.",
    )


def _external(view: View) -> tuple[Source, ...]:
    if not view.source.external:
        raise MissingEvidenceError(
            "This source has no outputs on other hospitals' films beside it."
        )
    return view.source.external


def _samples(sources: tuple[Source, ...]) -> str:
    return "; ".join(f"{each.title}: {each.sample}" for each in sources)


def _areas(source: Source, findings: list[str]) -> pd.DataFrame:
    table = scores.by_finding(source, "auroc")
    own = table[table["name"].isin(findings)]
    return ranked(stack(own, scores.macro_auroc(source, findings)), "auroc")


def comparison_panels(*figures: str) -> tuple[Panel, ...]:
    """Return, for each figure, both sources side by side and then their difference."""
    return tuple(
        panel
        for figure in figures
        for panel in (
            Panel(f"{FIGURES[figure].title}, side by side", partial(_both, figure=figure)),
            Panel(f"{FIGURES[figure].title}: the difference", partial(_gap, figure=figure)),
        )
    )


def _both(view: View, figure: str) -> Chart:
    pair, table = _compared(view, figure)
    title, form = FIGURES[figure]
    first, second = ranked(table, "first"), rows_of(table, "second")
    return Chart(
        reading=(
            f"The mean is {written(pick(table, 'first'), form)} for {pair.first.title} and "
            f"{written(pick(table, 'second'), form)} for {pair.second.title}."
        ),
        sample=pair.sample,
        table=table,
        figure=forest({pair.first.title: first, f"{pair.second.title} ": second}, title, form),
    )


def _gap(view: View, figure: str) -> Chart:
    pair, table = _compared(view, figure)
    title, form = FIGURES[figure]
    order = ranked(table, "first")["name"]
    rows = rows_of(table, "difference").set_index("name", drop=False).loc[order]
    gap, kind = pick(table, "difference"), "a paired" if pair.paired else "an unpaired"
    return Chart(
        reading=(
            f"The mean for {pair.first.title} is {_DIRECTIONS[direction(gap)]} that for "
            f"{pair.second.title}: {kind} difference of {written(gap, f'+{form}')}."
        ),
        sample=pair.sample,
        table=table,
        figure=forest(
            {"": rows},
            f"{title}, first minus second",
            f"+{form}",
            reference=(0, ""),
            colours=[TEXT],
        ),
    )


def _compared(view: View, figure: str) -> tuple[comparison.Pair, pd.DataFrame]:
    if view.other is None:
        raise MissingEvidenceError("Choose a second source to compare with.")
    pair = comparison.pair_up(view.source, view.other)
    return pair, comparison.compare(pair, figure)


def _joined(series: dict[str, pd.DataFrame]) -> pd.DataFrame:
    columns = ["source", "name", "figure", "value", "low", "high"]
    return stack(*(rows.assign(source=name) for name, rows in series.items()))[columns]
