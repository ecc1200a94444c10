from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from tests.uncertainty.simulated import simulated_outputs
from uqcxr.calibration.fitting import sample_of
from uqcxr.uncertainty.calibration import METHOD_TITLES, fit_calibration
from uqcxr.uncertainty.sample import Sample, raked_weights
from uqcxr.uncertainty.scaling import Shrinkage, choose_shrinkage, fit_scaling

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def calibrate(outputs):
    sample = sample_of(outputs)
    return fit_calibration(outputs.logits.astype(float), sample, sample.prevalences)


@pytest.fixture(scope="module")
def val():
    return simulated_outputs(1500, noise=1.0)


@pytest.fixture(scope="module")
def calibration(val):
    return calibrate(val)


@pytest.fixture(scope="module")
def unseen():
    return simulated_outputs(5000, seed=1, noise=1.0)


def test_without_shrinkage_one_member_gets_scikit_learns_lines():
    outputs = simulated_outputs(2000, members=1)
    loose = Shrinkage(slope_sd=1e3, intercept_sd=1e3)
    scaling = fit_scaling(outputs.logits.astype(float), sample_of(outputs), loose)
    for finding in (0, 13):
        oracle = LogisticRegression(C=1e9, tol=1e-8).fit(
            outputs.logits[0][:, [finding]].astype(float),
            outputs.labels[:, finding],
            outputs.weights,
        )
        assert scaling.slopes[0, finding] == pytest.approx(oracle.coef_.item(), abs=2e-3)
        assert scaling.intercepts[0, finding] == pytest.approx(oracle.intercept_.item(), abs=2e-3)


def test_the_mean_is_calibrated_on_new_films(calibration, unseen):
    probability = calibration.compare(unseen.logits)[calibration.method]
    line = LogisticRegression(C=1e9).fit(logit(probability).reshape(-1, 1), unseen.labels.ravel())
    assert line.coef_.item() == pytest.approx(1, abs=0.06)
    assert unseen.labels.sum() / probability.sum() == pytest.approx(1, abs=0.06)


def test_members_end_on_one_scale(calibration, unseen):
    levels = calibration.members(unseen.logits).mean((1, 2))
    assert np.ptp(levels) < 0.005 < 0.1 < np.ptp(expit(unseen.logits).mean((1, 2)))


def test_one_call_gives_every_method(calibration, unseen):
    methods = calibration.compare(unseen.logits, unseen.dropout_logits)
    assert list(methods) == list(METHOD_TITLES)
    np.testing.assert_allclose(methods["single"], expit(unseen.logits[0]), rtol=1e-5)
    np.testing.assert_allclose(methods["plain"], expit(unseen.logits).mean(0), rtol=1e-5)
    np.testing.assert_allclose(methods["dropout"], expit(unseen.dropout_logits).mean(0), rtol=1e-5)
    loss = {name: log_loss(unseen.labels.ravel(), p.ravel()) for name, p in methods.items()}
    assert max(loss["calibrated"], loss["weighted"], loss["stacked"]) < loss["temperature"]
    assert loss["temperature"] < loss["plain"] < loss["single"]


def test_temperature_agrees_with_scipy(calibration, val):
    def loss(temperature):
        logits = val.logits[0] / temperature
        return val.weights @ (np.logaddexp(0, logits) - val.labels * logits).sum(1)

    best = optimize.minimize_scalar(loss, bounds=(0.05, 5), method="bounded").x
    assert calibration.temperatures[0] == pytest.approx(best, rel=1e-3)


def test_weighting_and_stacking_discount_a_useless_member(val):
    logits = val.logits.copy()
    logits[2] = np.random.default_rng(0).permutation(logits[2])
    calibration = calibrate(replace(val, logits=logits))
    np.testing.assert_allclose(calibration.weights.sum(0), 1, atol=1e-5)
    assert (calibration.weights[2] < 0.8 * calibration.weights[:2].min(0)).all()
    assert calibration.stacking[2] < min(calibration.stacking[:2])
    assert (calibration.scaling.slopes > 0).all()


def test_a_member_that_alone_sees_one_finding_counts_most_there(val):
    logits = val.logits.copy()
    logits[:2, :, 0] = logits[:2, ::-1, 0]
    weights = calibrate(replace(val, logits=logits)).weights
    assert weights[2, 0] > 0.5 > weights[2, 1:].mean()


def test_cross_validation_loosens_the_shrinkage_only_where_findings_differ():
    outputs = simulated_outputs(1500, members=1, noise=0)
    logits, sample = outputs.logits.astype(float), sample_of(outputs)
    alike = choose_shrinkage(logits, sample)
    unlike = choose_shrinkage(logits + np.resize([0.5, -0.5], 14), sample)
    assert alike.intercept_sd < unlike.intercept_sd


def test_no_patient_is_in_two_folds(val):
    sample = sample_of(val)
    folds = sample.folds(5)
    assert (np.sum(folds, axis=0) == 1).all()
    assert sum(len(set(sample.patients[fold])) for fold in folds) == len(set(sample.patients))


def test_weights_restore_the_prevalence_of_an_enriched_sample():
    outputs = simulated_outputs(4000, members=1)
    chance = np.where(outputs.labels[:, :4].any(1), 1, 0.2)
    enriched = replace(outputs, films=outputs.films.assign(weight=7 / chance))
    enriched = enriched.take(np.random.default_rng(0).random(4000) < chance)
    expected = calibrate(enriched).members(outputs.logits)[0, :, :4].mean()
    assert enriched.labels[:, :4].mean() > 1.8 * expected
    assert expected == pytest.approx(outputs.labels[:, :4].mean(), rel=0.1)


def test_raking_reaches_the_prevalences(val):
    sample = sample_of(val)
    wanted = sample.prevalences * np.resize([3, 0.5, 1], 14)
    raked = Sample(sample.labels, raked_weights(sample, wanted), sample.patients)
    np.testing.assert_allclose(raked.prevalences, wanted, rtol=1e-3)
