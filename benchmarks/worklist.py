"""The worklist at 100,000 cases against 1,000, and the wait for the next case in Chromium."""

import hashlib
import statistics
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np
from playwright.sync_api import Page, sync_playwright

import uqcxr
from benchmarks.rows import Row, seconds
from tests.browser.driving import PATIENCE_SECONDS, Server, launch_chromium, open_analyse
from tests.browser.reading_page import open_reading, press, store_in, wait_for_case
from uqcxr.examples import offline_example
from uqcxr.findings import Finding
from uqcxr.imaging.film import FilmDetails
from uqcxr.results import Analysis, Flag
from uqcxr.review import arrival, summary
from uqcxr.review.cases import to_stored
from uqcxr.review.comparison import previous_films
from uqcxr.review.listing import CaseFilter, case_ids, count_cases, list_cases
from uqcxr.review.schema import actions, bundles, cases, results
from uqcxr.review.store import Store

FEW, MANY = 1_000, 100_000
_READ_CASES = 8
_READING_MS = 1500

# From a key to the frame after the one in which `ready` first holds.
_WAIT_AFTER_KEY = """([selector, ready]) => {
  const hosts = [...document.querySelectorAll("*")];
  const root = hosts.map((it) => it.shadowRoot?.querySelector(selector)).find(Boolean);
  const frame = () => new Promise(requestAnimationFrame);
  window.waited = new Promise((resolve, reject) =>
    addEventListener("keyup", async () => {
      setTimeout(reject, 60000, `${ready} never came`);
      do await frame(); while (!root.querySelector(ready));
      await frame();
      resolve(performance.now() - window.pressedAt);
    }, { once: true }));
}"""
_NOTE_KEYS = "addEventListener('keydown', (event) => (window.pressedAt = event.timeStamp), true)"


def run() -> Iterator[Row]:
    data = offline_example().path.read_bytes()
    flag = Flag(kind="unfamiliar", text="unlike the films that the model knows")
    analysis = uqcxr.load().analyze(data).model_copy(update={"reasons": (flag,), "priority": 1.0})
    with tempfile.TemporaryDirectory() as folder:
        few, many = (filled(Path(folder, str(count)), count, analysis) for count in (FEW, MANY))
        for work, do in {
            "Filter by tier": partial(_page, wanted=CaseFilter(tier="critical")),
            "First page of the list": partial(_page, wanted=CaseFilter()),
            "Last page of all": partial(_page, wanted=CaseFilter(state="all"), last=True),
            "Signed cases, newest first": partial(_page, wanted=CaseFilter(state="signed")),
            "Search by name": partial(_page, wanted=CaseFilter(state="all", search="name 777")),
            "Filter by finding": partial(_page, wanted=CaseFilter(finding="Edema")),
            "Flag rate over time": summary.flag_rates,
            "Summary's figures, a tenth signed": summary.read_figures,
        }.items():
            small, large = (seconds(partial(do, store), repeats=3) for store in (few, many))
            reference = f"{small * 1000:.0f} ms at {FEW:,}"
            yield Row(f"{work}, {MANY:,} cases", f"{large * 1000:.0f} ms", reference, large / small)
        assert analysis.film is not None
        for number in range(2 * _READ_CASES + 1):
            film = replace(analysis.film, details=FilmDetails(patient_id=f"R{number}"))
            # A DICOM file's first bytes are a preamble, which nothing reads.
            copy = bytes([number]) + data[1:]
            digest = hashlib.sha256(copy).hexdigest()
            apart = {"film": film, "file": f"read-{number}.dcm", "sha256": digest}
            many.add(analysis.model_copy(update=apart), copy)
        yield from _in_chromium(Path(folder, str(MANY)), many)


def filled(home: Path, count: int, analysis: Analysis) -> Store:
    """Return a worklist of a year's cases without films: a fifth flagged, half of those signed."""
    assert analysis.film is not None
    store, random, now = store_in(home), np.random.default_rng(0), datetime.now(UTC)
    findings = list(analysis.findings)
    usual = arrival.case_row(analysis, FilmDetails(), now, 0.2)
    shown = {"analysis": to_stored(analysis), "thumbnail": arrival.thumbnail(analysis.film)}
    signature = {"kind": "signed", "reader": "A", "recorded_at": now, "bundle": analysis.bundle}
    signature |= {"marks": dict.fromkeys(findings, "absent"), "note": ""}

    def case(number: int) -> dict[str, object]:
        queue = "unflagged" if number % 5 else "flagged"
        return usual | {
            "id": number,
            "fingerprint": str(number),
            "sha256": random.bytes(32).hex(),
            "file": f"inbox/{number}.dcm",
            "received_at": now - timedelta(days=365 * (1 - number / count)),
            "queue": queue,
            "urgency": -3 if number % 5 else random.random() / 2,
            "tier": "routine" if number % 5 else "actionable" if number % 3 else "critical",
            "is_signed": number % 10 == 0,
            "patient_name": f"Name {number}",
            "patient_key": str(number // 3),
            "tags": arrival.tag(queue) + arrival.tag(findings[number % len(findings)]),
            "search_text": f"name {number} p{number // 3} acc{number} {number}.dcm",
        }

    described = [Finding(name=name).model_dump(mode="json") for name in findings]
    with store.database.writing() as connection:
        connection.execute(bundles.insert(), {"bundle": analysis.bundle, "findings": described})
    for start in range(1, count, FEW):
        numbers = range(start, start + FEW)
        with store.database.writing() as connection:
            connection.execute(cases.insert(), list(map(case, numbers)))
            connection.execute(results.insert(), [shown | {"case_id": it} for it in numbers])
            signed = [signature | {"case_id": it, "token": str(it)} for it in numbers[9::10]]
            connection.execute(actions.insert(), signed)
    return store


def _page(store: Store, wanted: CaseFilter, last: bool = False) -> None:
    count = count_cases(store, wanted)[wanted.state]
    previous_films(store, list_cases(store, wanted, start=count - 50 if last else 0).cases)


def _in_chromium(home: Path, store: Store) -> Iterator[Row]:
    order = case_ids(store, CaseFilter(), limit=2 * _READ_CASES + 1)
    with sync_playwright() as playwright, Server(home, home=home).wait() as server:
        page = launch_chromium(playwright).new_page(viewport={"width": 1920, "height": 1080})
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        page.add_init_script(_NOTE_KEYS)
        open_analyse(page, server)  # The model has then loaded, and takes no core from the reader.
        wait_for_case(open_reading(page, server), order[0])
        for pace, pause, ids in (
            (f"{_READING_MS / 1000} s a case", _READING_MS, order[1 : _READ_CASES + 1]),
            ("with no pause at all", 0, order[_READ_CASES + 1 :]),
        ):
            waits = []
            for case_id in ids:
                page.wait_for_timeout(pause)
                press(page, "r")
                ready = f":scope[data-case='{case_id}'] .current .painted"
                waits.append(_waited(page, "Enter", ".reading-page", ready))
            measured = f"{statistics.median(waits):.0f} ms, at worst {max(waits):.0f} ms"
            yield Row(f"Next 3.6-megapixel case on screen, {pace}", measured)
        press(page, "w")
        page.locator("tbody tr").first.wait_for()
        second = case_ids(store, CaseFilter(), limit=51)[-1]
        waited = _waited(page, "ArrowRight", ".worklist-page", f"tr[data-case='{second}']")
        yield Row(f"Next page of the list on screen, {MANY:,} cases", f"{waited:.0f} ms")


def _waited(page: Page, key: str, component: str, ready: str) -> float:
    page.evaluate(_WAIT_AFTER_KEY, [component, ready])
    press(page, key)
    return float(page.evaluate("window.waited"))
