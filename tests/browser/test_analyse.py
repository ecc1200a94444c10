import io
import zipfile

import pytest
from playwright.sync_api import expect

from tests.browser.driving import (
    drop,
    expected_findings,
    open_analyse,
    shown_findings,
    small_dicom,
    upload,
    wait_for_film,
)
from uqcxr.examples import offline_example
from uqcxr.presentation.answer import TIER_WORDS, named_findings

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)> **[a](b)** :red[c] 胸部"


def test_it_opens_on_the_example_with_nothing_to_scroll(page, server, analyzer):
    page.goto(f"{server.url}/analyse")
    wait_for_film(page, "Example film")
    expect(page.get_by_role("dialog")).to_have_count(0)
    analysis = analyzer.analyze(offline_example().path)
    shown = shown_findings(page)
    assert shown == expected_findings(analysis)
    calls = [analysis.findings[name].call for name in shown]
    assert calls == sorted(calls, key=["positive", "uncertain", "negative"].index)
    for part in (".viewer", ".briefing", ".finding >> nth=0", ".finding >> nth=7"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert page.get_by_test_id("stMain").evaluate("it => it.scrollHeight <= it.clientHeight")
    expect(page.get_by_text("not a medical device")).to_have_count(1)
    expect(page.locator(".briefing")).to_contain_text(f"Looks {analysis.age.mean:.0f} years old")
    expect(page.locator(".finding-detail")).to_contain_text("validation")

    page.get_by_role("button", name="Uncertainty").click()
    first = analysis.findings[next(iter(shown))]
    parts = [f"{first.aleatoric:.2f}", f"{first.epistemic:.3f}"]
    expect(page.locator(".finding").first.locator(".part")).to_have_text(parts)


def test_each_film_gets_the_answer_that_python_gives(page, server, analyzer):
    films = {
        f"{age}.dcm": small_dicom(WindowCenter=centre, PatientAge=age)
        for age, centre in (("020Y", 13000), ("090Y", 17000))
    }
    upload(open_analyse(page, server), *films.items())
    expect(page.get_by_role("status")).to_have_text("3 files")
    for name, data in films.items():
        analysis = analyzer.analyze(data)
        wait_for_film(page, name)
        assert shown_findings(page) == expected_findings(analysis)
        expect(page.locator(".answer h3")).to_have_text(TIER_WORDS[analysis.tier])
        named = list(named_findings(analysis).values())
        expect(page.locator(".answer .link")).to_have_text(named, ignore_case=True)
        page.keyboard.press("ArrowRight")


def test_bad_files_are_named_with_their_cause_and_the_others_go_on(page, server):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("inner/film.dcm", small_dicom())
    open_analyse(page, server)
    files = [("letter.png", b"%PDF-1.7 a letter"), ("a.dcm", b""), ("a.dcm", small_dicom())]
    upload(page, *files, ("cd.zip", packed.getvalue()))
    expect(page.get_by_role("status")).to_have_text("5 files, 2 not analysed")
    expect(page.locator(".refusal")).to_contain_text("Could not be read")
    expect(page.locator(".refusal")).to_contain_text("PDF")
    expect(page.locator(".finding")).to_have_count(0)
    page.keyboard.press("ArrowRight")
    expect(page.locator(".refusal")).to_contain_text("Could not be readThe file is empty")
    for name in ("a (2).dcm", "cd.zip/inner/film.dcm"):
        page.keyboard.press("ArrowRight")
        wait_for_film(page, name)
        expect(page.locator(".finding")).to_have_count(14)

    for name in ("letter.png", "a.dcm"):
        page.locator(f".film[title='{name}']").get_by_label("Remove").dispatch_event("click")
    expect(page.get_by_role("status")).to_have_text("3 files")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".viewer-message")).to_contain_text("Drop chest X-rays")


def test_a_refused_film_is_shown_unscored_until_it_is_forced(page, server):
    open_analyse(page, server)
    upload(page, ("side.dcm", small_dicom(ViewPosition="LL")))
    wait_for_film(page, "side.dcm")
    expect(page.locator(".refusal")).to_contain_text("lateral view (LL)")
    expect(page.locator(".finding")).to_have_count(0)
    page.get_by_role("button", name="Analyse anyway").click()
    expect(page.locator(".finding")).to_have_count(14)
    expect(page.locator(".brief.tone-alert")).to_contain_text("do not trust the figures")
    expect(page.locator(".film-summary").last).to_have_text("Scored on request")


def test_notices_and_flags_are_on_screen(page, server):
    open_analyse(page, server)
    upload(page, ("turned.dcm", small_dicom(2)), ("child.dcm", small_dicom(PatientAge="006M")))
    expect(page.get_by_role("status")).to_have_text("3 files")
    expect(page.locator(".summary")).to_contain_text("upside down")
    page.locator(".film", has_text="child.dcm").click()
    expect(page.locator(".answer")).to_contain_text("A child by stated age")
    expect(page.locator(".briefing")).to_contain_text("stated 6 mo.")
    expect(page.locator(".corner.top.left")).to_contain_text("6 mo")


def test_markup_stays_text_and_identities_stay_out_of_addresses_and_the_log(page, server):
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    open_analyse(page, server)
    film = small_dicom(PatientName="<b>Quixote", PatientID="<i>ID-4711")
    upload(page, (f"Quixote {MARKUP}", film), (MARKUP, b"text"))
    expect(page.get_by_role("status")).to_have_text("3 files, 1 not analysed")
    wait_for_film(page, f"Quixote {MARKUP}")
    expect(page.locator(".corner.top.left")).to_contain_text("<b>Quixote<i>ID-4711")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".heading h2")).to_have_text(MARKUP)
    expect(page.locator("img[src=x]")).to_have_count(0)

    page.keyboard.press("ArrowLeft")
    page.get_by_label("Hide identities").check()
    wait_for_film(page, "Film 2")
    for trace in (page.locator(".analyse-page").inner_html(), server.log, *addresses, page.url):
        assert "Quixote" not in trace
        assert "ID-4711" not in trace


def test_a_dropped_film_and_its_chosen_finding_survive_another_page(page, server, tmp_path):
    (tmp_path / "dropped").write_bytes(small_dicom())
    drop(open_analyse(page, server), tmp_path / "dropped")
    wait_for_film(page, "dropped")
    page.locator("[data-finding=Hernia]").click()
    before = shown_findings(page)
    page.get_by_role("link", name="About").click()
    expect(page.locator(".analyse-page")).to_have_count(0)
    page.get_by_role("link", name="Analyse").click()
    wait_for_film(page, "dropped")
    assert shown_findings(page) == before
    expect(page.locator(".legend-title")).to_contain_text("Hernia")
    assert not (server.home / "examples").exists()


def test_two_browsers_never_see_each_others_films(new_page, server):
    pages = {name: open_analyse(new_page(), server) for name in ("one.dcm", "two.dcm")}
    for name, page in pages.items():
        upload(page, (name, small_dicom()))
    for name, page in pages.items():
        wait_for_film(page, name)
        expect(page.locator(".film-name")).to_have_text(["Example film", name])
