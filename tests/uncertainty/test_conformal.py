import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from uqcxr.findings import NIH_NAMES
from uqcxr.uncertainty.conformal import NEGATIVE, POSITIVE, UNCERTAIN, fit_calls, upper_threshold
from uqcxr.uncertainty.sample import Sample

TRIALS = 1500


def calls_for(probability, labels, *, patients=None, weights=None, prevalence=None, **rates):
    """Fit all 14 findings on copies of one."""
    probability, labels = (np.tile(np.c_[x].astype(float), 14) for x in (probability, labels))
    count = len(labels)
    sample = Sample(
        labels,
        np.ones(count) if weights is None else weights,
        np.arange(count) if patients is None else patients,
    )
    prevalences = sample.prevalences if prevalence is None else np.full(14, prevalence)
    rates = {"miss_rate": 0.1, "false_alarm_rate": 0.02} | rates
    return fit_calls(probability, sample, prevalences, **rates)


@pytest.mark.parametrize(
    ("count", "rate"), [(9, 0.1), (28, 0.1), (29, 0.1), (49, 0.02), (500, 0.05)]
)
def test_is_the_smoothed_conformal_quantile_with_one_film_a_patient(count, rate):
    scores = np.random.default_rng(count).random(count)
    ours = upper_threshold(scores, np.full(count, 0.3), np.arange(count), rate)
    assert ours == pytest.approx(np.quantile(scores, 1 - rate, method="weibull"))


@pytest.mark.parametrize("count", [9, 14, 28, 40])
@pytest.mark.parametrize("unevenness", [0, 0.15])
def test_few_patients_give_the_target_rate_and_no_stricter_one(count, unevenness):
    rng = np.random.default_rng(count)
    weights = 1 + unevenness * np.resize([1, -1], count)
    thresholds = [
        upper_threshold(rng.normal(size=count), weights, np.arange(count), 0.1)
        for _ in range(TRIALS)
    ]
    assert 0.087 < stats.norm.sf(thresholds).mean() < 0.106


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.2])
def test_new_patients_exceed_it_at_the_rate_though_their_films_are_alike(rate):
    """Scores are uniform, so the rate at a threshold is known. Counting films would exceed it."""
    rng = np.random.default_rng(0)
    by_patient, by_film = [], []
    for _ in range(TRIALS):
        patients = np.repeat(np.arange(40), rng.choice([1, 1, 1, 12], 40))
        scores, weights = rng.random(40)[patients], np.ones(len(patients))
        by_patient.append(1 - upper_threshold(scores, weights, patients, rate))
        by_film.append(1 - upper_threshold(scores, weights, np.arange(len(patients)), rate))
    assert rate - 0.025 < np.mean(by_patient) < rate + 0.003 < np.mean(by_film)


def test_weights_undo_a_selection_by_score():
    rng = np.random.default_rng(0)
    rates = []
    for _ in range(TRIALS):
        scores = rng.random(600)
        chance = np.where(scores < 0.5, 1, 0.2)
        kept = rng.random(600) < chance
        rates.append(1 - upper_threshold(scores[kept], 1 / chance[kept], np.flatnonzero(kept), 0.1))
    assert 0.085 < np.mean(rates) < 0.104


@pytest.mark.parametrize(("miss_rate", "false_alarm_rate"), [(0.1, 0.02), (0.03, 0.05)])
def test_calls_keep_both_rates_on_new_films(miss_rate, false_alarm_rate):
    rng = np.random.default_rng(1)
    probability = expit(rng.normal(-2, 1.3, (24_000, 14)))
    labels = (rng.random(probability.shape) < probability).astype(float)
    sample = Sample(labels[:4000], np.ones(4000), np.arange(4000))
    calls = fit_calls(
        probability[:4000],
        sample,
        sample.prevalences,
        miss_rate=miss_rate,
        false_alarm_rate=false_alarm_rate,
    )
    made, truth = calls.make(probability[4000:]), labels[4000:]
    assert (made[truth == 1] == NEGATIVE).mean() == pytest.approx(miss_rate, rel=0.15)
    assert (made[truth == 0] == POSITIVE).mean() == pytest.approx(false_alarm_rate, rel=0.15)
    for call, shares in zip((NEGATIVE, UNCERTAIN, POSITIVE), calls.present_shares, strict=True):
        assert shares.mean() == pytest.approx(truth[made == call].mean(), abs=0.02)


def test_many_films_of_too_few_patients_never_allow_a_negative_call():
    labels = np.arange(200) < 80
    patients = np.where(labels, np.arange(200) % 8, np.arange(200))
    calls = calls_for(np.where(labels, 0.9, 0.01), labels, patients=patients)
    assert (calls.make(np.zeros((1, 14))) == UNCERTAIN).all()
    assert calls.why_never(12, "Pleural_Thickening") == (
        "Pleural thickening is never called unlikely: calibration had 8 patients with it, "
        "and the target error rate needs 9."
    )
    looser = calls_for(np.where(labels, 0.9, 0.01), labels, patients=patients, miss_rate=0.2)
    assert (looser.make(np.zeros((1, 14))) == NEGATIVE).all()
    assert not any(map(looser.why_never, range(14), NIH_NAMES))


def test_says_when_uneven_weights_leave_too_few_patients():
    labels = np.arange(100) < 12
    calls = calls_for(np.linspace(1, 0, 100), labels, weights=np.r_[20.0, np.ones(99)])
    assert "12 patients with it, who count for fewer once weighted" in calls.why_never(4, "Mass")


def test_too_few_patients_without_it_never_allow_a_positive_call():
    calls = calls_for(np.linspace(1, 0, 60), np.arange(60) < 20)
    assert (calls.make(np.ones((1, 14))) == UNCERTAIN).all()
    assert "never called suspected: calibration had 40 patients without" in calls.why_never(
        4, "Mass"
    )


def test_nothing_under_a_tenth_is_positive():
    calls = calls_for(np.linspace(0.05, 0, 300), np.arange(300) < 30)
    assert calls.make(np.array([[0.099] * 14, [0.101] * 14]))[:, 0].tolist() == [
        UNCERTAIN,
        POSITIVE,
    ]


def test_between_thresholds_that_cross_the_call_is_uncertain():
    labels = np.arange(200) < 100
    calls = calls_for(np.where(labels, 0.8, 0.2), labels)
    made = calls.make(np.tile([[0.1], [0.5], [0.9]], 14))
    assert made[:, 0].tolist() == [NEGATIVE, UNCERTAIN, POSITIVE]


def test_how_often_a_call_is_right_follows_bayes_rule_to_another_prevalence():
    labels = np.arange(400) < 100
    here, there = (calls_for(np.full(400, 0.25), labels, prevalence=p) for p in (None, 0.6))
    np.testing.assert_allclose(here.present_shares[:, 0], [np.nan, 0.25, np.nan])
    np.testing.assert_allclose(there.present_shares[:, 0], [np.nan, 0.6, np.nan])
    assert there.patients_called[:, 0].tolist() == [0, 400, 0]
