import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from uqcxr.uncertainty.decomposition import decompose
from uqcxr.uncertainty.disagreement import fit_disagreement

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def members(seed, *, count=5, spread=1.0):
    """The members' log-odds lie further apart the less likely the finding is."""
    rng = np.random.default_rng(seed)
    centre = rng.normal(-3, 1.3, (3000, 2))
    noise = spread * 0.3 * np.exp(-0.15 * centre) * rng.normal(size=(count, *centre.shape))
    return decompose(expit(centre + noise))


def ranks(fitted_on, parts):
    disagreement = fit_disagreement(fitted_on, np.ones(3000))
    return disagreement.rank(disagreement.excess(parts))


def test_the_rank_is_even_at_every_probability_though_epistemic_is_not():
    parts = members(1)
    rank = ranks(members(0), parts)
    assert stats.spearmanr(parts.probability.ravel(), parts.epistemic.ravel()).statistic > 0.5
    for films in (parts.probability < 0.02, parts.probability > 0.15):
        assert rank[films].mean() == pytest.approx(0.5, abs=0.05)
        assert (rank[films] > 0.9).mean() == pytest.approx(0.1, abs=0.04)


def test_members_twice_as_far_apart_rank_high():
    assert np.median(ranks(members(0), members(1, spread=2))) > 0.95


def test_a_single_member_has_no_rank():
    assert np.isnan(ranks(members(0, count=1), members(1, count=1))).all()
