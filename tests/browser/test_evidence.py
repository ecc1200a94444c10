"""The five evidence pages, on the default bundle. The offline example stands in for its films."""

import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.charts import choose, click_mark, go_to, open_tab, panel, wait_until_drawn
from tests.browser.driving import Server
from tests.evidence.made_up import own_tables, source_of, write_tables
from tests.review.made_up import ALL_ABSENT, add, sign
from uqcxr.bundle import Bundle
from uqcxr.evidence import runs, scores
from uqcxr.evidence.filters import Filters, film_token, matching
from uqcxr.evidence.loading import from_bundle
from uqcxr.evidence.metric_tables import pick, written
from uqcxr.examples import offline_example
from uqcxr.paths import DEFAULT_BUNDLE
from uqcxr.plots.catalogue import PAGES
from uqcxr.plots.report import write_report
from uqcxr.review.store import open_store

pytestmark = pytest.mark.browser
NOTE_CANVAS_TEXT = """
window.written = [];
const { fillText } = CanvasRenderingContext2D.prototype;
CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
  window.written.push(text);
  fillText.call(this, text, ...place);
};"""
HAS_SEEN = "async (film) => (await import('/scripts/shared/seen.js')).hasSeen('Dr B', film)"
FIRST_WORDS = {page: tabs[0].panels[0].title for page, tabs in PAGES.items()} | {
    "Errors": "Labelled:"
}
ON_TEST = "effective size"


@pytest.fixture(scope="module")
def test_films():
    return from_bundle(Bundle(DEFAULT_BUNDLE))


@pytest.fixture(scope="module")
def boxed(test_films):
    """The row of a film with an effusion in a radiologist's box."""
    return matching(test_films, Filters(finding="Effusion", label="present", boxed=True)).index[0]


@pytest.fixture(scope="module")
def site(tmp_path_factory, shared_cache, test_films, boxed):
    """A server with a saved run, three signed cases, and one film under another extension."""
    folder = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UQCXR_HOME", str(folder / "home"))
        patch.delenv("UQCXR_DATABASE_URL", raising=False)
        runs.save_run(test_films.take(test_films.films.index[::2]), "half")
        runs.save_run(source_of(*own_tables()), "three")
        for seed, mark in enumerate(("present", "absent", "present")):
            case = add(open_store(), seed, name=f"Jane Doe {seed}.png")
            sign(open_store(), case, **ALL_ABSENT | {"Effusion": mark})
    (folder / "films/part").mkdir(parents=True)
    name = Path(test_films.films["film"][boxed]).with_suffix(".dcm").name
    shutil.copy(offline_example().path, folder / "films/part" / name)
    with Server(folder, "--films", folder / "films").wait() as server:
        yield server
    assert "Traceback" not in server.log


def visit(page, site, address, words):
    page.goto(f"{site.url}/{address}")
    wait_until_drawn(page, words)


def query_of(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def upload(page, *paths):
    page.get_by_role("button", name="Upload").click()
    for field, path in zip(("Predictions", "Labels"), paths, strict=True):
        uploader = page.get_by_test_id("stFileUploader").filter(has_text=field)
        uploader.locator("input").set_input_files(path)


def visit_every_page(page, films):
    """The source must follow from page to page."""
    for title, words in FIRST_WORDS.items():
        go_to(page, title)
        wait_until_drawn(page, words)
        expect(page.locator(".footnote").first).to_contain_text(f"{films:,} films")


def test_every_tab_draws_on_the_test_films(page, site, test_films):
    visit(page, site, "performance", written(pick(scores.by_finding(test_films, "auroc"), "auroc")))
    with page.expect_download() as saved:
        panel(page, "AUROC by finding").get_by_role("button", name="Table").click()
    assert saved.value.suggested_filename == "test-films-auroc-by-finding.csv"
    assert pd.read_csv(saved.value.path())["value"].tolist() == pytest.approx(
        scores.by_finding(test_films, "auroc")["value"].tolist(), abs=1e-5, nan_ok=True
    )
    for title, tabs in PAGES.items():
        go_to(page, title)
        wait_until_drawn(page, FIRST_WORDS[title])
        for tab in tabs:
            open_tab(page, tab.title, tab.panels[-1].title)
    go_to(page, "About")
    wait_until_drawn(page, "These weights saw")
    open_tab(page, "Reading the uncertainty", "Two kinds of uncertainty")
    open_tab(page, "Credits", "NIH Clinical Center")


def test_every_page_draws_on_every_other_source(page, site, test_films, tmp_path):
    visit(page, site, "performance", "In short")
    sizes = {
        "Open-i": len(test_films.external[0].films),
        "Run: half": len(test_films.films[::2]),
        "This site's verdicts": 3,
    }
    for option, films in sizes.items():
        choose(page, "Source", option)
        wait_until_drawn(page, f" {films:,} films")
        visit_every_page(page, films)
    expect(page.locator(".viewer.painted")).to_be_visible()
    expect(page.locator(".film-list li")).to_have_count(3)
    page.keyboard.press("g")
    expect(page.locator(".film-gallery img")).to_have_count(3)
    expect(page.get_by_text("Jane Doe")).to_have_count(0)

    upload(page, *write_tables(test_films.take(test_films.films.index[:300]), tmp_path))
    wait_until_drawn(page, "300 films")
    visit_every_page(page, 300)
    go_to(page, "Uncertainty")
    wait_until_drawn(page, "Predictions need a member column")
    go_to(page, "Performance")
    wait_until_drawn(page, "In short")
    choose(page, "Compare with", "Against: Test films")
    wait_until_drawn(page, "a paired difference of +0.000 (+0.000 to +0.000)")


def test_a_click_on_a_chart_leads_to_a_film_and_the_link_can_be_shared(
    new_page, site, test_films, boxed
):
    page, chance = new_page(), test_films.probability[boxed, 2]
    visit(page, site, "calibration?finding=Effusion&bins=width", "Where the probabilities lie")
    present = panel(page, "Where the probabilities lie").locator(".trace.bars").first
    present.scroll_into_view_if_needed()
    click_mark(page, present.locator(".point").first)
    wait_until_drawn(page, "Labelled:")
    assert query_of(page) == {"finding": "Effusion", "p_max": "0.1", "label": "present"}
    expected = matching(test_films, Filters(**query_of(page)))
    expect(page.locator(".film-list li")).to_have_count(len(expected))

    if chance > 0.1:
        page.get_by_role("button", name="Probability 0 to 10%").click()
    page.get_by_text("Only films at hand (1)").click()
    expect(page.locator(".film-list li")).to_have_count(1)
    shared = new_page()
    shared.add_init_script(NOTE_CANVAS_TEXT)
    shared.goto(page.url)
    expect(shared.locator(".film-heading")).to_contain_text(test_films.films["film"][boxed])
    expect(shared.locator(".viewer.painted")).to_be_visible()
    shared.wait_for_function("() => window.written.includes('Effusion')")  # The box's label.


def test_a_lasso_lists_its_films_and_keys_step_through_them(page, site, test_films):
    visit(page, site, "errors?tab=map&kind=missed", "Labels against calls")
    area = panel(page, "Every film").locator(".nsewdrag").bounding_box()
    corners = [(0.01, 0.01), (0.99, 0.01), (0.99, 0.5), (0.01, 0.5)]
    for index, (x, y) in enumerate(corners):
        page.mouse.move(area["x"] + x * area["width"], area["y"] + y * area["height"], steps=4)
        if not index:
            page.mouse.down()
    page.mouse.up()
    wait_until_drawn(page, "This film is not at hand")
    picked = matching(test_films, Filters(**query_of(page)))
    assert 2 < len(picked) < len(matching(test_films, Filters(kind="missed")))
    assert picked["uncertainty"].min() > 0.4
    expect(page.locator(".film-list li")).to_have_count(len(picked))
    page.locator(".film-list li").nth(1).click()
    page.keyboard.press("j")
    expect(page.locator(".film-heading")).to_contain_text(picked["film"].iloc[2])
    expect(page).to_have_url(re.compile(f"film={film_token(test_films, picked.index[2])}"))


def test_a_click_on_the_map_opens_its_film(page, site):
    visit(page, site, "errors?source=verdicts&tab=map&finding=Effusion&label=absent", "Every film")
    click_mark(page, panel(page, "Every film").locator(".scatterlayer .point"))
    wait_until_drawn(page, "Labelled:")
    assert query_of(page)["film"] == "case-2"


def test_a_case_opened_on_the_errors_page_is_logged_and_no_longer_read_blind(page, site):
    visit(page, site, "errors?source=verdicts&film=case-3", "Labelled:")
    expect(page.locator(".viewer.painted")).to_be_visible()
    with closing(sqlite3.connect(site.home / "worklist" / "cases.sqlite")) as database:
        logged = database.execute("SELECT what FROM accesses WHERE case_id = 3").fetchall()
        (digest,) = database.execute("SELECT sha256 FROM cases WHERE id = 3").fetchone()
    assert logged == [("opened",)]
    assert page.evaluate(HAS_SEEN, digest[:16])


@pytest.mark.parametrize("layout", ["list", "gallery"])
def test_a_case_that_the_errors_page_only_lists_is_no_longer_read_blind(page, site, layout):
    address = f"errors?source=verdicts&finding=Effusion&label=present&film=case-3&layout={layout}"
    visit(page, site, address, "2 of 3 films")
    expect(page.get_by_role("listbox", name="Films").get_by_role("option")).to_have_count(2)
    page.wait_for_function("() => JSON.parse(localStorage['uqcxr.seen.'] ?? '[]').length > 1")
    with closing(sqlite3.connect(site.home / "worklist" / "cases.sqlite")) as database:
        digests = database.execute("SELECT sha256 FROM cases ORDER BY id").fetchall()
    assert [page.evaluate(HAS_SEEN, digest[:16]) for (digest,) in digests] == [True, False, True]


def test_the_gallery_pages_through_a_selection_and_leads_to_similar_films(
    page, site, test_films, boxed
):
    chosen = Filters(finding="Effusion", label="present")
    films, tiles = matching(test_films, chosen), page.locator(".film-gallery li")
    visit(page, site, "errors?finding=Effusion&label=present&layout=gallery", "1 to 24 of")
    page.get_by_role("button", name="Next").click()
    expect(tiles.first).to_contain_text(films["film"].iloc[24])
    page.go_back()
    expect(tiles.first).to_contain_text(films["film"].iloc[0])
    page.get_by_text("Only films at hand (1)").click()
    expect(tiles).to_have_count(1)
    expect(tiles.locator("img")).to_have_js_property("naturalHeight", 256)
    page.get_by_text("Only films at hand (1)").click()
    expect(tiles).to_have_count(24)
    tiles.nth(2).click()
    expect(page.locator(".film-heading")).to_contain_text(films["film"].iloc[2])
    expect(page.locator(".film-list [aria-selected]")).to_contain_text(films["film"].iloc[2])
    page.keyboard.press("s")
    like = film_token(test_films, films.index[2])
    similar = matching(test_films, Filters(finding="Effusion", like=like))
    expect(tiles.nth(1)).to_contain_text(similar["film"].iloc[1])
    assert query_of(page) == {"finding": "Effusion", "like": like, "layout": "gallery"}


def test_marks_on_labels_outlast_a_cut_connection_and_a_reload_and_reach_another_tab(
    new_page, site
):
    page, other, address = (
        new_page(),
        new_page(),
        "errors?source=run:three&finding=Mass&kind=missed",
    )
    source = source_of(*own_tables())
    rows = matching(source, Filters(finding="Mass", kind="missed")).index
    visit(other, site, address, "Labelled:")
    visit(page, site, f"{address}&layout=gallery", "1 to 24 of")
    expect(page.locator(".film-gallery li")).to_have_count(24)
    page.route("**/api/labels/mark", lambda route: route.abort())
    page.keyboard.press("a")
    page.keyboard.press("c")
    page.keyboard.press("t")
    page.get_by_role("textbox", name="Tags").fill("<b>drain")
    page.keyboard.press("Enter")
    expected = ["kept", "corrected to absent", "<b>drain", ""]
    for reloaded in (False, True):
        if reloaded:
            page.reload()
        expect(page.get_by_text("keeps your marks until they are saved")).to_be_visible()
        for place, words in enumerate(expected):
            expect(page.locator(".marks").nth(place)).to_have_text(words)
    page.unroute("**/api/labels/mark")
    expect(other.locator(".marks").nth(2)).to_have_text("<b>drain")
    other.keyboard.press("a")
    expect(page.get_by_role("button", name="Save labels (2)")).to_be_visible()
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save labels").click()
    table = pd.read_csv(saved.value.path())
    assert table.index[table["Mass"] != source.films["Mass"]].tolist() == [rows[1]]
    assert table["tags"].dropna().to_dict() == {rows[2]: "<b>drain"}


def test_choices_follow_to_the_next_page_and_back_undoes_them(page, site):
    visit(page, site, "performance", ON_TEST)
    choose(page, "Source", "Run: three")
    wait_until_drawn(page, "3,000 films")
    choose(page, "Finding", "ET tube")
    wait_until_drawn(page, "with ET tube it finds")
    go_to(page, "Calibration")
    wait_until_drawn(page, "ET tube is there")
    assert query_of(page) == {"source": "run:three", "finding": "ET tube"}
    choose(page, "Source", "Test films")
    wait_until_drawn(page, "the finding is there")
    page.go_back()
    wait_until_drawn(page, "ET tube is there")

    visit(page, site, "performance", ON_TEST)
    choose(page, "Source", "Run: three")
    wait_until_drawn(page, "3,000 films")
    page.go_back()
    wait_until_drawn(page, ON_TEST)


def test_links_to_former_tabs_open_at_their_charts(page, site):
    visit(page, site, "uncertainty?tab=age-filtering&source=openi", "Entropy filtering")
    expect(page.locator(".chart-title").first).to_have_text("Entropy filtering")
    visit(page, site, "errors?doubt_min=0.9&order=doubtful", "Uncertainty 90% to 100%")
    assert query_of(page) == {"uncertainty_min": "0.9", "order": "uncertain"}


def test_the_worst_slice_leads_to_its_films(page, site):
    visit(page, site, "errors?source=run:three&tab=causes", "ET tube where site is C")
    click_mark(page, panel(page, "Where it does worst").locator(".scatterlayer .point").first)
    wait_until_drawn(page, "Labelled:")
    assert query_of(page) == {"source": "run:three", "finding": "ET tube", "group.site": "C"}
    page.get_by_role("button", name="Columns").click()
    choose(page, "drain", "drain: 1")
    films = own_tables()[1].query("site == 'C' and drain == 1")
    wait_until_drawn(page, f"{len(films)} of 3,000 films")


def test_a_fourth_upload_removes_no_other(page, site, tmp_path):
    visit(page, site, "calibration?tab=calls", "Misses")
    paths = write_tables(source_of(*own_tables(60)), tmp_path)
    for number in range(1, 5):
        upload(page, *paths)
        expect(page).to_have_url(re.compile(f"upload%3A{number}"))
        wait_until_drawn(page, "no calls")
    choose(page, "Source", "Upload 1: predictions.csv")
    expect(page).to_have_url(re.compile("upload%3A1"))
    wait_until_drawn(page, "no calls")
    page.get_by_role("button", name="Upload").click()
    page.get_by_role("button", name="Remove the open upload").click()
    wait_until_drawn(page, "true findings are called unlikely")


def test_sliders_move_the_threshold_and_narrow_the_list(page, site, test_films):
    visit(page, site, "performance?tab=threshold&finding=Effusion&threshold=0.1", "1,000 films")
    page.get_by_role("slider", name="Threshold").press("ArrowRight")
    expect(page).to_have_url(re.compile("threshold=0.11"))
    wait_until_drawn(page, "11%")

    visit(page, site, "errors?kind=missed&finding=Effusion&age_min=59", "Labelled:")
    page.get_by_role("button", name="Ranges").click()
    page.get_by_role("slider", name="Age").first.press("ArrowRight")
    expect(page).to_have_url(re.compile("age_min=60"))
    expected = matching(test_films, Filters(kind="missed", finding="Effusion", age_min=60))
    expect(page.locator(".film-list li")).to_have_count(len(expected))


def test_a_film_folder_is_set_on_the_page(page, site, test_films, tmp_path):
    for name in test_films.films["film"][:2]:
        shutil.copy(offline_example().path, tmp_path / Path(name).with_suffix(".dcm").name)
    visit(page, site, "errors", "Only films at hand (1)")
    page.get_by_role("button", name="Film folder").click()
    field = page.get_by_role("textbox", name="Or name the folder here")
    for typed, words in {"/no/such": "no folder at /no/such", tmp_path: "at hand (2)"}.items():
        field.fill(str(typed))
        field.press("Enter")
        expect(page.get_by_text(words)).to_be_visible()


def test_hiding_identities_takes_the_sites_own_names_off_the_errors_page(
    page, site, test_films, monkeypatch, tmp_path
):
    own = test_films.take(test_films.films.index[:40])
    names = [f"Jane Doe {row}.dcm" for row in range(40)]
    shutil.copy(offline_example().path, tmp_path / names[0])
    notes = ("Left out Jane Doe 41.dcm.",)
    own = replace(own, films=own.films.assign(film=names), scored=None, notes=notes)
    monkeypatch.setenv("UQCXR_HOME", str(site.home))
    runs.save_run(replace(own, film_folder=tmp_path), "own")
    visit(page, site, "errors?source=run:own", "Jane Doe 0.dcm")
    expect(page.locator(".viewer.painted")).to_contain_text("Jane Doe 0.dcm")
    expect(page.get_by_role("button", name="1 note")).to_be_visible()
    expect(page.locator(".film-view .side")).to_be_hidden()
    page.get_by_text("Show another model's answer").click()
    expect(page.locator(".film-view .side")).to_be_visible()

    other = page.context.new_page()
    other.goto(f"{site.url}/worklist")
    other.get_by_role("switch", name="Hide identities").click()
    other.close()
    expect(page.locator(".viewer.painted")).to_contain_text("Film 1")
    expect(page.get_by_text("Doe")).to_have_count(0)

    frames = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda it: frames.append(it)))
    visit(page, site, "errors?source=run:own", "Film 1")
    expect(page.get_by_role("button", name="Save labels")).to_be_disabled()
    with page.expect_download() as saved:
        page.get_by_role("button", name="Table").click()
    assert set(pd.read_csv(saved.value.path())["film"]) == {f"Film {n + 1}" for n in range(40)}
    assert frames
    assert not [it for it in frames if b"Jane Doe" in it]


def test_bad_links_and_uploads_are_explained(page, site, tmp_path):
    visit(page, site, "errors?source=run:gone&finding=Gout&sex=F&film=x", "film is not among these")
    expect(page.get_by_text("a source that is not here")).to_be_visible()
    expect(page).to_have_url(f"{site.url}/errors?sex=F&film=x")
    (tmp_path / "logits.csv").write_text("film,Mass\na,-2\n")
    upload(page, tmp_path / "logits.csv", tmp_path / "logits.csv")
    expect(page.get_by_role("alert").filter(has_text="apply a sigmoid")).to_be_visible()


def test_the_report_draws_with_no_network(page, test_films, tmp_path):
    write_report(test_films.take(test_films.films.index[:200]), report := tmp_path / "report.html")
    page.set_content(report.read_text(encoding="utf-8"))
    charts = page.locator(".plotly-graph-div")
    assert charts.count() > 15
    expect(page.locator(".plotly-graph-div:has(.main-svg .trace)")).to_have_count(charts.count())
