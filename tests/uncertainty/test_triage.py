from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from tests.uncertainty.simulated import simulated_outputs
from uqcxr.bundle.fitted import Settings
from uqcxr.calibration.fitting import fit
from uqcxr.findings import NIH_NAMES
from uqcxr.results import TIERS
from uqcxr.uncertainty.conformal import NEGATIVE, POSITIVE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(scope="module")
def val():
    return simulated_outputs(1500)


@pytest.fixture(scope="module")
def fitted(val):
    return fit(val)


@pytest.fixture(scope="module")
def unseen():
    return simulated_outputs(5000, seed=1)


@pytest.fixture(scope="module")
def assess(fitted):
    """Assess one film on which the members give these calibrated probabilities, or else 1%."""

    def one_film(*, looks=50, stated=np.nan, unfamiliarity=3, incomplete=False, **probabilities):
        members = np.array([np.full(3, probabilities.get(name, 0.01)) for name in NIH_NAMES]).T
        scaling = fitted.calibration.scaling
        return fitted.assess(
            ((logit(members) - scaling.intercepts) / scaling.slopes)[:, None],
            np.full((3, 1), float(looks)),
            np.full((3, 1), 3.0),
            stated_ages=[stated],
            unfamiliarity=[unfamiliarity],
            incomplete=np.array([incomplete]),
        )

    return one_film


@pytest.mark.parametrize("budget", [0.45, 0.6])
def test_all_reasons_together_keep_to_the_budget(val, unseen, budget):
    fitted = fit(val, Settings(review_budget=budget))
    on_val = np.average(fitted.assess_outputs(val).flagged, weights=val.weights)
    assert fitted.triage.expected_rate == pytest.approx(on_val, abs=1e-6)
    assert budget - 0.003 < on_val <= budget
    assert fitted.assess_outputs(unseen).flagged.mean() == pytest.approx(budget, rel=0.15)


def test_children_are_flagged_even_beyond_the_budget(val):
    fitted = fit(val, Settings(review_budget=0.005))
    assert fitted.assess_outputs(val).flagged[val.films["age"] < 18].all()
    assert fitted.triage.expected_rate > 0.02


def test_at_a_childrens_hospital_a_pneumothorax_still_comes_first(val):
    children = replace(val, films=val.films.assign(age=9.0))
    answers = fit(children).assess_outputs(children)
    likeliest = answers.probability[:, NIH_NAMES.index("Pneumothorax")].argsort()[-20:]
    assert answers.flagged.all()
    assert all(answers.reasons(film)[0].finding == "Pneumothorax" for film in likeliest)
    assert 0 < answers.flagging.possible.any(1).mean() <= 0.3 * 0.2


def test_catches_more_pneumothoraces_than_ranking_by_any_finding(fitted, unseen):
    answers = fitted.assess_outputs(unseen)
    present = unseen.labels[:, NIH_NAMES.index("Pneumothorax")] == 1
    likeliest = answers.probability.max(1)
    by_probability = likeliest > np.quantile(likeliest, 1 - answers.flagged.mean())
    assert answers.flagged[present].mean() > by_probability[present].mean()


def test_tiers_follow_from_the_calls_and_only_the_last_two_have_no_flags(fitted, unseen):
    unseen = replace(unseen, incomplete=np.arange(5000) % 50 == 0)
    answers = fitted.assess_outputs(unseen)
    suspected = answers.calls == POSITIVE
    urgent = np.isin(NIH_NAMES, ["Pneumothorax", "Consolidation", "Edema"])
    assert set(answers.tiers) == set(TIERS)
    assert all(flagged.any() for flagged in answers.flags.values())
    np.testing.assert_array_equal(answers.tiers == "critical", suspected[:, urgent].any(1))
    np.testing.assert_array_equal(np.isin(answers.tiers, TIERS[:2]), suspected.any(1))
    np.testing.assert_array_equal(np.isin(answers.tiers, TIERS[:3]), answers.flagged)
    assert answers.abnormal[answers.tiers == "clear"].max() < fitted.abnormality.clear_below
    by_priority = [TIERS.index(tier) for tier in answers.tiers[np.argsort(-answers.priority)]]
    assert (np.diff(np.minimum(by_priority, 3)) >= 0).all()
    assert answers.priority.max() <= 1
    for film in range(1000):
        reasons = answers.reasons(film)
        assert {each.kind for each in reasons} == {k for k, v in answers.flags.items() if v[film]}
        assert bool(reasons) == answers.flagged[film]
        named = {each.finding for each in reasons if each.text.startswith("suspected")}
        assert named == set(np.array(NIH_NAMES)[suspected[film]])


def test_no_budget_is_so_small_that_a_suspected_finding_goes_unflagged(val):
    answers = fit(val, Settings(review_budget=0.01)).assess_outputs(val)
    assert answers.flagged[(answers.calls == POSITIVE).any(1)].all()


def test_nothing_is_unlikely_on_lungs_that_were_not_seen(assess):
    healthy = dict.fromkeys(NIH_NAMES, 0.0005)
    whole, cut = assess(**healthy), assess(**healthy, incomplete=True)
    assert (whole.calls == NEGATIVE).all()
    assert (whole.tiers[0], cut.tiers[0]) == ("clear", "doubtful")
    for result in cut.findings(0).values():
        assert (result.call, result.present_share) == ("uncertain", None)
        assert "not all on the film" in result.caveat


def test_reasons_are_plain_and_come_in_order_of_priority(assess):
    cases = [
        ({"Pneumothorax": 0.9}, "critical", "suspected pneumothorax (90%)"),
        ({"Edema": 0.999}, "critical", "suspected edema (>99%)"),
        ({"Effusion": 0.95}, "actionable", "suspected effusion (95%)"),
        ({"Mass": 0.8}, "actionable", "suspected mass (80%)"),
        ({"Pneumothorax": 0.25}, "doubtful", "possible pneumothorax (25%)"),
        ({"stated": 90}, "doubtful", "stated age is 90 y but the film suggests"),
        ({"unfamiliarity": 99}, "doubtful", "unlike the films that the model knows"),
        ({"looks": 9, "stated": 9}, "doubtful", "a child by stated age"),
    ]
    answers = [assess(**film) for film, _, _ in cases]
    for answer, (_, tier, text) in zip(answers, cases, strict=True):
        (reason,) = answer.reasons(0)
        assert (answer.tiers[0], reason.text[: len(text)]) == (tier, text)
    assert (np.diff([answer.priority[0] for answer in answers[:6]]) < 0).all()
    every = assess(Effusion=0.95, Pneumothorax=0.25, Edema=0.9).reasons(0)
    assert [reason.finding for reason in every] == ["Edema", "Effusion", "Pneumothorax"]


def test_a_stated_age_outranks_the_predicted_one_in_telling_a_child(assess):
    assert assess(looks=8).reasons(0)[0].text.startswith("looks like a child's film")
    assert not assess(looks=16, stated=21).reasons(0)
    mismatch, child = assess(looks=60, stated=0.5).reasons(0)
    assert (mismatch.kind, child.kind) == ("age_mismatch", "child")
    assert mismatch.text.startswith("stated age is 6 mo but")


def test_disagreement_alone_is_no_reason(assess):
    answer = assess(Mass=[0.0001, 0.002, 0.06])
    assert answer.disagreement_rank[0, NIH_NAMES.index("Mass")] > 0.95
    assert not answer.flagged[0]


def test_without_a_gate_the_budget_goes_to_urgent_findings():
    val = simulated_outputs(members=1)
    ungated = replace(val, unfamiliarity=val.unfamiliarity * np.nan)
    triage = fit(ungated, Settings(review_budget=0.5)).triage
    assert triage.unfamiliarity_above is None
    assert triage.expected_rate == pytest.approx(0.5, abs=0.003)
