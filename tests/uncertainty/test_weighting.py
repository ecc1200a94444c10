import numpy as np
import pytest
from scipy import optimize
from scipy.special import expit, softmax
from sklearn.metrics import log_loss

from uqcxr.uncertainty.decomposition import decompose
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.weighting import _most_likely, fit_finding_weights

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def simulated(seed, sight):
    """Each calibrated member sees the true log-odds, or with `sight` 0, knows the prevalence."""
    rng = np.random.default_rng(seed)
    truth = expit(rng.normal(-1.5, 2, (1500, sight.shape[1])))
    members = np.where(sight[:, None], truth, truth.mean(0))
    labels = (rng.random(truth.shape) < truth).astype(float)
    return members, Sample(labels, np.ones(1500), np.arange(1500))


@pytest.mark.parametrize("seed", range(4))
def test_the_mixture_is_scipys_most_probable_one(seed):
    rng = np.random.default_rng(seed)
    likelihoods = rng.random((4, 200, 2)) ** rng.uniform(0.5, 2, (4, 1, 2))
    weights, imagined = rng.uniform(0, 2, (200, 2)), rng.uniform(0.1, 3, (4, 2))
    for finding, shares in enumerate(_most_likely(likelihoods, weights, imagined).T):

        def loss(free, f=finding):
            mixed = softmax(free) @ likelihoods[..., f]
            return -weights[:, f] @ np.log(mixed) - imagined[:, f] @ np.log(softmax(free))

        np.testing.assert_allclose(
            shares, softmax(optimize.minimize(loss, np.zeros(4)).x), atol=1e-4
        )


def test_a_member_counts_where_it_is_skilled_and_none_is_silenced():
    members, sample = simulated(0, np.eye(3))
    weights = fit_finding_weights(members, sample)
    np.testing.assert_allclose(weights.sum(0), 1, atol=1e-5)
    assert weights.diagonal().min() > 0.7
    assert weights.min() >= 0.25 / 3
    members, unseen = simulated(1, np.eye(3))
    even, weighted = (
        log_loss(unseen.labels.ravel(), decompose(members, each).probability.ravel())
        for each in (None, weights)
    )
    assert weighted < even - 0.02


def test_members_of_equal_skill_count_alike_even_where_one_lacks_a_finding():
    members, sample = simulated(0, np.ones((3, 2)))
    members[0, :, 1] = np.nan
    np.testing.assert_allclose(fit_finding_weights(members, sample), 1 / 3, atol=0.01)
