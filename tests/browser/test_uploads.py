"""No film is lost unnoticed on its way in."""

import itertools
import shutil
from pathlib import Path

import pydicom
import pytest
from playwright.sync_api import expect

from tests.browser.driving import drop, open_analyse, small_dicom, upload, wait_for_film
from tests.browser.reading_page import hold_back
from tests.review.made_up import picture

pytestmark = pytest.mark.browser

TEXTS = [(f"Doe {index}.txt", f"Text {index}".encode()) for index in range(4)]


def open_worklist(page, site):
    page.goto(f"{site.url}/worklist")
    page.get_by_text("The worklist is empty").wait_for()


def test_a_cut_loses_no_file_and_doubles_none(site, store, page):
    requests = itertools.count()

    def cut_twice(route):
        index = next(requests)
        if index == 1:
            route.fetch()  # The file arrives, and the answer does not.
        (route.abort if index in (1, 3) else route.continue_)()

    page.route("**/api/worklist/upload", cut_twice)
    open_worklist(page, site)
    upload(page, *TEXTS)
    expect(page.locator(".intake")).to_have_text("4 files: 4 to read manually.")
    expect(page.locator("tbody tr")).to_have_count(4)


def test_a_reload_lists_what_did_not_arrive_unless_identities_are_hidden(site, store, page):
    open_worklist(page, site)
    hold_back(page, "worklist/upload")
    upload(page, *TEXTS)
    expect(page.locator(".intake")).to_contain_text("4 to go")
    page.once("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.locator(".failures li")).to_have_text([name for name, _ in TEXTS])
    page.get_by_role("switch", name="Hide identities").click()
    expect(page.locator(".intake")).to_contain_text("4 files were not added")
    expect(page.locator(".intake")).not_to_contain_text("Doe")


def test_a_dropped_disc_gives_the_films_that_it_lists(site, page, tmp_path):
    source = Path(pydicom.__file__).parent / "data" / "test_files" / "dicomdirtests" / "TINY_ALPHA"
    disc = shutil.copytree(source, tmp_path / "cd")
    kept, *lost = sorted(path.relative_to(tmp_path).as_posix() for path in disc.rglob("IM*"))
    for name in lost:
        (tmp_path / name).unlink()
    (tmp_path / kept).write_bytes(small_dicom())
    (disc / "VIEWER").mkdir()
    (disc / "VIEWER" / "preview.png").write_bytes(picture(1))
    drop(open_analyse(page, site), disc)
    wait_for_film(page, kept)
    expect(page.get_by_role("status")).to_have_text("2 files")
    expect(page.locator(".failures li")).to_have_text(lost)


def test_a_restart_is_told_and_the_films_come_back(serve, page):
    server = serve()
    upload(open_analyse(page, server), ("mine.dcm", small_dicom()))
    wait_for_film(page, "mine.dcm")
    server.kill()
    page.get_by_role("button", name="Send to worklist").click()
    expect(page.locator(".message")).to_contain_text("Film 2 was not sent to the worklist.")
    serve(port=server.port)
    expect(page.locator(".message")).to_contain_text("The server lost this list")
    expect(page.locator(".film-name")).to_have_text(["Example film", "mine.dcm"])
    expect(page.locator(".message")).to_contain_text("Film 2 was not sent to the worklist.")


def test_on_touch_no_unseen_button_removes_a_film(site, new_page):
    page = open_analyse(new_page(1024, has_touch=True), site)
    upload(page, ("a.txt", b"Text"))
    expect(page.locator(".refusal")).to_be_visible()
    row = page.get_by_role("option", name="Example film")
    row.tap(position={"x": row.bounding_box()["width"] - 12, "y": 12})
    wait_for_film(page, "Example film")
    expect(page.locator(".film-name")).to_have_count(2)
    expect(row.get_by_label("Remove")).to_be_visible()
