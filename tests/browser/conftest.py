from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driving import Server, launch_chromium, open_analyse
from tests.browser.reading_page import store_in
from uqcxr.review.schema import cases

expect.set_options(timeout=120_000)


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright)
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def server(tmp_path_factory, shared_cache, chromium):
    """One server for the tests that can share it, with its model loaded."""
    with Server(tmp_path_factory.mktemp("server")).wait() as started:
        with chromium.new_page() as first:
            open_analyse(first, started)
        yield started


@pytest.fixture(scope="session")
def site(tmp_path_factory, shared_cache):
    """One server for the tests that fill its worklist."""
    with Server(tmp_path_factory.mktemp("site")).wait() as started:
        yield started
        assert "Traceback" not in started.log
        assert "Doe" not in started.log


@pytest.fixture
def store(site):
    opened = store_in(site.home)
    with opened.database.writing() as connection:
        connection.execute(cases.delete())
    yield opened
    opened.database.engine.dispose()


@pytest.fixture
def serve(tmp_path):
    """Start a server for this test alone: `serve(*args, env={...}, home=path)`."""
    servers = []

    def start(*args, **options):
        servers.append(Server(tmp_path, *args, **options))
        return servers[-1].wait()

    yield start
    for each in servers:
        each.kill()


@pytest.fixture
def new_page(chromium, serve):
    """Open a page with its own cookies. A script error or a call to another host fails the test.

    It asks for `serve` so as to close first: a page whose server dies cannot load its scripts.
    """
    contexts, faults = [], []

    def check_request(request):
        address = urlsplit(request.url)
        if address.scheme not in {"blob", "data"} and address.hostname != "127.0.0.1":
            faults.append(f"requested {request.url}")

    def check_message(message):
        # What the Content-Security-Policy stops is never requested, but was still asked for.
        if any(sign in message.text for sign in ("Content Security Policy", "BidiComponent Error")):
            faults.append(message.text)

    def open_page(width=1366, height=768, **options):
        size = {"width": width, "height": height}
        contexts.append(chromium.new_context(viewport=size, **options))
        contexts[-1].set_default_timeout(120_000)
        contexts[-1].on("request", check_request)
        contexts[-1].on("console", check_message)
        contexts[-1].on("weberror", lambda error: faults.append(str(error.error)))
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(new_page):
    return new_page()
