import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

from uqcxr.uncertainty.decomposition import decompose, logit, member_mean, sigmoid

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_agrees_with_scipy_and_epistemic_is_the_mean_divergence():
    members = np.random.default_rng(0).random((5, 7, 3))
    mean = members.mean(0)
    parts = decompose(members)
    divergence = special.rel_entr(members, mean) + special.rel_entr(1 - members, 1 - mean)
    np.testing.assert_allclose(parts.total, stats.bernoulli.entropy(mean))
    np.testing.assert_allclose(parts.aleatoric, stats.bernoulli.entropy(members).mean(0))
    np.testing.assert_allclose(parts.epistemic, divergence.mean(0))


@pytest.mark.parametrize(
    ("members", "aleatoric", "epistemic"),
    [([0, 0], 0, 0), ([1, 1], 0, 0), ([0, 1], 0, np.log(2)), ([0.5, 0.5], np.log(2), 0)],
)
def test_is_exact_at_the_ends_in_float32(members, aleatoric, epistemic):
    parts = decompose(np.array(members, np.float32).reshape(2, 1, 1))
    assert (parts.aleatoric.item(), parts.epistemic.item()) == (aleatoric, epistemic)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(arrays(np.float64, (3, 2, 2), elements=st.floats(0, 1)))
def test_parts_are_never_negative_and_add_up(members):
    parts = decompose(members)
    assert ((parts.low <= parts.probability) & (parts.probability <= parts.high)).all()
    assert min(parts.aleatoric.min(), parts.epistemic.min()) >= 0
    np.testing.assert_allclose(parts.aleatoric + parts.epistemic, parts.total)
    assert parts.total.max() <= np.log(2) + 1e-12


def test_members_that_lack_a_finding_are_left_out():
    members = np.array([[[0.2, np.nan]], [[np.nan, np.nan]], [[0.4, np.nan]]])
    parts = decompose(members)
    np.testing.assert_allclose(parts.probability, [[0.3, np.nan]])
    np.testing.assert_allclose([parts.low, parts.high], [[[0.2, np.nan]], [[0.4, np.nan]]])
    np.testing.assert_allclose(member_mean(members, np.array([3.0, 9, 1])), [[0.25, np.nan]])


def test_extreme_logits_do_not_overflow():
    logits = np.array([-1e4, -30, 0, 30, 1e4], np.float32)
    np.testing.assert_allclose(sigmoid(logits), special.expit(logits.astype(float)), atol=1e-300)
    assert np.isfinite(logit(np.array([0.0, 1.0]))).all()


def test_weighted_epistemic_is_the_mutual_information_between_member_and_label():
    rng = np.random.default_rng(0)
    members, weights = rng.random((4, 4, 3)), rng.dirichlet(np.ones(4), 3).T
    parts = decompose(members, 7 * weights)
    for film, finding in np.ndindex(4, 3):
        present, shares = members[:, film, finding], weights[:, finding]
        joint = shares[:, None] * np.c_[present, 1 - present]
        information = stats.entropy(joint.ravel(), np.outer(shares, joint.sum(0)).ravel())
        assert parts.probability[film, finding] == pytest.approx(joint.sum(0)[0])
        assert parts.epistemic[film, finding] == pytest.approx(information)
    np.testing.assert_array_equal([parts.low, parts.high], [members.min(0), members.max(0)])
