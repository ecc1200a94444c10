import numpy as np
import pytest
from scipy import stats

from uqcxr.evaluation import metrics
from uqcxr.evaluation.bootstrap import Resamples
from uqcxr.evaluation.intervals import intervals, recentred, shares


def test_intervals_cover_the_true_auroc_when_patients_repeat():
    """Four copies of each film: a bootstrap of films would cover about two thirds."""
    generator = np.random.default_rng(0)
    labels = (generator.random((150, 300)) < 0.4).astype(float)
    scores = labels + generator.normal(size=labels.shape)
    patients = np.repeat(np.arange(150), 4)
    resamples = Resamples(patients, np.ones(600), samples=300)
    table = intervals(metrics.auroc(labels[patients], scores[patients], resamples))
    truth = stats.norm.cdf(1 / np.sqrt(2))
    assert 0.90 < ((table["low"] < truth) & (truth < table["high"])).mean() < 0.99


@pytest.mark.parametrize("films", [9, 90])
def test_no_miss_among_nine_patients_gets_wilsons_interval(films):
    resamples = Resamples(np.arange(films) % 9, np.ones(films), samples=50)
    row = shares(resamples, np.zeros((films, 1)), np.ones((films, 1))).iloc[0]
    assert row["high"] == pytest.approx(stats.binomtest(0, 9).proportion_ci(method="wilson").high)
    assert (row["value"], row["count"], row["of"]) == (0, 0, films)


def test_a_share_of_nothing_is_not_estimable():
    resamples = Resamples(np.arange(9), np.ones(9), samples=50)
    table = shares(resamples, np.zeros((9, 1)), np.zeros((9, 1)))
    assert table[["value", "low", "high"]].isna().all(axis=None)


def test_recentring_keeps_the_figure_and_the_spread():
    assert recentred(np.array([1.0, 2.5, 3.0, 3.5])).tolist() == [1.0, 0.5, 1.0, 1.5]
