"""Fitting calibration, calls and triage to the members' outputs on val."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd

from uqcxr.bundle.fitted import Basis, Fitted, Settings, gather_signals
from uqcxr.bundle.outputs import Outputs
from uqcxr.errors import CalibrationError
from uqcxr.findings import FINDINGS, display_name
from uqcxr.uncertainty.calibration import fit_calibration
from uqcxr.uncertainty.conformal import fit_calls
from uqcxr.uncertainty.decomposition import decompose
from uqcxr.uncertainty.disagreement import fit_disagreement
from uqcxr.uncertainty.hypuc import fit_age
from uqcxr.uncertainty.sample import Sample, raked_weights
from uqcxr.uncertainty.scaling import Scaling
from uqcxr.uncertainty.stored import Floats
from uqcxr.uncertainty.triage import fit_triage

LEAST_PATIENTS = 5


def fit(
    val: Outputs, settings: Settings | None = None, *, previous: Fitted | None = None
) -> Fitted:
    """Fit everything. `previous`, an earlier fit of the same members, steadies a small site's."""
    settings = settings or Settings()
    digest = films_digest(val.films["film"])
    val = answered(val)
    check_labels(val.films, settings)
    sample = sample_of(val)
    prevalences = prevalences_in_use(sample, settings)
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


def check_labels(films: pd.DataFrame, settings: Settings) -> None:
    """Refuse films from which nothing could be fitted."""
    if (patients := films["patient"].nunique()) < LEAST_PATIENTS:
        raise CalibrationError(
            f"Too few patients are left to calibrate on: {patients}. It takes at least "
            f"{LEAST_PATIENTS}, and several hundred to do it well."
        )
    labels = films[list(FINDINGS)].to_numpy()
    if not ((labels == 1).any() and (labels == 0).any()):
        raise CalibrationError(
            "Calibration needs findings marked present and findings marked absent, "
            "and the films to calibrate on do not have both."
        )
    for finding in settings.prevalences:
        if films[finding].nunique() < 2:
            raise CalibrationError(
                f"{display_name(finding)} cannot be moved to another prevalence: the films to "
                "calibrate on do not show it both present and absent. Leave it out of the table."
            )


def sample_of(outputs: Outputs) -> Sample:
    return Sample(outputs.labels, outputs.weights, outputs.films["patient"].factorize(sort=True)[0])


def answered(outputs: Outputs) -> Outputs:
    """Leave out films of no weight, and those that the gate refuses, which get no answer."""
    return outputs.take(~outputs.refused & (outputs.weights > 0))


def prevalences_in_use(sample: Sample, settings: Settings) -> Floats:
    """Return those that the site gave, and the sample's own for the other findings."""
    own = zip(FINDINGS, sample.prevalences, strict=True)
    return np.array([settings.prevalences.get(finding, seen) for finding, seen in own])


def _anchor(previous: Fitted | None, digest: str) -> Scaling | None:
    """Shrink towards the members' first calibration, so that no film is counted twice."""
    if previous is None:
        return None
    if previous.basis.digest == digest:
        return previous.calibration.anchor
    return previous.calibration.anchor or previous.calibration.scaling
