from dataclasses import replace

from tests.evidence.made_up import OWN_FINDINGS, write_bundle
from uqcxr.bundle import FITTED
from uqcxr.bundle.fitted import Settings
from uqcxr.calibration.fitting import fit
from uqcxr.evidence import outlines, scores
from uqcxr.evidence.card import headlines, model_card
from uqcxr.evidence.metric_tables import pick, written
from uqcxr.evidence.source import Scored
from uqcxr.findings import NIH_NAMES


def test_the_card_says_what_the_weights_saw_and_how_each_member_scores(bundle, source):
    card = model_card(bundle)
    (row,) = (line for line in card.splitlines() if line.startswith("| second |"))
    assert "These weights saw 1,234 reduced films" in card
    assert "uqcxr train paper" in card
    assert "supervised with 7 boxes" in card
    assert "by priority, up to 30% of all" in card
    assert written(pick(scores.by_member(source), "auroc", "second")) in row


def test_one_row_gives_a_findings_auroc_and_how_well_it_is_placed(bundle, source):
    boxed = outlines.pointing(source)["name"].iloc[0]
    (row,) = (line for line in model_card(bundle).splitlines() if line.startswith(f"| {boxed} |"))
    assert written(pick(scores.full_table(source), "auroc", boxed)) in row
    assert written(pick(outlines.pointing(source), "pointing", boxed)) in row
    assert written(pick(outlines.overlap(source), "overlap", boxed)) in row


def test_only_weights_trained_on_nih_credit_it(tmp_path):
    for name, training in (("nih", {"source": "NIH ChestX-ray14"}), ("other", {})):
        card = model_card(write_bundle(tmp_path / name, training=training))
        assert ("NIH Clinical Center" in card) == (name == "nih")


def test_the_card_follows_the_bundles_own_findings(tmp_path):
    card = model_card(write_bundle(tmp_path, findings=OWN_FINDINGS))
    assert "for Mass, Edema, ET tube on" in card
    assert "| Dice, heart | 0.920 |" in card
    assert not [name for name in set(NIH_NAMES) - set(OWN_FINDINGS) if name in card]


def test_a_bundle_of_the_first_format_says_what_it_cannot_show(bundle, source):
    outputs = replace(source.scored.outputs, region_boxes=None, noticed=None)
    fitted = source.scored.fitted.model_copy(update={"abnormality": None, "maps": None})
    old = replace(source, scored=Scored(outputs, fitted), training={})
    lacking = {title for title, text in headlines(old).items() if text is None}
    assert lacking > {
        "IoU of the box with the best region shown",
        "Dice, heart",
        "Films with a notice",
    }
    assert "ECE" not in lacking
    assert "| Dice, heart | this bundle cannot show it |" in model_card(bundle, old)


def test_an_imported_bundles_card_claims_no_training(tmp_path):
    card = model_card(write_bundle(tmp_path, ("_a_", "b", "c"), training={}))
    assert "does not say what they were trained on" in card
    assert "## Recipe" not in card
    assert r"| \_a\_ |" in card


def test_a_bundle_set_to_a_sites_prevalences_is_not_judged_silently_on_others(bundle):
    fitted = fit(bundle.outputs("val"), Settings(prevalences={"Mass": 0.3}))
    assert "site's own prevalences" in model_card(bundle.changed({FITTED: fitted.to_json()}))


def test_a_setting_that_only_some_members_have_is_not_written_as_nan(tmp_path):
    recipes = {"first": {"recipe": {}}, "second": {"recipe": {"start_from": "first"}}}
    card = model_card(write_bundle(tmp_path, training={"members": recipes}))
    assert "| start_from | none / first |" in card
    assert "Some members learned from others (second)" in card
    assert "Synthetic" not in card


def test_the_card_names_the_members_that_saw_synthetic_lesions(tmp_path):
    recipes = {
        n: {"recipe": {"lesions": {"mass_share": s}}} for n, s in (("first", 0), ("third", 0.1))
    }
    card = model_card(write_bundle(tmp_path, training={"members": recipes}))
    assert "Synthetic lesions were used in training only, for third." in card
