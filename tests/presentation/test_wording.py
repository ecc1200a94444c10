import pytest

from tests.ui.results import analysis, finding
from uqcxr.presentation import wording
from uqcxr.results import Flag, percent, stated_age


@pytest.mark.parametrize(
    ("probability", "shown"),
    [(0, "<0.1%"), (0.0034, "0.3%"), (0.0994, "9.9%"), (0.0996, "10%"), (0.996, ">99%")],
)
def test_small_probabilities_stay_apart_and_none_is_certain(probability, shown):
    assert percent(probability) == shown


@pytest.mark.parametrize(
    ("call", "present_share", "words"),
    [
        ("positive", 0.4, "40 in 100 such calls were right"),
        ("negative", 0.03, "97 in 100 such calls were right"),
        ("negative", 0, "over 99 in 100"),
        ("uncertain", 0.12, "12 in 100 with this call had it"),
        ("positive", None, "Too few"),
    ],
)
def test_it_says_how_often_the_call_was_right(call, present_share, words):
    assert words in wording.track_record(finding(0.2, call, present_share=present_share))


def test_it_says_how_many_patients_that_rests_on():
    assert wording.track_record(finding(0.2, "positive"), 14).endswith("right (14 patients).")


def test_one_member_is_never_shown_as_agreement():
    alone = finding(0.2, members=(0.2,), epistemic=0)
    assert wording.spread(alone) is None
    assert "cannot measure" in wording.epistemic(alone)
    assert "One member" in wording.limits(analysis(Mass=alone))[0]


@pytest.mark.parametrize(
    ("years", "shown"), [(10 / 365.25, "10 d"), (0.5, "6 mo"), (23 / 12, "23 mo"), (58.9, "58 y")]
)
def test_a_baby_is_never_zero_years_old(years, shown):
    assert stated_age(years) == shown


def test_findings_rank_by_call_then_by_flag_then_by_probability():
    scored = analysis(
        Hernia=finding(0.4, "negative"),
        Nodule=finding(0.3),
        Edema=finding(0.05),
        Fibrosis=None,
        Effusion=finding(0.35),
        Mass=finding(0.2, "positive"),
    ).model_copy(update={"reasons": (Flag(kind="urgent", text="possible", finding="Edema"),)})
    ranked = [name for name, _ in wording.ranked_findings(scored)]
    assert ranked == ["Mass", "Edema", "Effusion", "Nodule", "Hernia"]
