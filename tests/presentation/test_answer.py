from tests.ui.results import analysis, finding
from uqcxr.presentation import answer, wording
from uqcxr.results import Flag, Region


def outlined(probability, *sides):
    regions = [Region(outline=[(0, 0), (1, 1)], side=side, zone="lower") for side in sides]
    return finding(probability, "positive", regions=regions)


def test_every_suspected_finding_is_named_with_its_side_only_where_that_is_known():
    reasons = (
        Flag(kind="urgent", text="possible edema (5%)", finding="Edema"),
        Flag(kind="child", text="a child"),
    )
    scored = analysis(
        Effusion=outlined(0.9, "right", "left"),
        Mass=outlined(0.8, "left", "left"),
        Nodule=outlined(0.7, "right", None),
        Cardiomegaly=outlined(0.6, "left"),
        Edema=finding(0.05),
        Hernia=finding(0.2),
    ).model_copy(update={"reasons": reasons})
    named = ["bilateral effusion", "left mass", "nodule", "cardiomegaly", "possible edema"]
    assert list(answer.named_findings(scored).values()) == named
    assert (answer.other_reasons(scored), answer.without_suspicion(scored)) == (["A child"], None)


def test_what_is_on_both_sides_and_can_be_counted_is_plural():
    words = [answer.with_side(name, "both") for name in ("Mass", "Nodule", "Edema")]
    assert words == ["bilateral masses", "bilateral nodules", "bilateral edema"]


def test_a_clear_film_is_only_probably_clear():
    clear = analysis(Mass=finding(0.01, "negative")).model_copy(update={"tier": "clear"})
    assert answer.tier_in_words(clear) == "Probably clear"
    assert answer.without_suspicion(clear).endswith("That rules nothing out.")


def test_an_old_case_gets_no_tier_and_says_what_it_cannot_show():
    old = analysis(Mass=finding(0.6, "positive"))
    assert (answer.tier_in_words(old), answer.named_findings(old)) == (
        "Not flagged",
        {"Mass": "mass"},
    )
    said = " ".join(wording.limits(old))
    assert "no outlines" in said
    assert "before films had tiers" in said
