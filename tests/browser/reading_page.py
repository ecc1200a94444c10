"""Driving the worklist and the Reading page, for the browser tests and the benchmark."""

import sqlalchemy as sa

from tests.review.made_up import add
from uqcxr.review.database import Database
from uqcxr.review.store import Store


def store_in(home):
    return Store(Database(sa.URL.create("sqlite", database=f"{home}/worklist/cases.sqlite")))


def open_reading(page, server, reader="Dr A", case=None):
    """Open the Reading page in a new browser, which asks for the reader's name."""
    page.goto(f"{server.url}/reading" + (f"?case={case}" if case else ""))
    page.get_by_label("Your name").fill(reader)
    page.keyboard.press("Enter")
    page.locator(".reader", has_text=reader).wait_for()
    return page


def wait_for_case(page, case_id):
    page.locator(f".reading-page[data-case='{case_id}'] .pane.current .viewer.painted").wait_for()


def wait_until_saved(page):
    page.locator(".saved", has_text="All saved").wait_for()


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def shown_marks(page):
    """Return the marks in the rows that are not folded away."""
    pressed = page.locator(".marker [aria-pressed=true]")
    pair = "all => all.map((it) => [it.closest('.check').dataset.finding, it.value])"
    return dict(pressed.evaluate_all(pair))


def queue_up(store, count):
    """Add flagged films, the most pressing last, and return them in the order of reading."""
    return [add(store, seed, priority=(seed + 1) / 100) for seed in range(count)][::-1]


def hold_back(page, route):
    """Keep a route's requests from the server, until what this returns is called."""
    held, released = [], []

    def release():
        released.append(True)
        for each in held:
            each.continue_()

    page.route(f"**/api/{route}", lambda it: it.continue_() if released else held.append(it))
    return release
