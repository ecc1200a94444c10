"""What `uqcxr calibrate` prints: what was fitted, and how it does on held-out patients."""

import numpy as np
import pandas as pd

from uqcxr.bundle import Bundle
from uqcxr.evaluation import metrics
from uqcxr.evaluation.bootstrap import Resamples, affordable_samples
from uqcxr.evaluation.intervals import intervals
from uqcxr.findings import FINDINGS
from uqcxr.fitted import Fitted
from uqcxr.outputs import Outputs
from uqcxr.training.fitting import answered, sample_of
from uqcxr.uncertainty.conformal import NEGATIVE, POSITIVE, UNCERTAIN
from uqcxr.uncertainty.decomposition import member_mean, sigmoid
from uqcxr.uncertainty.sample import raked_weights
from uqcxr.uncertainty.stored import Floats, Mask

_RESAMPLED_FILMS = 5_000_000


def report(bundle: Bundle, previous: Fitted | None) -> str:
    held_out = answered(bundle.outputs("test")) if "test" in bundle.output_names else None
    if held_out is None or held_out.films.empty:
        comparison = "No patient is held out, so there is no before and after. Mark some as test."
    else:
        comparison = _before_and_after(held_out, previous, bundle.fitted)
    return "\n".join([*_describe(bundle.fitted), "", comparison])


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
            f"Children and age mismatches alone are {fitted.triage.expected_rate:.1%} of films, "
            "so the budget leaves no room to flag urgent findings. Raise --review-budget."
        )
    if fitted.age is None:
        lines.append("No age is estimated: that takes an age head and 50 patients of known age.")
    return lines + [why for finding in FINDINGS if (why := fitted.calls.why_never(finding))]


def _before_and_after(test: Outputs, previous: Fitted | None, fitted: Fitted) -> str:
    heading = (
        f"On {len(test.films):,} held-out films of {test.films['patient'].nunique():,} patients"
    )
    weights = test.weights
    if given := fitted.settings.prevalences:
        sample = sample_of(test)
        wanted = [given.get(*pair) for pair in zip(FINDINGS, sample.prevalences, strict=True)]
        weights = raked_weights(sample, np.array(wanted))
        heading += ", reweighted to your prevalences"
    columns = {"before" if previous else "uncalibrated": previous, "after": fitted}
    table = pd.DataFrame({name: _figures(each, test, weights) for name, each in columns.items()})
    table = table.reindex(_figures(fitted, test, weights).keys()).fillna("-")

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
    return member_mean(fitted.calibration.members(test.logits) if fitted else sigmoid(test.logits))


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
