"""Every chart, by page and tab. The pages and the HTML report both draw from this list."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from uqcxr.plots import (
    age,
    calibration,
    causes,
    comparisons,
    curves,
    mistakes,
    outlines,
    performance,
    uncertainty,
)
from uqcxr.plots.chart import WHOLE, Panel

Control = Literal["finding", "threshold", "bins", "filters", "column"]


class Tab(NamedTuple):
    """A link's `tab` names a tab, or one of its sections, which then comes first."""

    title: str
    controls: tuple[Control, ...]
    sections: Mapping[str, tuple[Panel, ...]]

    @property
    def panels(self) -> tuple[Panel, ...]:
        return self.starting_at(None)

    def starting_at(self, section: str | None) -> tuple[Panel, ...]:
        keys = sorted(self.sections, key=lambda key: key != section)
        return tuple(panel for key in keys for panel in self.sections[key])


_OVERVIEW = {
    "overview": (
        Panel("In short", performance.headlines, WHOLE),
        Panel("What it finds", performance.of_a_hundred),
        Panel("AUROC by finding", performance.auroc_by_finding),
    ),
    "curves": (Panel("ROC", curves.roc), Panel("Precision and recall", curves.precision_recall)),
}
_THRESHOLD = {
    "threshold": (
        Panel("Misses against false alarms", curves.trade_off),
        Panel("In 1,000 films", curves.thousand_films),
    )
}
_OTHERS = {
    "radiologists": (
        Panel("Against the radiologists' majority", comparisons.radiologists_majority),
        Panel("Against independent radiologists", comparisons.independent_radiologists),
        Panel("Any abnormality", comparisons.any_abnormality, WHOLE),
    ),
    "other-hospitals": (
        Panel("AUROC at other hospitals", comparisons.other_hospitals),
        Panel("Calibration at other hospitals", comparisons.calibration_elsewhere),
    ),
    "other-models": (Panel("Against CheXNet", comparisons.chexnet, WHOLE),),
}
_OUTLINES = {
    "heatmaps": (
        Panel("Does the heatmap point right?", outlines.pointing),
        Panel("Do the regions fit?", outlines.overlap),
        Panel("Lungs and heart", outlines.anatomy, WHOLE),
    )
}
_APPENDIX = {
    "table-iii": (Panel("The paper's Table III, extended", performance.table_three, WHOLE),),
    "paper": (Panel("Against the paper", comparisons.the_paper, WHOLE),),
    "members": (
        Panel("Members and the ensemble", performance.members),
        Panel("Gain by ensemble size", performance.ensemble_size),
    ),
    "methods": (Panel("Ways to combine the members", calibration.methods, WHOLE),),
    "age-calibration": (
        Panel("Age intervals", age.intervals),
        Panel("Coverage by decade", age.by_decade),
    ),
    "age-filtering": (
        Panel("Entropy filtering", age.filtering),
        Panel("Decisions from age", age.decisions),
    ),
}
_RELIABILITY = {
    "reliability": (
        Panel("Do the probabilities come true?", calibration.reliability, WHOLE),
        Panel("Where the probabilities lie", calibration.films_in_bins, WHOLE),
    ),
    "every-finding": (Panel("Reliability of each finding", calibration.reliability_grid, WHOLE),),
    "against-the-prevalence": (
        Panel("Better than the prevalence?", calibration.brier_against_prevalence, WHOLE),
    ),
}
_CALLS = {
    "calls": (
        Panel("Misses: target and observed", calibration.misses),
        Panel("False alarms: target and observed", calibration.false_alarms),
    )
}
_UNCERTAINTY = {
    "by-finding": (
        Panel("Uncertainty against AUROC", uncertainty.against_auroc, WHOLE),
        Panel("What the uncertainty is made of", uncertainty.decomposition),
        Panel("Does epistemic uncertainty rise on other films?", uncertainty.on_other_films),
    ),
    "disagreement": (
        Panel("Does it track the heatmaps' disagreement?", uncertainty.against_heatmaps),
        Panel("Does it tell where radiologists split?", uncertainty.against_radiologists),
    ),
}
_TRIAGE = {
    "tiers": (Panel("Films in each tier", uncertainty.tiers, WHOLE),),
    "deferral-and-triage": (
        Panel("Error as films are deferred", uncertainty.deferral),
        Panel("What triage catches", uncertainty.triage),
    ),
    "other-films": (
        Panel("What the input gate refuses", uncertainty.gate),
        Panel("Films with a notice", uncertainty.notices),
    ),
}
_MAP = {
    "map": (
        Panel("Every film", mistakes.film_scatter),
        Panel("Map of the films", mistakes.film_map),
        Panel("Labels against calls", mistakes.confusion, WHOLE),
    )
}
_CAUSES = {
    "slices": (Panel("Where it does worst", causes.slices), Panel("Shortcuts", causes.shortcuts)),
    "subgroups": causes.SUBGROUPS,
    "confident-errors": (
        Panel("Confident errors", mistakes.confident_errors),
        Panel("Likely label errors", mistakes.label_doubts),
    ),
    "mistaken-for": (Panel("Which findings are mistaken for which", mistakes.mistaken_for, WHOLE),),
    "duplicates": (Panel("Near-duplicates across splits", causes.copied, WHOLE),),
}

PAGES: dict[str, tuple[Tab, ...]] = {
    "Performance": (
        Tab("Overview", ("finding",), _OVERVIEW),
        Tab("Threshold", ("finding", "threshold"), _THRESHOLD),
        Tab("Against others", (), _OTHERS),
        Tab("Outlines", (), _OUTLINES),
        Tab("Appendix", (), _APPENDIX),
    ),
    "Calibration": (
        Tab("Reliability", ("finding", "bins"), _RELIABILITY),
        Tab("Calls", (), _CALLS),
    ),
    "Uncertainty": (Tab("By finding", (), _UNCERTAINTY), Tab("Triage", ("finding",), _TRIAGE)),
    "Errors": (
        Tab("Map", ("finding", "filters"), _MAP),
        Tab("Causes", ("finding", "column"), _CAUSES),
    ),
}
COMPARISONS = {
    page: Tab("Comparison", (), {"comparison": comparisons.comparison_panels(*metrics)})
    for page, metrics in {
        "Performance": ("auroc", "auprc"),
        "Calibration": ("brier", "ece", "nll"),
        "Uncertainty": ("total", "epistemic"),
        "Errors": ("sensitivity", "specificity"),
    }.items()
}
