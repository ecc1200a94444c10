"""Driving the evidence pages, for the browser tests and the benchmarks."""

from tests.browser.driving import PATIENCE_SECONDS

_DRAWN = """(words) =>
  document.querySelector('[data-testid="stException"]') ||
  document.querySelector('[data-test-script-state="notRunning"]') &&
  !document.querySelector('[data-stale="true"], [data-testid="stSkeleton"]') &&
  document.querySelector('[data-testid="stMain"]')?.textContent.includes(words) &&
  [...document.querySelectorAll('[class*="st-key-panel-figure-"]')].every(
    (panel) => panel.querySelector(".main-svg .trace"))"""


def wait_until_drawn(page, words):
    """Wait until the page holds these words, and every chart on it has its marks."""
    page.wait_for_function(_DRAWN, arg=words, polling=50, timeout=PATIENCE_SECONDS * 1000)
    assert not page.get_by_test_id("stException").count()


def open_tab(page, title, words):
    page.get_by_role("tab", name=title, exact=True).click()
    wait_until_drawn(page, words)


def go_to(page, title):
    page.get_by_role("link", name=title, exact=True).click()


def choose(page, label, option):
    page.get_by_role("combobox", name=label).click()
    page.get_by_role("option", name=option, exact=True).click()


def panel(page, title):
    return page.locator('[class*="st-key-panel-"]', has=page.get_by_role("heading", name=title))


def click_mark(page, mark):
    """Plotly takes clicks on a layer above its marks, and only on the one that is pointed at."""
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    page.wait_for_function(
        "() => [...document.querySelectorAll('.js-plotly-plot')].some((it) => it._hoverdata)"
    )
    page.mouse.down()
    page.mouse.up()
