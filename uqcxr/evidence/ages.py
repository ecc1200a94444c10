"""HypUC on age: error, coverage after each step of calibration, filtering and mismatches."""

import numpy as np
import pandas as pd

from uqcxr.errors import MissingEvidenceError
from uqcxr.evaluation.bootstrap import mean
from uqcxr.evaluation.curves import remaining_mean
from uqcxr.evaluation.intervals import shares
from uqcxr.evidence.metric_tables import stack, tabulate
from uqcxr.evidence.source import Source, remembered
from uqcxr.uncertainty.hypuc import LEVEL, Ages, Step, band_of, half_width
from uqcxr.uncertainty.stored import Floats, Mask

AGE = "Age"
STEP_TITLES: dict[Step, str] = {
    "members": "As the members give it",
    "global": "One global scale",
    "hyperfine": "A scale for each bin",
}
_LEVELS = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, LEVEL, 0.99])
_LAST_DECADE = 80


@remembered
def age_metrics(source: Source) -> pd.DataFrame:
    ages, stated, known = _ages(source)
    error = np.abs(stated - ages.mean)
    errors = np.column_stack([error, np.where(ages.reliable, error, np.nan)])
    # The wrong age comes from the population that the weights restore, not from the sample.
    chances = source.weights * known
    swapped = np.random.default_rng(0).choice(stated, len(stated), p=chances / chances.sum())
    outcomes = {
        "coverage": error <= half_width(LEVEL) * ages.sigma,
        "band_trees": ages.band == band_of(stated),
        "band_plain": ages.plain_band == band_of(stated),
        "mismatch_own": ages.calibration.mismatched(ages, stated),
        "mismatch_swapped": ages.calibration.mismatched(ages, swapped),
    }
    hits = np.column_stack(list(outcomes.values())) & known[:, None]
    mae, mae_reliable = mean(source.resamples, errors)
    return stack(
        tabulate({"mae": mae, "mae_reliable": mae_reliable}, [AGE]),
        shares(source.resamples, hits, known[:, None], name=AGE, metric=list(outcomes)),
    )


@remembered
def coverage_by_level(source: Source) -> pd.DataFrame:
    """Return the share of ages inside intervals of each promised level, after each step."""
    ages, stated, known = _ages(source)
    reach = np.array([half_width(level) for level in _LEVELS])
    tables = []
    for step, title in STEP_TITLES.items():
        inside = np.abs(stated - ages.mean)[:, None] <= ages.steps[step][:, None] * reach
        tables.append(shares(source.resamples, inside, known[:, None], name=title, level=_LEVELS))
    return stack(*tables)


def coverage_by_step(source: Source) -> pd.DataFrame:
    """Return the 95% interval's coverage and UCE, its gap from 95%, after each step."""
    table = coverage_by_level(source)
    coverage = table[table["level"] == LEVEL].drop(columns="level").assign(metric="coverage")
    below, above = coverage["low"] - LEVEL, coverage["high"] - LEVEL
    uce = coverage.assign(
        metric="uce",
        value=(coverage["value"] - LEVEL).abs(),
        low=np.maximum(below, -above).clip(0),
        high=np.maximum(-below, above),
    )
    return stack(coverage, uce)


@remembered
def coverage_by_decade(source: Source) -> pd.DataFrame:
    ages, stated, known = _ages(source)
    decade = np.minimum(stated // 10 * 10, _LAST_DECADE)
    decades = np.unique(decade[known]).astype(int)
    among = (decade[:, None] == decades) & known[:, None]
    inside = (ages.low <= stated) & (stated <= ages.high)
    names = [f"{d} or over" if d == _LAST_DECADE else f"{d} to {d + 9}" for d in decades]
    return shares(source.resamples, among & inside[:, None], among, name=names, metric="coverage")


@remembered
def error_after_filtering(source: Source) -> pd.DataFrame:
    """Return the mean absolute error once the films of highest entropy are set aside."""
    ages, stated, _ = _ages(source)
    error = np.abs(stated - ages.mean)
    return remaining_mean(error, ages.entropy, source.resamples, np.arange(0, 0.81, 0.1).round(2))


def _ages(source: Source) -> tuple[Ages, Floats, Mask]:
    ages = source.need_scored().assessment.ages
    if ages is None:
        raise MissingEvidenceError("This bundle does not estimate age.")
    stated = source.films["age"].to_numpy(np.float64)
    known = ~np.isnan(stated + ages.mean)
    if not source.weights[known].any():
        raise MissingEvidenceError("The labels of these films state no ages.")
    return ages, stated, known
