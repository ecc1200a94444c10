"""Recalibrating on verdicts, which are of the flagged films and of a small audit."""

from dataclasses import replace

import numpy as np
import pytest

from tests.uncertainty.simulated import simulated_outputs
from uqcxr.bundle.fitted import Settings
from uqcxr.calibration.fitting import fit
from uqcxr.review.labelling import weigh
from uqcxr.uncertainty.conformal import NEGATIVE


def simulated(films, seed, shift=-0.7):
    outputs = simulated_outputs(films, 1, seed=seed, shift=shift)
    return replace(
        outputs, age_means=outputs.age_means * np.nan, age_sigmas=outputs.age_sigmas * np.nan
    )


@pytest.fixture(scope="module")
def shipped():
    return fit(simulated(8000, 0, shift=0), Settings(false_alarm_rate=0.005))


@pytest.fixture(scope="module")
def unseen():
    return simulated(20_000, 1)


def verdicts(shipped, films, seed, *, audit_share):
    site = simulated(films, seed)
    answers, rng = shipped.assess_outputs(site), np.random.default_rng(seed)
    order = np.argsort(-answers.priority)
    audit = np.where(rng.random(films) < audit_share, "audit", "unflagged")
    queues = np.where(answers.flagged, "flagged", audit)[order]
    weighting = weigh(queues, queues != "unflagged")
    weights = weighting.weights[order.argsort()]
    films = site.films.assign(weight=weights, sample_gap=weighting.gap)
    return replace(site, films=films).take(weights > 0)


def missed(fitted, unseen):
    """Return the shares of urgent findings called unlikely, and of abnormal films under `clear`."""
    answers, present = fitted.assess_outputs(unseen), unseen.labels == 1
    calls = answers.calls[present & answers.flagging.signals.is_urgent]
    clear = answers.abnormal < (fitted.abnormality.clear_below or 0)
    return (calls == NEGATIVE).mean(), clear[present.any(1)].mean()


@pytest.mark.parametrize("audit_share", [0, 0.05])
def test_a_small_site_keeps_the_thresholds_and_so_misses_no_more(shipped, unseen, audit_share):
    before, after = missed(shipped, unseen), []
    for seed in range(2, 6):
        fitted = fit(verdicts(shipped, 1000, seed, audit_share=audit_share), previous=shipped)
        assert len(fitted.calls.kept) == 14
        after.append(missed(fitted, unseen))
    assert np.mean(after, 0) == pytest.approx(before, abs=0.012)
    assert np.max(after, 0)[0] < 0.12


def test_flagged_films_alone_would_set_thresholds_that_miss_far_more(shipped, unseen):
    site = verdicts(shipped, 4000, 2, audit_share=0)
    unguarded = fit(replace(site, films=site.films.drop(columns="sample_gap")), previous=shipped)
    assert np.greater(missed(unguarded, unseen), (0.15, 0.05)).all()
    first = fit(site)
    assert np.isnan(first.calls.negative_below).all()
    assert first.abnormality.clear_below is None


def test_a_large_site_gets_thresholds_of_its_own_that_keep_the_target(shipped, unseen):
    fitted = fit(verdicts(shipped, 12_000, 2, audit_share=0.1), previous=shipped)
    assert not fitted.calls.kept
    findings, abnormal = missed(fitted, unseen)
    assert findings == pytest.approx(0.1, abs=0.035)
    assert abnormal < 0.035
