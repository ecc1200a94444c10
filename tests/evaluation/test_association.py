import numpy as np
import pytest
from scipy import stats

from uqcxr.evaluation.association import correlation_of_findings, rank_correlation


def test_rank_correlation_is_spearmans():
    first, noise = np.random.default_rng(0).normal(size=(2, 200, 1))
    second = np.exp(first + noise).round(1)
    assert rank_correlation(first, second, np.ones(200)) == pytest.approx(
        [stats.spearmanr(first, second).statistic]
    )


def test_a_common_cause_is_taken_out():
    cause, one, other = np.random.default_rng(0).normal(size=(3, 3000, 1))
    arrays = cause + one / 2, np.exp(cause + other / 2), np.ones(3000)
    assert rank_correlation(*arrays) > 0.7
    assert rank_correlation(*arrays, given=[cause]) == pytest.approx([0], abs=0.05)


def test_correlation_over_findings_is_pearsons_and_its_partial():
    x, y, z = np.random.default_rng(0).normal(size=(3, 14)).cumsum(0)
    theirs = stats.pearsonr(x, y)
    assert list(correlation_of_findings(x, y).values()) == pytest.approx(
        [theirs.statistic, *theirs.confidence_interval()]
    )
    precision = np.linalg.inv(np.corrcoef([x, y, z]))
    assert correlation_of_findings(x, y, z)["value"] == pytest.approx(
        -precision[0, 1] / np.sqrt(precision[0, 0] * precision[1, 1])
    )
