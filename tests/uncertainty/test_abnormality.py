import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from uqcxr.uncertainty.abnormality import fit_abnormality
from uqcxr.uncertainty.sample import Sample

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def simulated(count, seed):
    """Radiologists see more than the labels name, and the members' own logits know of that."""
    rng = np.random.default_rng(seed)
    named, other = rng.normal(0, 1.5, (2, count))
    abnormal = rng.random(count) < expit(named + other)
    findings = np.tile(expit(named - 1.5)[:, None], 2)
    labels = (abnormal[:, None] & (rng.random((count, 2)) < 0.5)).astype(float)
    sample = Sample(labels, rng.uniform(0.5, 1.5, count), np.arange(count))
    return findings, np.stack([other, other * np.nan]), sample, abnormal.astype(float)


def test_it_is_calibrated_to_radiologists_though_half_the_films_have_only_labels():
    *given, opinions = simulated(3000, 0)
    fitted = fit_abnormality(*given, np.where(np.arange(3000) % 2, opinions, np.nan))
    findings, own, _, abnormal = simulated(10_000, 1)
    probability = fitted.probability(findings, own)
    assert fitted.by_radiologists
    assert probability.mean() == pytest.approx(abnormal.mean(), abs=0.03)
    assert roc_auc_score(abnormal, probability) > roc_auc_score(abnormal, findings[:, 0]) + 0.07


def test_the_clear_threshold_misses_two_abnormal_films_in_a_hundred():
    findings, own, _, abnormal = simulated(10_000, 0)
    fits = [fit_abnormality(*simulated(500, seed)) for seed in range(1, 101)]
    clear = np.array([each.probability(findings, own) < each.clear_below for each in fits])
    assert clear[:, abnormal == 1].mean() == pytest.approx(0.02, abs=0.004)
    assert clear[:, abnormal == 0].mean() > 0.2


def test_too_few_abnormal_patients_give_no_threshold_and_none_give_no_fit():
    findings, _, sample, _ = simulated(60, 0)
    fitted = fit_abnormality(findings, None, sample, None)
    assert (fitted.clear_below, fitted.by_radiologists) == (None, False)
    assert fit_abnormality(findings, None, sample, np.zeros(60)) is None
