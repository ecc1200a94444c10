import pytest
from playwright.sync_api import expect

from tests.browser.driving import Server, free_port, upload, wait_for_film, wait_for_run
from tests.browser.provider import Provider
from tests.browser.reading_page import press, store_in, wait_for_case, wait_until_saved
from tests.review.made_up import ALL_ABSENT, add
from uqcxr.examples import offline_example
from uqcxr.ui.router import PAGES

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, shared_cache):
    """A list of who may enter turns sign-in on, on loopback as it does beyond."""
    folder, port = tmp_path_factory.mktemp("guarded"), free_port()
    with Provider() as provider:
        (folder / ".streamlit").mkdir()
        settings = provider.secrets_toml(f"http://127.0.0.1:{port}", ["reader@hospital.example"])
        (folder / ".streamlit" / "secrets.toml").write_text(settings)
        with Server(folder, port=port).wait() as server:
            yield server
        provider.shutdown()


def sign_in(page, email):
    page.get_by_role("button", name="Sign in").click()
    page.locator("input[name=email]").fill(email)
    page.keyboard.press("Enter")


def received_by(page):
    """Collect all that the server sends over the page's sessions."""
    frames = []
    page.on("websocket", lambda ws: ws.on("framereceived", lambda frame: frames.append(frame)))
    return frames


def assert_shut_out(page, frames, heading="Sign in to uqcxr"):
    expect(page.get_by_role("heading", name=heading)).to_be_visible()
    wait_for_run(page)
    expect(page.get_by_test_id("stMain").get_by_role("button")).to_have_count(1)
    # No component is sent, so neither is a token or a film's analysis.
    assert frames
    assert not any(b"scripts/" in frame for frame in frames)


def assert_routes_closed(page, server):
    for route in ("analyse/upload", "worklist/page", "reading/film", "downloads/offered"):
        assert page.request.post(f"{server.url}/api/{route}", data={}).status == 403


def test_no_deep_link_opens_signed_out_even_on_a_fresh_server(page, guarded):
    frames = received_by(page)
    for path in ["reading?case=1", *(name for name in PAGES if name not in ("analyse", "reading"))]:
        page.goto(f"{guarded.url}/{path}")
        assert_shut_out(page, frames)
    assert_routes_closed(page, guarded)
    assert page.request.put(f"{guarded.url}/_stcore/upload_file/a/b").status == 403
    assert page.request.get(f"{guarded.url}/media/film.png").status == 404


def test_someone_who_is_not_listed_stays_out(page, guarded):
    frames = received_by(page)
    page.goto(guarded.url)
    sign_in(page, "other@hospital.example")
    assert_shut_out(page, frames, "You may not enter")
    assert_routes_closed(page, guarded)


def test_a_listed_reader_works_until_they_sign_out(page, guarded):
    frames = received_by(page)
    page.goto(guarded.url)
    assert_shut_out(page, frames)
    sign_in(page, "reader@hospital.example")
    wait_for_film(page, "Example film")
    assert any(b"scripts/" in frame for frame in frames)
    upload(page, ("mine.dcm", offline_example().path.read_bytes()))
    wait_for_film(page, "mine.dcm")

    store = store_in(guarded.home)
    case_id = add(store, 1)
    page.evaluate("localStorage.setItem('uqcxr.reader', JSON.stringify('Someone else'))")
    page.get_by_role("link", name="Reading", exact=True).click()
    wait_for_case(page, case_id)
    expect(page.locator(".reader")).to_have_text("reader@hospital.example")
    expect(page.locator(".reader")).to_be_disabled()
    press(page, "r Enter")
    wait_until_saved(page)
    (verdict,) = store.history(case_id)
    assert (verdict.reader, verdict.marks) == ("reader@hospital.example", ALL_ABSENT)

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to uqcxr")).to_be_visible()
    assert_routes_closed(page, guarded)
    frames.clear()
    page.reload()
    assert_shut_out(page, frames)
