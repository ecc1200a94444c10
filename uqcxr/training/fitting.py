"""Fitting calibration, calls and triage to the members' outputs on val."""

import hashlib
from collections.abc import Iterable

import numpy as np

from uqcxr.errors import CalibrationError
from uqcxr.findings import FINDINGS, display_name
from uqcxr.fitted import Basis, Fitted, Settings, gather_signals
from uqcxr.outputs import Outputs
from uqcxr.triage import fit_triage
from uqcxr.uncertainty.calibration import fit_calibration
from uqcxr.uncertainty.conformal import fit_calls
from uqcxr.uncertainty.decomposition import decompose
from uqcxr.uncertainty.disagreement import fit_disagreement
from uqcxr.uncertainty.hypuc import fit_age
from uqcxr.uncertainty.sample import Sample, raked_weights
from uqcxr.uncertainty.scaling import Scaling
from uqcxr.uncertainty.stored import Floats

LEAST_PATIENTS = 5


def fit(
    val: Outputs, settings: Settings | None = None, *, previous: Fitted | None = None
) -> Fitted:
    """Fit everything. `previous`, an earlier fit of the same members, steadies a site's small set.

    Films that the gate refuses are left out, since the product gives no answer for them.
    """
    settings = settings or Settings()
    digest = films_digest(val.films["film"])
    val = val.take(~val.refused & (val.weights > 0))
    sample = _sample(val)
    prevalences = _prevalences_in_use(sample, settings)
    logits, stated_ages = val.logits.astype(np.float64), val.films["age"].to_numpy(np.float64)

    calibration = fit_calibration(logits, sample, prevalences, _anchor(previous, digest))
    parts = decompose(calibration.members(logits))
    calls = fit_calls(
        parts.probability,
        sample,
        prevalences,
        miss_rate=settings.miss_rate,
        false_alarm_rate=settings.false_alarm_rate,
    )
    disagreement = fit_disagreement(parts, sample.weights)
    age = fit_age(val.age_means, val.age_sigmas, stated_ages, sample)
    if age is None and previous is not None:
        age = previous.age
    ages = age.estimate(val.age_means, val.age_sigmas) if age else None
    signals = gather_signals(parts, calls, disagreement, ages, stated_ages, val.unfamiliarity)
    return Fitted(
        settings=settings,
        basis=Basis(
            films=len(sample.labels),
            patients=len(set(sample.patients)),
            digest=digest,
            prevalences=sample.prevalences.round(6),
        ),
        calibration=calibration,
        calls=calls,
        disagreement=disagreement,
        age=age,
        triage=fit_triage(signals, raked_weights(sample, prevalences), settings.review_budget),
    )


def films_digest(names: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(names)).encode()).hexdigest()[:16]


def _sample(val: Outputs) -> Sample:
    patients, distinct = val.films["patient"].factorize(sort=True)
    if len(distinct) < LEAST_PATIENTS:
        raise CalibrationError(
            f"Only {len(distinct)} patients have a film to calibrate on. It takes at least "
            f"{LEAST_PATIENTS}, and several hundred to do it well."
        )
    learned = np.where(np.isnan(val.logits).all(0), np.nan, val.labels)
    if not ((learned == 1).any() and (learned == 0).any()):
        raise CalibrationError(
            "Calibration needs films with and films without a finding that the members know, "
            "and these labels do not have both."
        )
    return Sample(val.labels, val.weights, patients)


def _prevalences_in_use(sample: Sample, settings: Settings) -> Floats:
    prevalences = sample.prevalences
    for finding, prevalence in settings.prevalences.items():
        if not 0 < prevalences[FINDINGS.index(finding)] < 1:
            raise CalibrationError(
                f"{display_name(finding)} cannot be moved to another prevalence: the films to "
                "calibrate on do not show it both present and absent. Leave it out of the table."
            )
        prevalences[FINDINGS.index(finding)] = prevalence
    return prevalences


def _anchor(previous: Fitted | None, digest: str) -> Scaling | None:
    """Shrink towards the members' first calibration, so that no film is counted twice."""
    if previous is None:
        return None
    if previous.basis.digest == digest:
        return previous.calibration.anchor
    return previous.calibration.anchor or previous.calibration.scaling
