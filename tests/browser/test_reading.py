"""The worklist, the Reading page and the summary, as a radiologist uses them."""

import csv
import zipfile
from datetime import date

import pytest
from playwright.sync_api import expect

from tests.browser.driving import PATIENCE_SECONDS, open_analyse, upload
from tests.browser.reading_page import (
    open_reading,
    press,
    queue_up,
    shown_marks,
    store_in,
    wait_for_case,
    wait_until_saved,
)
from tests.review.made_up import (
    ALL_ABSENT,
    add,
    analysis_of,
    as_lateral,
    dicom,
    sign,
    unflagged_seeds,
)
from uqcxr.findings import NIH_NAMES
from uqcxr.review.cases import standing
from uqcxr.review.listing import CaseFilter, case_ids

pytestmark = pytest.mark.browser

MARKUP = '<img src=x onerror="throw 1"> **bold** :red[x]'
JANE = {"patient_name": "Doe, Jane", "patient_id": "P4711", "sex": "F", "age_years": 61}


def received(page):
    """Return a list that fills with all that the routes send to this page."""
    bodies = []

    def note(route):
        response = route.fetch()
        bodies.append(response.body())
        route.fulfill(response=response)

    page.route("**/api/**", note)
    return bodies


def saved_by(page, menu, item):
    page.get_by_role("button", name=f"{menu} ▾").click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name=item).click()
    return download.value


def test_fifty_films_are_cleared_without_the_mouse(site, store, page):
    order = queue_up(store, 50)
    page.goto(f"{site.url}/worklist")
    expect(page.locator("tbody tr")).to_have_count(50)
    press(page, "Enter")
    expect(page.get_by_label("Your name")).to_be_focused()
    page.keyboard.type("Dr Parr\n")
    page.locator(".reader", has_text="Dr Parr").wait_for()
    for place, case_id in enumerate(order):
        wait_for_case(page, case_id)
        assert shown_marks(page) == {}
        press(page, "p r Enter" if place % 2 else "r Enter")
    expect(page.locator(".nothing")).to_contain_text("You signed 50 cases.")
    wait_until_saved(page)

    for place, case_id in enumerate(order):
        (verdict,) = store.history(case_id)
        assert verdict.marks == ALL_ABSENT | ({"Effusion": "present"} if place % 2 else {})
        assert (verdict.reader, verdict.bundle) == ("Dr Parr", "first")
    press(page, "w")
    expect(page.locator(".nothing")).to_contain_text("Nothing is waiting")


def test_marks_notes_undo_and_skipping(site, store, page):
    first, second, third = queue_up(store, 3)
    wait_for_case(open_reading(page, site), first)
    press(page, "Enter")
    expect(page.locator(".said")).to_contain_text("Mark a finding")
    press(page, "u ArrowDown a ArrowUp Backspace r z n")
    page.keyboard.type("par z\n" + MARKUP)
    press(page, "Escape")
    page.reload()
    wait_for_case(page, first)
    assert shown_marks(page) == {"Effusion": "unsure"}

    press(page, "Enter Enter")
    wait_for_case(page, second)
    press(page, "z")
    wait_for_case(page, first)
    assert shown_marks(page) == {"Effusion": "unsure"}
    press(page, "p Enter")
    wait_for_case(page, second)
    press(page, "ArrowRight")
    wait_for_case(page, third)
    assert page.url.endswith(f"/reading?case={third}")
    press(page, "r Enter")
    expect(page.locator(".nothing")).to_contain_text("You skipped 1 case.")
    press(page, "Enter")
    wait_for_case(page, second)
    press(page, "ArrowLeft ArrowLeft")
    expect(page.get_by_label("Note", exact=True)).to_have_value("par z\n" + MARKUP)
    wait_until_saved(page)

    assert [(it.kind, it.marks) for it in store.history(first)] == [
        ("signed", {"Effusion": "unsure"}),
        ("undone", {}),
        ("signed", {"Effusion": "present"}),
    ]
    assert case_ids(store, CaseFilter()) == [second]


def test_read_first_sends_nothing_of_the_model_until_the_read_is_committed(site, store, page):
    pressing, earliest = queue_up(store, 2)
    sign(store, pressing, "Dr B")
    later = add(store, 7, priority=0.9, finding="Edema")
    page.add_init_script("localStorage.setItem('uqcxr.readFirst', true)")
    bodies = received(page)
    page.goto(f"{site.url}/worklist")
    expect(page.locator("tbody a")).to_have_text([f"#{earliest}", f"#{later}"])
    expect(page.get_by_role("tab")).to_have_text(["To read2", "Signed1", "All3"])
    wait_for_case(open_reading(page, site), earliest)
    expect(page.locator(".check-name").first).to_have_text("Atelectasis")
    expect(page.locator(".report")).to_be_hidden()
    assert not [it for it in bodies if b'"named"' in it or b'"probability"' in it]

    press(page, "r Enter")
    expect(page.locator(".check.named")).to_contain_text("Effusionsuspected 60%")
    assert any(b'"named"' in it for it in bodies)
    press(page, "p Enter")
    wait_for_case(page, later)
    expect(page.locator(".check-call")).to_have_count(0)
    wait_until_saved(page)
    reads = [(it.kind, it.marks["Effusion"]) for it in store.history(earliest)]
    assert reads == [("first", "absent"), ("signed", "present")]

    page.get_by_role("link", name="Summary").click()
    expect(page.get_by_test_id("stMetric").filter(has_text="First reads")).to_contain_text("1 of 1")
    page.get_by_text("27 of 28 firm calls").wait_for()
    page.get_by_text("Hidden under Read first").wait_for()
    page.unroute_all(behavior="wait")
    page.evaluate("localStorage.clear(), dispatchEvent(new StorageEvent('storage'))")
    page.locator("p.reading", has_text="100% of 3 analysed films").wait_for()
    page.locator(".js-plotly-plot .point").first.wait_for(state="attached")


def test_a_read_is_not_recorded_as_blind_once_the_model_was_on_screen(site, store, page):
    order = queue_up(store, 30)
    listed, unseen, opened = order[0], order[-2], order[-1]
    wait_for_case(open_reading(page, site, case=opened), opened)
    expect(page.locator(".check.named")).to_be_visible()
    press(page, "w")
    expect(page.locator("tbody tr").first).to_be_in_viewport()
    page.get_by_role("switch", name="Read first").click()

    for case_id, kind in ((opened, "unblinded"), (listed, "unblinded"), (unseen, "first")):
        page.goto(f"{site.url}/reading?case={case_id}")
        wait_for_case(page, case_id)
        expect(page.locator(".check-call")).to_have_count(0)
        assert ("not blind" in page.locator(".briefing").inner_text()) == (kind == "unblinded")
        press(page, "r Enter")
        expect(page.locator(".check.named")).to_be_visible()
        assert [it.kind for it in store.history(case_id)] == [kind]


def test_a_film_that_was_on_the_analyse_page_is_not_read_blind(site, store, page):
    page.add_init_script("localStorage.setItem('uqcxr.readFirst', true)")
    open_analyse(page, site).get_by_role("button", name="Send to worklist").click()
    page.get_by_role("button", name="Open case").click()
    expect(page.locator(".reading-page .briefing")).to_contain_text("recorded as not blind")


def test_two_readers_of_one_case_both_keep_their_verdicts(site, store, new_page):
    (case_id,) = queue_up(store, 1)
    pages = [open_reading(new_page(), site, reader, case_id) for reader in ("Dr A", "Dr B")]
    for page, keys in zip(pages, ("p Enter", "a Enter"), strict=True):
        wait_for_case(page, case_id)
        assert shown_marks(page) == {}
        press(page, keys)
        wait_until_saved(page)
    signed = [(it.reader, it.marks["Effusion"]) for it in standing(store.history(case_id))]
    assert signed == [("Dr A", "present"), ("Dr B", "absent")]
    press(page, "w")
    page.get_by_role("tab", name="Signed").click()
    both = "Disagreement Dr A: Present: effusion. · Dr B: Absent: effusion."
    expect(page.locator("td.status")).to_have_text(both)


def test_what_is_signed_while_the_server_is_dead_is_saved_when_it_is_back(serve, page):
    server = serve()
    store = store_in(server.home)
    first, second, third = queue_up(store, 3)
    films = set()
    page.on("requestfinished", lambda it: it.url.endswith("/film") and films.add(it.post_data))
    wait_for_case(open_reading(page, server), first)
    press(page, "r Enter")
    wait_until_saved(page)
    while len(films) < 3:
        page.wait_for_timeout(50)
    wait_for_case(page, second)

    server.kill()
    press(page, "p Enter")
    wait_for_case(page, third)
    press(page, "u")
    expect(page.locator(".saved")).to_have_text("Saving 1…")
    assert case_ids(store, CaseFilter()) == [second, third]
    page.close()

    serve(port=server.port)
    page = page.context.new_page()
    page.goto(f"{server.url}/reading")
    wait_for_case(page, third)
    wait_until_saved(page)
    assert shown_marks(page) == {"Effusion": "unsure"}
    assert store.history(second)[0].marks == {"Effusion": "present"}
    assert case_ids(store, CaseFilter()) == [third]


def test_a_database_that_cannot_be_written_only_delays_a_verdict(site, store, page):
    first, second = queue_up(store, 2)
    wait_for_case(open_reading(page, site), first)
    refusal = "BEFORE INSERT ON verdicts BEGIN SELECT RAISE(ABORT, 'out of order'); END"
    with store.database.writing() as connection:
        connection.exec_driver_sql(f"CREATE TRIGGER refusal {refusal}")
    try:
        press(page, "r Enter")
        expect(page.locator(".banner")).to_contain_text("out of order. 1 read is kept")
    finally:
        with store.database.writing() as connection:
            connection.exec_driver_sql("DROP TRIGGER refusal")
    wait_until_saved(page)
    expect(page.locator(".banner")).to_be_hidden()
    assert (len(store.history(first)), case_ids(store, CaseFilter())) == (1, [second])


def test_other_films_open_beside_and_one_switch_hides_identities(site, store, page):
    add(store, 1, priority=0.1, study_date=date(2019, 11, 1), **JANE)
    study = JANE | {"study_uid": "1.2", "study_date": date(2020, 2, 3), "accession": "ACC77"}
    case_id = add(store, 2, view="PA", **study)
    add(store, 3, lateral=True, **study)
    wait_for_case(open_reading(page, site), case_id)
    expect(page.locator(".patient h2")).to_have_text("Doe, Jane")
    stated = "ID P4711 · 61 y · F · Acc. ACC77 · 2020-02-03 · PA"
    expect(page.locator(".particulars")).to_contain_text(stated)
    beside = page.locator(".pane.other .viewer.painted")
    expect(beside).to_contain_text("3 months earlier")
    press(page, "b")
    expect(beside).to_contain_text("Lateral, not scored")

    page.get_by_role("switch", name="Hide identities").click()
    expect(page.locator(".patient h2")).to_have_text(f"Case {case_id}")
    shown = page.locator(".reading-page").inner_text()
    press(page, "w")
    expect(page.locator("tbody tr")).to_have_count(2)
    shown += page.locator(".worklist-page").inner_text() + page.title() + page.url
    assert [it for it in ("Doe", "P4711", "ACC77", "2020", "2019", "film2") if it in shown] == []


def test_hiding_identities_follows_to_every_tab(site, store, page):
    case_id = add(store, 1, **JANE)
    wait_for_case(open_reading(page, site), case_id)
    press(page, "n")
    page.keyboard.type("Mrs Doe")
    worklist, analyse = page.context.new_page(), page.context.new_page()
    worklist.goto(f"{site.url}/worklist")
    worklist.get_by_label("Search").fill("Doe")
    upload(open_analyse(analyse, site), ("Doe.txt", b"Text"))
    expect(analyse.locator(".heading")).to_contain_text("Doe.txt")

    worklist.get_by_role("switch", name="Hide identities").click()
    expect(worklist.get_by_label("Search")).to_have_value("")
    expect(analyse.get_by_label("Hide identities")).to_be_checked()
    assert "Doe" not in analyse.locator(".analyse-page").inner_html()
    expect(page.locator(".patient h2")).to_have_text(f"Case {case_id}")
    expect(page.get_by_label("Note", exact=True)).to_have_value("")
    wait_for_case(page, case_id)
    page.keyboard.type("more")
    press(page, "Control+Enter")
    wait_until_saved(page)
    assert store.history(case_id)[0].note == "Mrs Doe\nmore"


def test_the_list_filters_searches_and_keeps_markup_as_text(site, store, page):
    edema = add(store, 1, finding="Edema", patient_name=MARKUP)
    jane = add(store, 2, priority=0.2, tier="actionable", **JANE)
    lateral = add(store, 3, lateral=True)
    unflagged = add(store, unflagged_seeds("unflagged", 1)[0], priority=0)
    page.goto(f"{site.url}/worklist")

    def expect_cases(*ids):
        expect(page.locator("tbody a")).to_have_text([f"#{each}" for each in ids])

    expect_cases(edema, jane, lateral)
    expect(page.locator(".thumbnail img").first).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator(".patient .first").first).to_have_text(MARKUP)
    expect(page.locator("td.tier")).to_have_text(["Flagged", "Actionable", "Not analysed"])
    page.get_by_label("Any tier").select_option("actionable")
    expect_cases(jane)
    page.get_by_label("Any tier").select_option("")
    page.get_by_label("Any finding").select_option("Edema")
    expect_cases(edema)
    page.get_by_label("Any reason").select_option("manual")
    page.get_by_role("button", name="Clear the filters").click()
    page.get_by_role("tab", name="Not flagged").click()
    expect_cases(unflagged)
    page.get_by_role("tab", name="All").click()
    press(page, "/")
    page.keyboard.type("jane doe\n")
    wait_for_case(page, jane)
    expect(page).to_have_url(f"{site.url}/reading?case={jane}")


def test_a_click_is_not_lost_to_a_film_that_arrives_during_it(site, store, page):
    case_id = add(store, 1)
    page.goto(f"{site.url}/worklist")
    page.locator("tbody tr").hover()
    page.mouse.down()
    add(store, 2, priority=0.1)
    # The page asks again only when it has dealt with the last answer.
    page.wait_for_event("response", lambda it: "api/" in it.url and len(it.json()["rows"]) == 2)
    page.wait_for_event("request", lambda it: it.url.endswith("worklist/page"))
    page.mouse.up()
    wait_for_case(page, case_id)


def test_a_case_is_exported_and_deleted(site, store, page):
    data = dicom(1)
    case_id = store.add(analysis_of(data), data).case_id
    side = dicom(
        2, StudyInstanceUID=analysis_of(data).film.details.study_uid, AccessionNumber="ACC1"
    )
    lateral = store.add(as_lateral(analysis_of(side)), side).case_id
    sign(store, case_id, "Dr B", note="=1+1", Mass="present")
    page.goto(f"{site.url}/worklist")
    table = saved_by(page, "Export", "Results and verdicts").path().read_text("utf-8-sig")
    row = next(csv.DictReader(table.splitlines()))
    assert ([row[name] for name in NIH_NAMES if row[name]], row["notes"]) == (["1"], "'=1+1")

    wait_for_case(open_reading(page, site, case=case_id), case_id)
    printed = saved_by(page, "Case", "Save as PDF")
    assert printed.suggested_filename == f"case-{case_id:06d}.pdf"
    assert printed.path().read_bytes().startswith(b"%PDF")
    assert len(zipfile.ZipFile(saved_by(page, "Case", "Save DICOM").path()).namelist()) == 2
    assert saved_by(page, "Case", "original").path().read_bytes() == data

    page.get_by_role("button", name="Case ▾").click()
    page.get_by_role("menuitem", name="Delete").click()
    expect(page.get_by_role("dialog")).to_contain_text(f"which nobody has read: case {lateral}")
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.locator(".said")).to_have_text(f"Deleted case {case_id}.")
    assert store.original(case_id) is None
    page.goto(f"{site.url}/reading?case={case_id}")
    expect(page.locator(".nothing")).to_contain_text(f"There is no case {case_id}.")


def test_examples_and_uploads_reach_the_list_through_the_real_model(site, store, page):
    page.goto(f"{site.url}/worklist")
    page.get_by_role("button", name="Load the examples").click()
    intake = page.locator(".intake")
    expect(intake).to_contain_text("1 file: ", timeout=PATIENCE_SECONDS * 1000)
    (example,) = case_ids(store, CaseFilter(state="all"))
    assert len(store.analysis(example).findings) == len(NIH_NAMES)

    upload(page, ("notes.txt", b"Not a film."), ("again.txt", b"Not a film."))
    expect(intake).to_contain_text("1 to read manually, 1 already there")
    page.locator("tbody tr", has_text="notes.txt").click()
    expect(page.locator(".answer h3")).to_have_text("Not analysed")
    expect(page.locator(".pane.current")).to_contain_text("no picture")
