"""Fitting calibration, calls and triage to the members' outputs on val."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from uqcxr.bundle.fitted import Assessment, Basis, Fitted, Settings
from uqcxr.bundle.maps import MapSettings
from uqcxr.bundle.outputs import Outputs
from uqcxr.calibration.earlier import abnormality_to_use, anchor_for, thresholds_to_keep
from uqcxr.calibration.skill import check_skill
from uqcxr.errors import CalibrationError
from uqcxr.findings import Finding, display_name, finding_named
from uqcxr.uncertainty.abnormality import fit_abnormality
from uqcxr.uncertainty.calibration import fit_calibration
from uqcxr.uncertainty.conformal import fit_calls
from uqcxr.uncertainty.decomposition import decompose
from uqcxr.uncertainty.disagreement import fit_disagreement
from uqcxr.uncertainty.hypuc import fit_age
from uqcxr.uncertainty.sample import Sample, raked_weights
from uqcxr.uncertainty.stored import Floats
from uqcxr.uncertainty.triage import Triage, fit_triage

LEAST_PATIENTS = 5


def fit(
    val: Outputs,
    settings: Settings | None = None,
    *,
    findings: Sequence[Finding] | None = None,
    maps: MapSettings | None = None,
    previous: Fitted | None = None,
) -> Fitted:
    """Fit everything. `previous`, an earlier fit of the same members, steadies a small site's."""
    settings, findings = settings or Settings(), tuple(findings or map(finding_named, val.findings))
    digest = films_digest(val.films["film"])
    val = answered(val)
    check_labels(val.films, val.findings, settings)
    sample = sample_of(val)
    prevalences = prevalences_in_use(val, settings)
    logits = settings.kept(val.logits, findings)
    check_skill(logits, sample, val.findings, settings.left_out, known_before=previous is not None)

    calibration = fit_calibration(logits, sample, prevalences, *anchor_for(previous, digest))
    parts = decompose(calibration.members(logits), calibration.weights)
    calls = fit_calls(
        parts.probability,
        sample,
        prevalences,
        miss_rate=settings.miss_rate,
        false_alarm_rate=settings.false_alarm_rate,
        kept_below=thresholds_to_keep(val, parts.probability, settings, previous),
    )
    age = fit_age(val.age_means, val.age_sigmas, val.films["age"].to_numpy(np.float64), sample)
    abnormality = fit_abnormality(
        parts.probability, val.abnormal_logits, sample, val.abnormal_labels
    )
    fitted = Fitted(
        findings=findings,
        settings=settings,
        basis=Basis(
            films=len(sample.labels),
            patients=len(set(sample.patients)),
            digest=digest,
            prevalences=sample.prevalences.round(6),
        ),
        calibration=calibration,
        calls=calls,
        disagreement=fit_disagreement(parts, sample.weights),
        age=age or (previous.age if previous else None),
        triage=Triage(urgent_above={}, unfamiliarity_above=None, expected_rate=0),
        abnormality=abnormality_to_use(abnormality, val, parts.probability, previous),
        maps=maps,
    )
    return with_triage_for(fitted, fitted.assess_outputs(val), raked_weights(sample, prevalences))


def with_triage_for(fitted: Fitted, films: Assessment, weights: Floats) -> Fitted:
    """Set triage's limits on these films, whose labels play no part."""
    triage = fit_triage(films.flagging.signals, weights, fitted.settings.review_budget)
    return fitted.model_copy(update={"triage": triage})


def films_digest(names: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(sorted(names)).encode()).hexdigest()[:16]


def check_labels(films: pd.DataFrame, findings: Sequence[str], settings: Settings) -> None:
    """Refuse films from which nothing could be fitted."""
    if (patients := films["patient"].nunique()) < LEAST_PATIENTS:
        raise CalibrationError(
            f"Too few patients are left to calibrate on: {patients}. It takes at least "
            f"{LEAST_PATIENTS}, and several hundred to do it well."
        )
    labels = films[list(findings)].to_numpy()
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


def prevalences_in_use(outputs: Outputs, settings: Settings) -> Floats:
    """Return those that the site gave, and the sample's own for the other findings."""
    own = zip(outputs.findings, sample_of(outputs).prevalences, strict=True)
    return np.array([settings.prevalences.get(finding, seen) for finding, seen in own])
