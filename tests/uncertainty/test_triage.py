from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from tests.uncertainty.simulated import simulated_outputs
from uqcxr.bundle.fitted import Settings
from uqcxr.calibration.fitting import fit
from uqcxr.findings import FINDINGS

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

    def one_film(*, looks=50, stated=np.nan, unfamiliarity=3, **probabilities):
        members = np.array([np.full(3, probabilities.get(name, 0.01)) for name in FINDINGS]).T
        scaling = fitted.calibration.scaling
        return fitted.assess(
            ((logit(members) - scaling.intercepts) / scaling.slopes)[:, None],
            np.full((3, 1), float(looks)),
            np.full((3, 1), 3.0),
            stated_ages=[stated],
            unfamiliarity=[unfamiliarity],
        )

    return one_film


@pytest.mark.parametrize("budget", [0.08, 0.2, 0.4])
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
    likeliest = answers.probability[:, FINDINGS.index("Pneumothorax")].argsort()[-20:]
    assert answers.flagged.all()
    assert all(answers.reasons(film)[0].finding == "Pneumothorax" for film in likeliest)
    assert answers.flags["urgent"].mean() == pytest.approx(0.2 / 3, abs=0.01)


def test_catches_more_pneumothoraces_than_ranking_by_any_finding(fitted, unseen):
    answers = fitted.assess_outputs(unseen)
    present = unseen.labels[:, FINDINGS.index("Pneumothorax")] == 1
    likeliest = answers.probability.max(1)
    by_probability = likeliest > np.quantile(likeliest, 1 - answers.flagged.mean())
    assert answers.flagged[present].mean() > 1.5 * by_probability[present].mean()


def test_a_film_has_reasons_exactly_when_it_has_a_priority(fitted, unseen):
    answers = fitted.assess_outputs(unseen)
    assert all(flagged.any() for flagged in answers.flags.values())
    assert answers.priority.max() <= 1
    for film in range(1000):
        kinds = {reason.kind for reason in answers.reasons(film)}
        assert kinds == {kind for kind, flagged in answers.flags.items() if flagged[film]}
        assert bool(kinds) == (answers.priority[film] > 0)


def test_reasons_are_plain_and_come_in_order_of_priority(assess):
    cases = [
        ({"Pneumothorax": 0.9}, "suspected pneumothorax (90%)"),
        ({"Pneumothorax": 0.2}, "possible pneumothorax (20%)"),
        ({"Edema": 0.999}, "suspected edema (99%)"),
        ({"Effusion": 0.95}, "suspected effusion (95%)"),
        ({"Consolidation": 0.96}, "suspected consolidation (96%)"),
        ({"stated": 90}, "stated age is 90 but the film suggests"),
        ({"unfamiliarity": 99}, "unlike the films that the model knows"),
        ({"looks": 9, "stated": 9}, "a child by stated age"),
        ({"Mass": [0.02, 0.3, 0.8]}, "members disagree on Mass (2% to 80%)"),
    ]
    answers = [assess(**film) for film, _ in cases]
    for answer, (_, text) in zip(answers, cases, strict=True):
        (reason,) = answer.reasons(0)
        assert reason.text.startswith(text)
    assert (np.diff([answer.priority[0] for answer in answers]) < 0).all()
    both = assess(Effusion=0.95, Pneumothorax=0.2).reasons(0)
    assert [reason.finding for reason in both] == ["Pneumothorax", "Effusion"]


def test_a_stated_age_outranks_the_predicted_one_in_telling_a_child(assess):
    assert assess(looks=8).reasons(0)[0].text.startswith("looks like a child's film")
    assert not assess(looks=16, stated=21).reasons(0)
    assert [reason.kind for reason in assess(looks=60, stated=0.5).reasons(0)] == [
        "age_mismatch",
        "child",
    ]


def test_disagreement_between_tiny_probabilities_is_no_reason(assess):
    answer = assess(Mass=[0.0001, 0.002, 0.06])
    assert answer.disagreement_rank[0, FINDINGS.index("Mass")] > 0.95
    assert not answer.flagged[0]


def test_without_a_gate_or_a_second_member_the_budget_goes_to_urgent_findings():
    val = simulated_outputs(members=1)
    triage = fit(replace(val, unfamiliarity=val.unfamiliarity * np.nan)).triage
    assert (triage.excess_above, triage.unfamiliarity_above) == (None, None)
    assert triage.expected_rate == pytest.approx(0.2, abs=0.003)
