import re
from pathlib import Path

import pytest

import uqcxr
from uqcxr.evidence.card import headlines
from uqcxr.evidence.loading import from_bundle
from uqcxr.paths import DEFAULT_BUNDLE

ROOT = Path(__file__).resolve().parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@pytest.fixture(scope="module")
def measured():
    return headlines(from_bundle(uqcxr.Bundle(DEFAULT_BUNDLE)))


@pytest.mark.parametrize(
    ("page", "heading"), [("README.md", "How good it is"), ("docs/model-card.md", "In short")]
)
def test_the_headline_figures_are_the_shipped_bundles(page, heading, measured):
    section = (ROOT / page).read_text("utf-8").split(f"## {heading}")[1].split("\n## ")[0]
    stated = dict(re.findall(r"^\| (\w.*?) \| (\d.*?) \|$", section, re.MULTILINE))
    assert len(stated) >= 7
    assert stated == {title: measured[title] for title in stated}


def test_the_card_is_of_the_shipped_bundle():
    card = (ROOT / "docs/model-card.md").read_text("utf-8")
    assert f"Bundle `{uqcxr.Bundle(DEFAULT_BUNDLE).id}`" in card


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_its_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings}


def test_every_public_name_is_there():
    assert [name for name in uqcxr.__all__ if not hasattr(uqcxr, name)] == []
