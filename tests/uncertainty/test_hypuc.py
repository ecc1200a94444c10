import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression

from uqcxr.uncertainty.hypuc import band_of, combine, fit_age
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.trees import BoostedTrees, boost, export_trees

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def overconfident(count, seed):
    """Two members whose sigma is too small: by 1.5 on the young and by 3 on the old."""
    rng = np.random.default_rng(seed)
    mean, sigma = rng.uniform(10, 85, count), rng.uniform(1, 3, count)
    ages = mean + np.where(mean < 50, 1.5, 3) * sigma * rng.normal(size=count)
    return np.tile(mean, (2, 1)), np.tile(sigma, (2, 1)), ages


def one_film_each(count):
    return Sample(np.zeros((count, 14)), np.ones(count), np.arange(count))


def coverage(ages, mean, sigma):
    return np.mean(np.abs(ages - mean) <= 1.96 * sigma)


@pytest.fixture(scope="module")
def calibration():
    return fit_age(*overconfident(2000, 0), one_film_each(2000))


@pytest.fixture(scope="module")
def unseen(calibration):
    means, sigmas, ages = overconfident(10_000, 1)
    return calibration.estimate(means, sigmas), ages


def test_members_combine_to_the_moments_of_their_mixture():
    mean, sigma = combine(np.array([[40.0], [50], [np.nan]]), np.array([[3.0], [4], [np.nan]]))
    mixture = stats.Mixture([stats.Normal(mu=40, sigma=3), stats.Normal(mu=50, sigma=4)])
    assert (mean.item(), sigma.item()) == pytest.approx(
        np.array([mixture.mean(), mixture.variance() ** 0.5])
    )


def test_the_global_scale_is_the_likeliest(calibration):
    means, sigmas, ages = overconfident(2000, 0)
    likeliest = stats.norm.fit((ages - means[0]) / sigmas[0], floc=0)[1]
    assert calibration.global_scale == pytest.approx(likeliest, rel=1e-2)


def test_the_blend_undoes_bias_and_timidity_and_trusts_the_better_member():
    rng = np.random.default_rng(0)
    ages = rng.uniform(20, 85, 3000)
    seen = ages + rng.normal(0, [[4], [8], [np.nan]], (3, 3000))
    means = 0.6 * seen + [[10], [25], [0]]
    sigmas = np.where(np.isnan(means), np.nan, 5)
    calibration = fit_age(means, sigmas, ages, one_film_each(3000))
    oracle = LinearRegression().fit(means[:2].T, ages)
    estimate = calibration.estimate(means, sigmas)
    np.testing.assert_allclose(estimate.mean, oracle.predict(means[:2].T), atol=0.5)
    assert np.abs(estimate.mean - ages).mean() < 3 < 6 < np.abs(means[:2].mean(0) - ages).mean()
    assert calibration.blend.shares[0] > 2 * calibration.blend.shares[1] > 0
    assert calibration.blend.shares[2] == 0


def test_members_that_know_nothing_of_age_still_give_an_honest_interval():
    means, sigmas, ages = overconfident(500, 0)
    estimate = fit_age(95 - means, sigmas, ages, one_film_each(500)).estimate(95 - means, sigmas)
    assert coverage(ages, estimate.mean, estimate.sigma) > 0.93


def test_each_step_lowers_the_calibration_error_of_the_old(unseen):
    estimate, ages = unseen
    old = estimate.mean > 55
    members, scaled, hyperfine = (
        abs(coverage(ages[old], estimate.mean[old], sigma[old]) - 0.95)
        for sigma in estimate.steps.values()
    )
    assert members > 0.4 > scaled > 0.05 > hyperfine


def test_the_interval_is_two_sided_and_covers_95_percent(unseen):
    estimate, ages = unseen
    np.testing.assert_allclose(estimate.high, stats.norm.ppf(0.975, estimate.mean, estimate.sigma))
    covered = coverage(ages, estimate.mean, estimate.sigma)
    assert covered == pytest.approx(0.95, abs=0.015)
    assert estimate.low.min() >= 0


def test_the_entropy_filter_sets_aside_the_worst_tenth(unseen):
    estimate, ages = unseen
    np.testing.assert_allclose(estimate.entropy, stats.norm.entropy(scale=estimate.sigma))
    errors = np.abs(ages - estimate.mean)
    assert estimate.reliable.mean() == pytest.approx(0.9, abs=0.02)
    assert errors[~estimate.reliable].mean() > 1.5 * errors[estimate.reliable].mean()


def test_swapped_ages_are_flagged_and_correct_or_unknown_ones_are_not(calibration, unseen):
    estimate, ages = unseen
    assert calibration.mismatched(estimate, ages).mean() < 0.01
    assert calibration.mismatched(estimate, np.roll(ages, 1)).mean() > 0.5
    assert not calibration.mismatched(estimate, ages * np.nan).any()


def test_the_trees_beat_the_plain_threshold_where_the_mean_is_distorted():
    means, sigmas, ages = overconfident(1000, 0)
    calibration = fit_age(means**3 / 5000, sigmas, ages, one_film_each(1000))
    means, sigmas, ages = overconfident(3000, 1)
    estimate = calibration.estimate(means**3 / 5000, sigmas)
    assert (estimate.band == band_of(ages)).mean() > (
        estimate.plain_band == band_of(ages)
    ).mean() + 0.1


@pytest.mark.parametrize(
    ("count", "classes"), [(400, [0, 1, 2, 3]), (400, [1, 3]), (25, [1, 2, 3])]
)
def test_stored_trees_decide_as_scikit_learn_does(count, classes):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(count + 500, 2))
    ranks = stats.rankdata(rows[:count].sum(1) + rng.normal(size=count)) - 1
    truth = np.array(classes)[(ranks * len(classes) // count).astype(int)]
    model = boost(rows[:count], truth, rng.uniform(0.5, 2, count))
    stored = BoostedTrees.model_validate_json(export_trees(model).model_dump_json())
    np.testing.assert_array_equal(stored.predict(rows[count:]), model.predict(rows[count:]))


def test_bands_begin_on_the_birthday():
    assert band_of(np.array([0, 17.9, 18, 39.9, 40, 65])).tolist() == [0, 0, 1, 1, 2, 3]


def test_nothing_is_fitted_without_an_age_head_or_enough_ages():
    means, sigmas, ages = overconfident(200, 0)
    assert fit_age(means * np.nan, sigmas * np.nan, ages, one_film_each(200)) is None
    assert fit_age(means, sigmas, np.full(200, 50.0), one_film_each(200)) is None
    assert fit_age(means, sigmas, np.r_[ages[:20], [np.nan] * 180], one_film_each(200)) is None
