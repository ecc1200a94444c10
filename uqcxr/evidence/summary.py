"""All of a source's metrics in sections, for the command line and the model card."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence import ages, answers, causes, decisions, outlines, paper, scores, uncertainty
from uqcxr.evidence.metric_tables import ALL, exact, nested, stack
from uqcxr.evidence.source import Source
from uqcxr.findings import display_name
from uqcxr.results import NOT_A_DEVICE

EXTERNAL_POSITIVES = 15


@dataclass(frozen=True, eq=False)
class Section:
    key: str
    title: str
    table: pd.DataFrame


def sections(source: Source) -> Iterator[Section]:
    """Yield each section that the source has the means for."""
    for key, make in _SECTIONS.items():
        with suppress(MissingEvidenceError):
            yield Section(key, *make(source))


def section(source: Source, key: str) -> Section | None:
    with suppress(MissingEvidenceError):
        return Section(key, *_SECTIONS[key](source))
    return None


def to_json(source: Source) -> dict[str, Any]:
    """Return the object that `uqcxr evaluate --json` prints.

    Each section holds its metrics, their `intervals`, and `not_estimable`, the names of those that
    are null. `slices` and `shortcuts` are lists of the rows that `causes` gives, and `duplicates`
    is null where none were sought.
    """
    tables = {each.key: nested(each.table) for each in sections(source)}
    tables["findings"].pop(ALL)
    return {
        "source": source.title,
        "films": len(source.films),
        "patients": source.resamples.patients,
        "bootstrap_samples": source.resamples.samples,
        "thresholds": threshold_note(source),
        "notes": [*source.notes, *source.warnings, *filter(None, [scarcity_note(source)])],
        "notice": NOT_A_DEVICE,
        "macro": tables.pop("macro")[ALL],
        **tables,
        "slices": _records(causes.slices(source)),
        "shortcuts": _records(causes.shortcuts(source)),
        "duplicates": None if source.duplicates is None else _records(source.duplicates),
        "answers": answers.all_answers(source),
    }


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")


def threshold_note(source: Source) -> str:
    if source.stated_thresholds is None:
        return (
            "F1, sensitivity and specificity score each fifth of the patients at the thresholds "
            "with the best F1 on the others; the threshold shown is the best on all."
        )
    if source.has_one_threshold:
        return f"F1, sensitivity and specificity are at a threshold of {source.thresholds[0]:g}."
    return "F1, sensitivity and specificity are at the thresholds with the best F1 on val."


def scarcity_note(source: Source) -> str:
    """Name the findings whose intervals are too narrow, if there are any."""
    if not source.scarce:
        return ""
    names = ", ".join(display_name(finding, in_sentence=True) for finding in source.scarce)
    return f"Intervals are too narrow where only a few patients have the finding: {names}."


_Titled = tuple[str, pd.DataFrame]


def _macro(source: Source) -> _Titled:
    table = scores.full_table(source)
    means = table[table["name"] == ALL]
    title = f"Mean of the findings ({len(source.estimable)} with an AUROC); slope and ratio pooled"
    return title, stack(means, scores.pooled_calibration(source))


def _methods(source: Source) -> _Titled:
    table = scores.by_method(source, "auroc", "ece", "ece_mass", "nll", "brier")
    table = scores.with_f1(source, table, scores.each_method)
    quoted = {metric: np.array([value]) for metric, value in paper.MACRO.items()}
    return "Ways to combine the members", stack(table, exact(quoted, ["The paper (other data)"]))


def _calls(source: Source) -> _Titled:
    decisions.need_calls(source)
    title = "Calls"
    if source.scored:
        settings = source.scored.fitted.settings
        title += (
            f", which aim to miss {settings.miss_rate:.0%} of true findings and to suspect "
            f"{settings.false_alarm_rate:.0%} of absent ones"
        )
    table = decisions.call_rates(source)
    shown = ["missed", "false_alarms", "uncertain", "suspected_right", "unlikely_right"]
    return title, table[table["metric"].isin(shown)]


def _healthy(source: Source) -> _Titled:
    decisions.need_calls(source)
    table = decisions.call_rates(source)
    return "Films labelled with no finding", table[table["metric"] == "healthy_suspected"]


def _within_budget(source: Source) -> _Titled:
    budget = source.need_scored().fitted.settings.review_budget
    title = f"Triage within its budget: flagged films by priority, up to {100 * budget:g}% of all"
    return title, decisions.caught_within_budget(source)


def external(source: Source) -> pd.DataFrame:
    if not source.external:
        raise MissingEvidenceError("The bundle holds no outputs on other hospitals' films.")
    tables = []
    for each in source.external:
        common = scores.common_findings(each, EXTERNAL_POSITIVES)
        area = scores.macro_of(each, "auroc", common)
        sizes = {"films": np.array([len(each.films)]), "findings": np.array([len(common)])}
        table = stack(exact(sizes, [ALL]), area, scores.pooled_calibration(each))
        tables.append(table.assign(name=each.title))
    return stack(*tables)


def _aggregate(name: str, title: str) -> Callable[[Source], _Titled]:
    def make(source: Source) -> _Titled:
        table = source.aggregate(name)
        if "reader" in table:
            means = table[table["name"] == ALL]
            table = means.assign(name=means["reader"])
        films = f" ({table['films'].iloc[0]:,} films)" if "films" in table else ""
        return title + films, table

    return make


def _anatomy(source: Source) -> _Titled:
    table = outlines.anatomy(source)
    return f"Lungs and heart, on {outlines.anatomy_sample(table).lower()}", table


def _heatmaps(source: Source) -> _Titled:
    table = uncertainty.heatmap_correlation(source)
    title = "Does epistemic uncertainty track the members' heatmap disagreement?"
    return title, table[table["name"] == ALL]


_SECTIONS: dict[str, Callable[[Source], _Titled]] = {
    "macro": _macro,
    "findings": lambda source: ("Each finding", scores.full_table(source)),
    "methods": _methods,
    "members": lambda source: (
        "Members, and the ensemble's difference from their mean",
        scores.with_f1(source, scores.by_member(source), scores.each_member),
    ),
    "calls": _calls,
    "healthy": _healthy,
    "triage": lambda source: (
        "Triage, beside other ways to flag as many films",
        decisions.triage_yield(source),
    ),
    "tiers": lambda source: ("Tiers", decisions.tier_shares(source)),
    "triage_within_budget": _within_budget,
    "pointing": lambda source: ("Heatmaps against radiologists' boxes", outlines.pointing(source)),
    "overlap": lambda source: ("Regions against radiologists' boxes", outlines.overlap(source)),
    "anatomy": _anatomy,
    "age": lambda source: ("Age from the film", ages.age_metrics(source)),
    "age_steps": lambda source: ("Age intervals after each step", ages.coverage_by_step(source)),
    "age_decades": lambda source: ("Age intervals by decade", ages.coverage_by_decade(source)),
    "gate": lambda source: ("The input gate", decisions.gate_refusals(source)),
    "notices": lambda source: ("Notices", decisions.notices(source)),
    "external": lambda source: (
        f"Other hospitals; AUROC over findings with {EXTERNAL_POSITIVES} or more positives",
        external(source),
    ),
    "chexnet": _aggregate("chexnet", "Against CheXNet, on the same films"),
    "radiologists": _aggregate(
        "radiologists", "Against the radiologists' majority, findings with 25 or more positives"
    ),
    "abnormal": _aggregate("abnormal", "Any abnormality, against the radiologists' majority"),
    "readers": _aggregate("readers", "Against radiologists who are not part of that majority"),
    "label_doubts": _aggregate("label_doubts", "Labels that the model doubts"),
    "epistemic": lambda source: (
        "Does epistemic uncertainty rise on other films?",
        uncertainty.epistemic_elsewhere(source),
    ),
    "heatmaps": _heatmaps,
    "disputes": _aggregate("disputes", "Does aleatoric uncertainty tell where radiologists split?"),
}
