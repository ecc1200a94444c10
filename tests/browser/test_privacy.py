"""The `page` fixture fails any test in which a request goes to another host."""

from http.client import HTTPConnection

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.driving import STREAMLIT, free_port, open_analyse, wait_for_film, wait_for_run
from tests.review.made_up import picture
from uqcxr.examples import nih_examples
from uqcxr.ui.router import PAGES

pytestmark = pytest.mark.browser


def status(server, method="GET", path="/", **headers):
    connection = HTTPConnection("127.0.0.1", server.port)
    connection.request(method, path, headers=headers)
    with connection.getresponse() as response:
        return response.status


def assert_on_loopback_only(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {end.ip for each in sockets for end in (each.laddr, each.raddr) if end} == {"127.0.0.1"}


def test_a_foreign_host_header_is_refused(server):
    assert status(server) == 200
    assert status(server, Host=f"localhost:{server.port}") == 200
    for path in ("/", "/worklist", "/_stcore/health", "/scripts/shared/dom.js"):
        assert status(server, path=path, Host="other.example") == 400


def test_only_scripts_are_served(server):
    assert status(server, path="/scripts/shared/dom.js") == 200
    assert status(server, path="/scripts/shared/base.css") == 404


def test_no_page_asks_anything_of_another_host(page, server):
    open_analyse(page, server)
    for title in list(PAGES.values())[1:]:
        # Not by mouse: the Reading page asks for a name in a dialog that covers the links.
        page.get_by_test_id("stHeader").get_by_text(title).first.dispatch_event("click")
        expect(page).to_have_title(f"{title} · uqcxr")
        wait_for_run(page)
        page.wait_for_load_state("networkidle")
        expect(page.get_by_test_id("stException")).to_have_count(0)
    assert_on_loopback_only(server)


def test_under_streamlit_run_nothing_is_fetched_or_stored_unasked(page, serve):
    port = free_port()
    server = serve(command=STREAMLIT, env={"UQCXR_EXAMPLES_MIRROR": f"http://127.0.0.1:{port}"})
    open_analyse(page, server)
    assert_on_loopback_only(server)
    assert status(server, Host="other.example") == 400
    assert not list(server.home.rglob("*"))

    page.get_by_role("button", name="Fetch 12 NIH examples").click()
    expect(page.locator(".message")).to_contain_text("seems to be offline")
    page.get_by_label("Dismiss").click()
    expect(page.locator(".message")).to_be_hidden()
    for name in (example.name for example in nih_examples()):
        (server.home / "examples" / name).write_bytes(picture(0))
    page.get_by_role("button", name="NIH examples").click()
    expect(page.get_by_role("status")).to_contain_text("13 files")
    assert [folder.name for folder in server.home.iterdir()] == ["examples"]

    page.keyboard.press("ArrowRight")
    wait_for_film(page, "00000075_000.png")
    page.get_by_role("button", name="Send to worklist").click()
    page.get_by_role("button", name="Open case 1").click()
    expect(page).to_have_url(f"{server.url}/reading?case=1")
