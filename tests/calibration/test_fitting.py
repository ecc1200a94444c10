from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from tests.uncertainty.simulated import simulated_outputs
from uqcxr.bundle.fitted import Settings
from uqcxr.calibration.fitting import fit
from uqcxr.errors import CalibrationError
from uqcxr.findings import NIH_NAMES
from uqcxr.uncertainty.conformal import UNCERTAIN

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

EFFUSION, HERNIA = NIH_NAMES.index("Effusion"), NIH_NAMES.index("Hernia")


@pytest.fixture(scope="module")
def val():
    return simulated_outputs(members=2)


@pytest.fixture(scope="module")
def first(val):
    return fit(val)


def relabelled(outputs, **columns):
    return replace(outputs, films=outputs.films.assign(**columns))


def test_refitting_on_the_same_films_changes_only_what_was_asked(val, first):
    assert fit(val, previous=first).to_json() == first.to_json()
    stricter = fit(val, Settings(miss_rate=0.05), previous=first)
    assert stricter.calibration == first.calibration
    assert (stricter.calls.negative_below < first.calls.negative_below).all()


def test_refused_and_weightless_films_change_nothing(val):
    out = np.arange(900) >= 800
    spoiled = replace(val, logits=np.where(out[:, None], 9, val.logits), refused=out)
    spoiled.refused[850:] = False
    spoiled = relabelled(spoiled, weight=np.where(np.arange(900) >= 850, 0, val.weights))
    kept = fit(val.take(np.arange(900) < 800))
    assert (fit(spoiled).calibration, fit(spoiled).calls) == (kept.calibration, kept.calls)


def test_a_missing_label_is_not_a_negative_one(val, first):
    half = relabelled(val, Effusion=val.films["Effusion"].where(np.arange(900) % 2 == 0))
    level = fit(half).assess_outputs(val).probability[:, EFFUSION].mean()
    assert level == pytest.approx(
        first.assess_outputs(val).probability[:, EFFUSION].mean(), rel=0.2
    )


def test_a_small_site_with_more_disease_is_recalibrated(first):
    site, unseen = (simulated_outputs(n, 2, seed=n, shift=1) for n in (200, 3000))
    refitted = fit(site, previous=first)
    before, after = (
        unseen.labels.sum() / each.assess_outputs(unseen).probability.sum()
        for each in (first, refitted)
    )
    assert before > 1.7
    assert after == pytest.approx(1, abs=0.15)
    assert fit(site, previous=refitted) == refitted
    assert fit(unseen.take(np.arange(3000) < 100), previous=refitted).calibration.anchor == (
        first.calibration.scaling
    )


def test_what_a_site_does_not_label_keeps_its_calibration_and_gets_no_call(first):
    site = relabelled(simulated_outputs(200, 2, seed=2, shift=1), Hernia=np.nan, age=np.nan)
    refitted = fit(site, previous=first)
    before, after = first.assess_outputs(site), refitted.assess_outputs(site)
    np.testing.assert_array_equal(after.probability[:, HERNIA], before.probability[:, HERNIA])
    assert (after.calls[:, HERNIA] == UNCERTAIN).all()
    assert after.findings(0)["Hernia"].caveat.startswith("Hernia is never called unlikely")
    assert after.findings(0)["Atelectasis"].caveat is None
    assert refitted.age == first.age
    np.testing.assert_array_equal(refitted.calibration.weights, first.calibration.weights)


def test_a_prevalence_multiplies_the_odds_and_the_budget_holds_at_it(val, first):
    moved = fit(val, Settings(prevalences={"Effusion": 0.4}, review_budget=0.5), previous=first)
    shift = logit(moved.calibration.members(val.logits)) - logit(
        first.calibration.members(val.logits)
    )
    seen = np.average(val.labels[:, EFFUSION], weights=val.weights)
    np.testing.assert_allclose(shift[..., EFFUSION], logit(0.4) - logit(seen), atol=1e-5)
    np.testing.assert_allclose(np.delete(shift, EFFUSION, axis=2), 0, atol=1e-9)

    unseen = simulated_outputs(6000, 2, seed=1)
    has_it = unseen.labels[:, EFFUSION] == 1
    weights = np.where(has_it, 0.4 / has_it.mean(), 0.6 / (1 - has_it.mean()))
    answers = moved.assess_outputs(unseen)
    assert np.average(answers.probability[:, EFFUSION], weights=weights) == pytest.approx(
        0.4, abs=0.03
    )
    assert np.average(answers.flagged, weights=weights) == pytest.approx(0.5, abs=0.04)


def test_a_prevalence_needs_examples_of_the_finding(val):
    with pytest.raises(CalibrationError, match="Hernia cannot be moved"):
        fit(relabelled(val, Hernia=0.0), Settings(prevalences={"Hernia": 0.01}))


def test_too_few_patients_or_one_sided_labels_are_refused(val):
    with pytest.raises(CalibrationError, match="Too few patients"):
        fit(val.take(np.arange(900) < 5))
    with pytest.raises(CalibrationError, match="marked present and findings marked absent"):
        fit(relabelled(val, **dict.fromkeys(NIH_NAMES, 0.0)))


@pytest.mark.parametrize(("scale", "films"), [(-1, 9), (-1, 120), (1000, 9), (1000, 120)])
def test_backward_or_extreme_members_give_probabilities_on_too_few_to_judge(scale, films):
    val = simulated_outputs(films, 2)
    val = replace(val, logits=scale * val.logits)
    probability = fit(val).assess_outputs(val).probability
    assert probability.mean() == pytest.approx(val.labels.mean(), abs=0.04)


def test_it_stops_at_outputs_no_better_than_chance_until_they_are_left_out(val):
    logits = val.logits.copy()
    logits[0, :, HERNIA] = 0
    logits[..., EFFUSION] = logits[:, ::-1, EFFUSION]
    spoiled = replace(val, logits=logits)
    with pytest.raises(
        CalibrationError, match=r"chance on Effusion, Hernia\..*out Effusion,Hernia$"
    ):
        fit(spoiled)
    with pytest.raises(CalibrationError, match=r"chance on Effusion\..*out Hernia,Effusion$"):
        fit(spoiled, Settings(left_out=("Hernia",)))
    results = fit(spoiled, Settings(left_out=("Effusion", "Hernia"))).assess_outputs(spoiled)
    assert [name for name, each in results.findings(0).items() if not each] == [
        "Effusion",
        "Hernia",
    ]


def test_labels_in_the_wrong_order_are_stopped(val):
    alphabetical = [NIH_NAMES.index(name) for name in sorted(NIH_NAMES)]
    with pytest.raises(CalibrationError, match="wrong order of --labels"):
        fit(replace(val, logits=val.logits[..., alphabetical]))
