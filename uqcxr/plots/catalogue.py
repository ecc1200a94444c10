"""Every chart, by page and tab. The pages and the HTML report both draw from this list."""

from typing import Literal, NamedTuple

from uqcxr.plots import age, beside, calibration, curves, mistakes, performance, uncertainty
from uqcxr.plots.chart import WHOLE, Panel

Control = Literal["finding", "threshold", "bins", "filters"]


class Tab(NamedTuple):
    title: str
    panels: tuple[Panel, ...]
    controls: tuple[Control, ...] = ()


PAGES: dict[str, tuple[Tab, ...]] = {
    "Performance": (
        Tab(
            "Overview",
            (
                Panel("In short", performance.headlines, WHOLE),
                Panel("What it finds", performance.of_a_hundred),
                Panel("AUROC by finding", performance.auroc_by_finding),
            ),
            ("finding",),
        ),
        Tab(
            "Curves",
            (Panel("ROC", curves.roc), Panel("Precision and recall", curves.precision_recall)),
            ("finding",),
        ),
        Tab(
            "Threshold",
            (
                Panel("Misses against false alarms", curves.trade_off),
                Panel("In 1,000 films", curves.thousand_films),
            ),
            ("finding", "threshold"),
        ),
        Tab("Table III", (Panel("Every figure, by finding", performance.table_three, WHOLE),)),
        Tab(
            "Members",
            (
                Panel("Members beside the ensemble", performance.members),
                Panel("Gain by ensemble size", performance.ensemble_size),
            ),
        ),
        Tab(
            "Other models",
            (Panel("Beside CheXNet", beside.chexnet), Panel("Beside the paper", beside.the_paper)),
        ),
        Tab(
            "Radiologists",
            (
                Panel("Against the radiologists' majority", beside.radiologists_majority),
                Panel("Beside independent radiologists", beside.independent_radiologists),
            ),
        ),
        Tab(
            "Other hospitals",
            (
                Panel("AUROC at other hospitals", beside.other_hospitals),
                Panel("Calibration at other hospitals", beside.calibration_elsewhere),
            ),
        ),
        Tab("Heatmaps", (Panel("Does the heatmap point right?", performance.pointing, WHOLE),)),
    ),
    "Calibration": (
        Tab(
            "Reliability",
            (
                Panel("Do the probabilities come true?", calibration.reliability),
                Panel("Where the probabilities lie", calibration.films_in_bins),
            ),
            ("finding", "bins"),
        ),
        Tab(
            "Every finding",
            (Panel("Reliability of each finding", calibration.reliability_grid, WHOLE),),
            ("bins",),
        ),
        Tab("Methods", (Panel("Ways to combine the members", calibration.methods, WHOLE),)),
        Tab(
            "Against the prevalence",
            (Panel("Better than the prevalence?", calibration.brier_against_prevalence, WHOLE),),
        ),
        Tab(
            "Calls",
            (
                Panel("Misses: target and observed", calibration.misses),
                Panel("False alarms: target and observed", calibration.false_alarms),
            ),
        ),
    ),
    "Uncertainty": (
        Tab(
            "By finding",
            (
                Panel("Uncertainty against AUROC", uncertainty.against_auroc),
                Panel("What the uncertainty is made of", uncertainty.decomposition),
            ),
        ),
        Tab(
            "Deferral and triage",
            (
                Panel("Error as films are deferred", uncertainty.deferral),
                Panel("What triage catches", uncertainty.triage),
            ),
            ("finding",),
        ),
        Tab(
            "Other films",
            (
                Panel(
                    "Does epistemic uncertainty rise on other films?", uncertainty.on_other_films
                ),
                Panel("What the input gate refuses", uncertainty.gate),
            ),
        ),
        Tab(
            "Disagreement",
            (
                Panel("Does it track the heatmaps' disagreement?", uncertainty.against_heatmaps),
                Panel("Does it tell where radiologists split?", uncertainty.against_radiologists),
            ),
        ),
        Tab(
            "Age calibration",
            (Panel("Age intervals", age.intervals), Panel("Coverage by decade", age.by_decade)),
        ),
        Tab(
            "Age filtering",
            (Panel("Entropy filtering", age.filtering), Panel("Decisions from age", age.decisions)),
        ),
    ),
    "Errors": (
        Tab(
            "Map",
            (
                Panel("Every film", mistakes.film_scatter),
                Panel("Labels against calls", mistakes.confusion),
            ),
            ("finding", "filters"),
        ),
        Tab(
            "Confident errors",
            (
                Panel("Confident errors", mistakes.confident_errors),
                Panel("Likely label errors", mistakes.label_doubts),
            ),
        ),
        Tab("Subgroups", mistakes.SUBGROUPS, ("finding",)),
        Tab(
            "Mistaken for",
            (Panel("Which findings are mistaken for which", mistakes.mistaken_for, WHOLE),),
        ),
    ),
}
COMPARISONS = {
    page: Tab("Comparison", beside.comparison_panels(*figures))
    for page, figures in {
        "Performance": ("auroc", "auprc"),
        "Calibration": ("brier", "ece", "nll"),
        "Uncertainty": ("total", "epistemic"),
        "Errors": ("sensitivity", "specificity"),
    }.items()
}
