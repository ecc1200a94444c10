"""What `uqcxr calibrate` prints: what was fitted, and how it does on held-out patients."""

import numpy as np
import pandas as pd

from uqcxr.bundle import Bundle
from uqcxr.bundle.fitted import Fitted
from uqcxr.bundle.outputs import Outputs
from uqcxr.calibration.fitting import answered, prevalences_in_use, sample_of
from uqcxr.evaluation import metrics
from uqcxr.evaluation.bootstrap import Resamples, affordable_samples
from uqcxr.evaluation.intervals import intervals
from uqcxr.findings import display_name
from uqcxr.uncertainty.conformal import NEGATIVE, POSITIVE, UNCERTAIN, Calls
from uqcxr.uncertainty.decomposition import member_mean, sigmoid
from uqcxr.uncertainty.hypuc import LEAST_AGED_PATIENTS
from uqcxr.uncertainty.sample import raked_weights
from uqcxr.uncertainty.stored import Floats, Mask

_RESAMPLED_FILMS = 5_000_000


def report(bundle: Bundle, previous: Fitted | None) -> str:
    held_out = answered(bundle.outputs("test")) if "test" in bundle.output_names else None
    if held_out is None or held_out.films.empty:
        comparison = "No patient is held out, so there is no before and after. Mark some as test."
    else:
        comparison = _before_and_after(held_out, previous, bundle.fitted)
    summary = "\n".join([*_describe(bundle.fitted), *_limits(bundle)])
    return "\n\n".join(
        [summary, _thresholds(bundle.fitted.calls, bundle.finding_names), comparison]
    )


def _describe(fitted: Fitted) -> list[str]:
    settings = fitted.settings
    lines = [
        f"Fitted on {fitted.basis.films:,} films of {fitted.basis.patients:,} patients.",
        f"Targets: {100 * settings.miss_rate:g}% of true findings called unlikely, "
        f"{100 * settings.false_alarm_rate:g}% of absent ones suspected, "
        f"{100 * settings.review_budget:g}% of films flagged.",
    ]
    if fitted.triage.expected_rate > settings.review_budget:
        lines.append(
            f"{fitted.triage.expected_rate:.1%} of films will be flagged, more than the budget: "
            "suspected findings, incomplete films, children and age mismatches always are."
        )
    return lines


def _limits(bundle: Bundle) -> list[str]:
    """Say what this bundle cannot show, and why."""
    fitted, names, lines = bundle.fitted, bundle.finding_names, []
    if len(bundle.members) == 1:
        lines.append("With one member there is no spread, epistemic uncertainty or disagreement.")
    if not any(member.has_age for member in bundle.members):
        lines.append("No age is estimated: no member has an age head.")
    elif fitted.age is None:
        lines.append(
            f"No age is estimated: that takes {LEAST_AGED_PATIENTS} patients of known age."
        )
    learned = [f for f in names if any(f in member.findings for member in bundle.members)]
    if unlearned := [f for f in names if f not in learned]:
        lines.append(f"Not shown, as no member learned them: {_listed(unlearned)}.")
    if left_out := list(fitted.settings.left_out):
        lines.append(f"Left out on request: {_listed(left_out)}.")
        learned = [name for name in learned if name not in left_out]
    if not bundle.has_maps:
        lines.append("This model gives no heatmaps, and so no outlines.")
    elif outlined := [name for name in fitted.outlined if name in learned]:
        lines.append(f"Outlined, as their outlines proved right: {_listed(outlined)}.")
    elif fitted.maps:
        lines.append("No finding is outlined: none had enough boxes with the map's peak in them.")
    else:
        lines.append("No finding is outlined: that takes boxes on the films that are fitted on.")
    if kept := [names[index] for index in fitted.calls.kept if names[index] in learned]:
        lines.append(
            f"Too few verdicts to move the threshold for unlikely, so it is kept: {_listed(kept)}."
        )
    never = np.array(names)[np.isnan(fitted.basis.prevalences)]
    if unlabelled := [name for name in learned if name in never and name not in kept]:
        probabilities = "stay as they were" if fitted.calibration.anchor else "are unchecked"
        lines.append(
            f"Never labelled, so always called not excluded: {_listed(unlabelled)}. "
            f"Their probabilities {probabilities}."
        )
    reasons = (fitted.why_never(f) for f in learned if f not in unlabelled)
    return lines + [reason for reason in reasons if reason]


def _listed(findings: list[str]) -> str:
    return ", ".join(display_name(finding, in_sentence=True) for finding in findings)


def _thresholds(calls: Calls, names: tuple[str, ...]) -> str:
    """A row for each labelled finding, with the patients that its figures rest on."""
    suspected = POSITIVE - NEGATIVE
    columns = {
        "patients with it": calls.patients_with,
        "unlikely below": [_shown(each, ".3%") for each in calls.negative_below],
        "suspected above": [_shown(each, ".1%") for each in calls.positive_above],
        "then right": [_shown(each, ".0%") for each in calls.present_shares[suspected]],
    }
    table = pd.DataFrame(columns, index=list(map(display_name, names)))
    if calls.patients_called is not None:
        table["of patients"] = calls.patients_called[suspected].astype(int)
    return table[np.add(calls.patients_with, calls.patients_without) > 0].to_string()


def _before_and_after(test: Outputs, previous: Fitted | None, fitted: Fitted) -> str:
    heading = (
        f"On {len(test.films):,} held-out films of {test.films['patient'].nunique():,} patients"
    )
    weights = test.weights
    if fitted.settings.prevalences:
        sample = sample_of(test)
        weights = raked_weights(sample, prevalences_in_use(test, fitted.settings))
        heading += ", reweighted to your prevalences"
    columns = {"before" if previous else "uncalibrated": previous, "after": fitted}
    figures = {name: _figures(each, test, weights) for name, each in columns.items()}
    table = pd.DataFrame(figures, index=list(figures["after"])).fillna("-")

    samples = affordable_samples(len(weights), _RESAMPLED_FILMS)
    resamples = Resamples(test.films["patient"], weights, samples)
    before, after = (
        metrics.macro(metrics.brier(test.labels, _probability(each, test), resamples))
        for each in columns.values()
    )
    change = intervals(after - before).iloc[0]
    return (
        f"{heading}:\n{table.to_string(col_space=9)}\n"
        f"The Brier score changed by {change['value']:+.4f} "
        f"(95% interval {change['low']:+.4f} to {change['high']:+.4f}); lower is better."
    )


def _probability(fitted: Fitted | None, test: Outputs) -> Floats:
    return fitted.assess_outputs(test).probability if fitted else member_mean(sigmoid(test.logits))


def _figures(fitted: Fitted | None, test: Outputs, weights: Floats) -> dict[str, str]:
    probability = _probability(fitted, test)
    scored = test.labels, probability, weights
    figures = {
        "Calibration error (ECE)": _shown(metrics.macro(metrics.ece(*scored)), ".4f"),
        "Calibration slope": _shown(metrics.calibration_slope(*scored), ".2f"),
        "Observed over expected": _shown(metrics.observed_over_expected(*scored), ".2f"),
        "Brier score": _shown(metrics.macro(metrics.brier(*scored)), ".4f"),
        "  of answering with the prevalence": _shown(
            metrics.macro(metrics.prevalence_brier(*scored)), ".4f"
        ),
    }
    if fitted is None:
        return figures
    answers, learned = fitted.assess_outputs(test), ~np.isnan(probability)

    def share(call: int, among: Mask) -> str:
        cells = weights[:, None] * (among & learned)
        return _shown(cells[answers.calls == call].sum() / (cells.sum() or np.nan), ".1%")

    return figures | {
        "True findings called unlikely": share(NEGATIVE, test.labels == 1),
        "Absent findings suspected": share(POSITIVE, test.labels == 0),
        "Calls that are uncertain": share(UNCERTAIN, learned),
        "Films flagged": f"{np.average(answers.flagged, weights=weights):.1%}",
    }


def _shown(value: Floats | float, style: str) -> str:
    return "-" if np.isnan(value) else format(float(value), style)
