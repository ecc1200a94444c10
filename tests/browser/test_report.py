"""Outlines, measurements, the report and who was told, from the keys to the database."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.reading_page import (
    hold_back,
    open_reading,
    press,
    wait_for_case,
    wait_until_saved,
)
from tests.browser.test_viewer import drag, film_part, picture
from tests.review.made_up import ALL_ABSENT, add, analysis_of, dicom, result, with_regions
from uqcxr.results import Anatomy

pytestmark = pytest.mark.browser

TRIANGLE = ((0.1, 0.1), (0.3, 0.1), (0.2, 0.3))
ANATOMY = Anatomy(
    right_lung=TRIANGLE,
    left_lung=TRIANGLE,
    heart=TRIANGLE,
    heart_line=((0.4, 0.6), (0.7, 0.6)),
    chest_line=((0.1, 0.8), (0.9, 0.8)),
)


def drag_on_film(page, start, end):
    """Drag between two places on a square film, given as fractions."""
    canvas = page.get_by_role("img", name="The film").bounding_box()
    side = canvas["height"]
    left = (canvas["width"] - side) / 2
    right, down = (side * (to - at) for at, to in zip(start, end, strict=True))
    drag(page, right, down, start=(left + side * start[0], side * start[1]))


def test_what_the_reader_confirms_and_draws_is_drafted_and_signed(site, store, page):
    data = dicom(1, PixelSpacing=[3, 3], ImagerPixelSpacing=[3.2, 3.2], ViewPosition="AP")
    analysis = with_regions(analysis_of(data, finding="Mass"), "Mass", "right", "left")
    case_id = store.add(analysis.model_copy(update={"anatomy": ANATOMY}), data).case_id
    wait_for_case(open_reading(page, site), case_id)
    findings = page.get_by_role("textbox", name="Findings")
    expect(page.locator(".check")).to_have_count(1)
    expect(findings).to_have_value("")
    coloured = (film_part(picture(page)).std(axis=2) > 0).mean()
    press(page, "h y")
    assert 0 == film_part(picture(page)).std(axis=2).max() < coloured < 0.03

    press(page, "h y x l")
    drag_on_film(page, (0.2, 0.3), (0.3, 0.3))
    press(page, "c")
    expect(page.locator(".legend").first).to_contain_text("An AP view magnifies the heart")
    drag_on_film(page, (0.7, 0.6), (0.8, 0.6))
    press(page, "f")
    page.keyboard.type("pleural\n")
    press(page, "u 2 o")
    drag_on_film(page, (0.6, 0.2), (0.8, 0.4))
    press(page, "r")
    expect(findings).to_have_value(re.compile("Right mass, 38 mm.*No .*pneumothorax", re.DOTALL))
    shown = findings.input_value()
    press(page, "Enter")
    wait_until_saved(page)

    (verdict,) = store.history(case_id)
    seen = verdict.observations
    assert verdict.report.findings == shown
    assert verdict.marks == ALL_ABSENT | {"Mass": "present", "Pleural_Thickening": "unsure"}
    assert seen.sides == {"Mass": "right", "Pleural_Thickening": "left"}
    assert [(it.region, it.accepted) for it in seen.outlines] == [(0, True), (1, False)]
    (box,) = seen.boxes
    assert (box.finding, box.x, box.h) == pytest.approx(("Pleural_Thickening", 0.6, 0.2), abs=0.01)
    assert seen.ratio.value == pytest.approx(0.5, abs=0.01)


def test_a_possible_finding_is_not_denied_and_a_tap_shows_its_map(site, store, new_page):
    analysis = analysis_of(data := dicom(1), finding="Pneumothorax", tier="doubtful")
    findings = analysis.findings | {"Pneumothorax": result(0.2)}
    case_id = store.add(analysis.model_copy(update={"findings": findings}), data).case_id
    page = open_reading(new_page(1024, has_touch=True), site)
    wait_for_case(page, case_id)
    expect(page.locator(".check")).to_contain_text("Pneumothoraxpossible 20%")
    expect(page.locator(".answer")).to_have_text("Doubtful")
    page.get_by_role("button", name="show its map").tap()
    expect(page.locator(".legend-title")).to_have_text("Pneumothorax 20%")
    page.set_viewport_size({"width": 844, "height": 390})
    expect(page.locator(".check-head")).to_be_in_viewport(ratio=0.99)


def test_an_edited_report_loses_no_word_and_is_not_signed_against_later_marks(site, store, page):
    case_id = add(store, 1)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    wait_for_case(open_reading(page, site), case_id)
    release = hold_back(page, "reading/draft")
    press(page, "p t")
    page.keyboard.type("Drain in ")
    release()
    findings = page.get_by_role("textbox", name="Findings")
    expect(findings).to_have_value("Effusion.\nDrain in ")
    page.keyboard.type("place.")
    press(page, "Escape Shift+C")
    expect(page.locator(".said")).to_have_text("The report is copied.")
    assert "Drain in place.\n\nImpression:" in page.evaluate("navigator.clipboard.readText()")

    press(page, "1 Enter")
    expect(page.locator(".said")).to_contain_text("Check the report")
    page.get_by_role("switch", name="Hide identities").click()
    wait_for_case(page, case_id)
    expect(findings).to_have_value("")
    press(page, "t Control+Enter")
    wait_until_saved(page)
    (verdict,) = store.history(case_id)
    assert verdict.report.findings == "Effusion.\nDrain in place."


def test_a_critical_finding_keeps_its_case_open_until_somebody_is_told(site, store, page):
    case_id = add(store, 1, finding="Pneumothorax", tier="critical", accession="A1")
    later = add(store, 2, priority=0.1)
    wait_for_case(open_reading(page, site), case_id)
    press(page, "p r Enter r Enter")
    expect(page.get_by_role("dialog", name="Who was told?")).to_be_visible()
    press(page, "Escape")
    wait_for_case(page, later)
    wait_until_saved(page)
    press(page, "w")
    expect(page.locator("td.status")).to_contain_text(["Open ", "Waiting"])

    page.locator("tbody tr").first.click()
    wait_for_case(page, case_id)
    press(page, "w")
    expect(page.locator("tbody tr")).to_have_count(2)
    page.go_back()
    wait_for_case(page, case_id)

    page.goto(f"{site.url}/reading?accession=A2")
    page.get_by_text("No case has the study").wait_for()
    page.goto(f"{site.url}/reading?accession=A1")
    wait_for_case(page, case_id)
    expect(page).to_have_url(f"{site.url}/reading?case={case_id}")
    press(page, "k")
    page.keyboard.type("Dr Park, by phone\n")
    expect(page.locator(".verdict q")).to_have_text("Dr Park, by phone")
    assert store.case(case_id).open_since is None
    assert [it.kind for it in store.history(case_id)] == ["signed", "told"]
