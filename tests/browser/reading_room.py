"""Driving the worklist and the reading room, for the browser tests and the benchmark."""

import sqlalchemy as sa

from uqcxr.review.database import Database
from uqcxr.review.store import Store


def store_in(home):
    return Store(Database(sa.URL.create("sqlite", database=f"{home}/worklist/cases.sqlite")))


def open_room(page, server, reader="Dr A", case=None):
    """Open the reading room in a new browser, which asks for the reader's name."""
    page.goto(f"{server.url}/reading" + (f"?case={case}" if case else ""))
    page.get_by_label("Your name").fill(reader)
    page.keyboard.press("Enter")
    page.locator(".reader", has_text=reader).wait_for()
    return page


def wait_for_case(page, case_id):
    page.locator(f".room[data-case='{case_id}'] .pane.current .viewer.painted").wait_for()


def wait_until_saved(page):
    page.locator(".saved", has_text="All saved").wait_for()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def shown_marks(page):
    pressed = page.locator(".marker [aria-pressed=true]")
    pair = "all => all.map((it) => [it.closest('.finding').dataset.finding, it.value])"
    return dict(pressed.evaluate_all(pair))
