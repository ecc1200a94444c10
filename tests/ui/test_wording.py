import pytest

from tests.ui.results import analysis, finding
from uqcxr.ui import wording


@pytest.mark.parametrize(
    ("probability", "shown"),
    [(0, "<0.1%"), (0.0034, "0.3%"), (0.0994, "9.9%"), (0.0996, "10%"), (0.996, ">99%")],
)
def test_small_probabilities_stay_apart_and_none_is_certain(probability, shown):
    assert wording.percent(probability) == shown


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
