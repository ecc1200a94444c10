"""A key does only what the screen shows."""

import pytest
from playwright.sync_api import expect

from tests.browser.driving import open_analyse
from tests.browser.reading_page import (
    hold_back,
    open_reading,
    press,
    queue_up,
    shown_marks,
    store_in,
    wait_for_case,
    wait_until_saved,
)
from tests.review.made_up import ALL_ABSENT, add
from uqcxr.review.cases import standing

pytestmark = pytest.mark.browser


def test_typing_is_never_taken_for_marks_while_the_server_is_dead(serve, page):
    server = serve()
    store = store_in(server.home)
    (case_id,) = queue_up(store, 1)
    wait_for_case(open_reading(page, server), case_id)
    press(page, "n")
    page.keyboard.type("no ")
    server.kill()
    # Streamlit would open its dialog after six tries.
    for _ in range(7):
        page.wait_for_event("requestfailed", lambda request: request.url.endswith("/health"))
    expect(page.locator(".banner")).to_have_text("The server does not answer.")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.keyboard.type("pneumo")
    page.get_by_label("Note", exact=True).blur()
    page.keyboard.type("thorax")
    press(page, "Escape r Enter")

    serve(port=server.port)
    wait_until_saved(page)
    (verdict,) = store.history(case_id)
    assert (verdict.marks, verdict.note) == (ALL_ABSENT, "no pneumothorax")
    page.locator("[data-test-connection-state=CONNECTED]").wait_for()
    press(page, "w")
    expect(page.locator(".nothing")).to_contain_text("Nothing is waiting")


def test_keys_wait_for_a_case_that_is_loading_but_never_sign_it_unseen(site, store, page):
    (case_id,) = queue_up(store, 1)
    page.add_init_script("localStorage.setItem('uqcxr.reader', '\"Dr A\"')")
    release = hold_back(page, "reading/cases")
    page.goto(f"{site.url}/reading")
    page.locator(".reader", has_text="Dr A").wait_for()
    press(page, "a ArrowDown u n")
    page.keyboard.type("pa")
    press(page, "Escape Enter")
    release()
    wait_for_case(page, case_id)
    assert store.history(case_id) == []
    press(page, "r Enter")
    wait_until_saved(page)
    (verdict,) = store.history(case_id)
    assert (verdict.marks, verdict.note) == (ALL_ABSENT | {"Atelectasis": "unsure"}, "pa")


def test_no_key_acts_behind_the_key_list_and_other_scripts_work(site, store, page):
    (case_id,) = queue_up(store, 1)
    wait_for_case(open_reading(page, site), case_id)
    press(page, "f m")
    page.locator(".particulars").click()
    press(page, "a Escape")
    assert shown_marks(page) == {}
    press(page, "u ? p Enter")
    expect(page.get_by_role("dialog", name="Keys")).to_be_visible()
    press(page, "?")
    expect(page.get_by_role("dialog", name="Keys")).to_be_hidden()
    assert (shown_marks(page), store.history(case_id)) == ({"Effusion": "unsure"}, [])
    page.locator("body").dispatch_event(
        "keydown", {"key": "\N{CYRILLIC SMALL LETTER KA}", "code": "KeyR"}
    )
    expect(page.locator(".fold")).to_contain_text("13 other findingsall absent")


def test_undo_stays_with_the_case_on_screen_and_says_what_stands(site, store, page):
    first, second, third = queue_up(store, 3)
    wait_for_case(open_reading(page, site), first)
    press(page, "ArrowRight")
    wait_for_case(page, second)
    press(page, "r Enter")
    wait_for_case(page, third)
    press(page, "ArrowLeft ArrowLeft")
    wait_for_case(page, first)
    press(page, "z")
    expect(page.locator(".said")).to_have_text("There is nothing to undo on this case.")

    press(page, "ArrowRight")
    wait_for_case(page, second)
    press(page, "p Enter z")
    expect(page.locator(".said")).to_contain_text("Your earlier signature stands.")
    assert [verdict.marks for verdict in standing(store.history(second))] == [ALL_ABSENT]


@pytest.mark.parametrize("answer", ["Escape", "P a r k Enter"])
def test_the_key_after_a_dialog_goes_to_the_next_case(site, store, page, answer):
    critical = add(store, 1, finding="Pneumothorax", tier="critical")
    later = add(store, 2, priority=0.1)
    wait_for_case(open_reading(page, site), critical)
    press(page, "p Enter")
    # A busy browser tells of the closing only after the keys that follow it.
    page.get_by_role("dialog", name="Who was told?").evaluate(
        "it => it.addEventListener('close', (event) => event.stopImmediatePropagation(), true)"
    )
    press(page, f"{answer} u")
    wait_for_case(page, later)
    assert shown_marks(page) == {"Effusion": "unsure"}


def test_a_read_of_a_deleted_case_is_not_called_saved_and_leaves_no_draft(site, store, page):
    first, second, third = queue_up(store, 3)
    wait_for_case(open_reading(page, site), first)
    press(page, "p ArrowRight")
    wait_for_case(page, second)
    release = hold_back(page, "reading/cases")
    store.delete(first)
    with page.expect_request("**/api/reading/cases"):
        press(page, "r")
    store.delete(second)
    press(page, "Enter")
    release()
    wait_for_case(page, third)
    expect(page.locator(".banner")).to_contain_text(f"Your read of case {second} was not saved.")
    expect(page.locator(".saved")).to_have_text("1 not saved")
    expect(page.locator(".said")).to_be_empty()
    assert "draft" not in page.evaluate("Object.keys(localStorage).join()")


def test_a_focused_checkbox_or_slider_keeps_its_keys(page, site):
    open_analyse(page, site)
    hiding, slider = page.get_by_label("Hide identities"), page.get_by_label("Heatmap opacity")
    hiding.press("Space")
    expect(hiding).to_be_checked()
    slider.press("ArrowRight")
    expect(slider).to_have_value("0.55")
