"""`uqcxr demo` as a presenter runs it, on a machine that also holds a site's settings."""

import io
import re
import sys

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.reading_page import wait_for_case
from tests.mirror import mirror, write_films
from uqcxr.examples import nih_examples, offline_example
from uqcxr.imaging.decoding import read_film
from uqcxr.paths import cache_folder
from uqcxr.review.arrival import reduced

pytestmark = pytest.mark.browser


def demo_on(sources):
    """Return the command, with this list in place of NIH's films."""
    program = (
        "import pathlib, uqcxr.cli, uqcxr.examples;"
        f"uqcxr.examples._SOURCES = pathlib.Path({str(sources)!r}); uqcxr.cli.main()"
    )
    return (sys.executable, "-c", program, "demo", "--port={port}")


def test_the_tour_leads_through_a_demo_that_leaves_the_site_alone(page, serve, tmp_path):
    reduced(read_film(offline_example().path), 512).save(film := io.BytesIO(), "PNG")
    name = nih_examples()[0].name
    sources = write_films(tmp_path / "mirror", {name: (film.getvalue(), "demo", "No Finding")})
    (home := tmp_path / "home").mkdir()
    (home / "settings.toml").write_text("silent = true")
    (tmp_path / ".streamlit").mkdir()
    database = f"sqlite:///{home}/site.sqlite"
    secrets = f'UQCXR_DATABASE_URL = "{database}"\n[uqcxr]\nallow = ["a@hospital.example"]'
    (tmp_path / ".streamlit/secrets.toml").write_text(secrets)
    with mirror(sources.parent) as (variables, _):
        server = serve(command=demo_on(sources), env=variables | {"UQCXR_DATABASE_URL": database})

    page.goto(server.url)
    expect(page).to_have_url(f"{server.url}/worklist")
    expect(page.locator(".statement")).to_contain_text("chosen to illustrate")
    expect(page.locator("tr[data-case='1']")).to_contain_text("NIH's labels: no finding")
    expect(page.locator("tr[data-case='3']")).to_contain_text("Not analysed")

    tour = page.get_by_role("region", name="Tour")
    onward = tour.get_by_role("button", name="Next")
    onward.click()
    page.get_by_label("Your name").press("Escape")
    wait_for_case(page, int(page.url.rpartition("=")[2]))
    film_page, banner = page.locator(".reading-page").bounding_box(), tour.bounding_box()
    assert film_page["y"] + film_page["height"] <= banner["y"]
    onward.click()
    expect(tour).to_contain_text("Its uncertainty")
    onward.click()
    expect(page).to_have_url(re.compile("/performance"))
    onward.click()
    expect(page.get_by_text("Only films at hand (1)")).to_be_visible()
    tour.get_by_role("button", name="Finish").click()
    page.get_by_role("button", name="Take the tour").click()
    expect(page.locator("tr[data-case='3']")).to_be_visible()
    tour.get_by_label("Dismiss").click()
    page.reload()
    expect(page.get_by_role("button", name="Take the tour")).to_be_visible()
    expect(page.locator("tr[data-case='3']")).to_be_visible()
    page.close()

    (folder,) = (it for it in cache_folder().glob("demos/*/") if _is_open_in(server, it))
    server.process.terminate()
    server.process.wait()
    assert not folder.exists()
    assert "Traceback" not in server.log
    assert sorted(path.name for path in home.iterdir()) == ["examples", "settings.toml"]


def _is_open_in(server, folder):
    files = psutil.Process(server.process.pid).open_files()
    return any(folder.name in file.path for file in files)
