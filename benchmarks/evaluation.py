"""`uqcxr evaluate` against a scikit-learn loop, and the evidence pages on large sources.

The tables are simulated, at the size of NIH's test set: only their size matters here.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Page, sync_playwright
from scipy.special import expit
from sklearn import metrics

from benchmarks.films import png_film
from benchmarks.rows import Row, seconds
from tests.browser.charts import choose, go_to, open_tab, wait_until_drawn
from tests.browser.driving import Server, launch_chromium, open_analyse, wait_for_run
from uqcxr.evidence import causes
from uqcxr.evidence.loading import from_predictions
from uqcxr.findings import NIH_NAMES
from uqcxr.paths import cache_folder

FILMS, SAMPLES = 22_433, 1000
_TIMED_SAMPLES = 5
_FIRST_WORDS = {
    "Performance": "AUROC by finding",
    "Calibration": "Where the probabilities lie",
    "Uncertainty": "What the uncertainty is made of",
    "Errors": "Labelled:",
}
# It waits for other tiles than before, or with null for their pictures.
_GALLERY_SHOWN = """(before) => {
  const hosts = [...document.querySelectorAll(".st-key-film-list *")];
  const gallery = hosts.find((host) => host.shadowRoot)?.shadowRoot.querySelector(".film-gallery");
  const isWhole = before !== null || !gallery.querySelector("[data-picture]:empty");
  return gallery && gallery.textContent !== before && isWhole &&
    [gallery.textContent, performance.now()];
}"""


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        yield from command(folder)
        yield from pages(folder)


def command(folder: Path) -> Iterator[Row]:
    """Time the whole command, start-up and reading included. It saves the pages' runs too."""
    labels, probability = _write_tables(folder, FILMS)
    ours = seconds(partial(_evaluate, folder, "large", SAMPLES), 1)
    theirs = seconds(partial(_one_resample, labels, probability), _TIMED_SAMPLES) * SAMPLES
    yield Row(
        f"`uqcxr evaluate`, {FILMS:,} films, {SAMPLES:,} bootstrap samples",
        f"{ours:.1f} s",
        f"{theirs:.0f} s for a scikit-learn loop over five of its metrics "
        f"(from {_TIMED_SAMPLES} samples)",
        theirs / ours,
    )
    yield from slices(folder)
    _write_tables(folder, 10 * FILMS)
    ours = seconds(partial(_evaluate, folder, "huge", 200), 1)
    yield Row(f"`uqcxr evaluate`, {10 * FILMS:,} films, 200 samples", f"{ours:.1f} s")
    yield from slices(folder)


def slices(folder: Path) -> Iterator[Row]:
    source = from_predictions(folder / "predictions.csv", folder / "labels.csv")
    took, films = seconds(partial(causes.slices, source), 1), f"{len(source.films):,} films"
    yield Row(f"{len(causes.tested_slices(source)):,} slices, {films}", f"{took:.1f} s")


def pages(folder: Path) -> Iterator[Row]:
    sources = {
        "the test films": None,
        f"{FILMS:,} films": "Run: large",
        f"{10 * FILMS:,} films": "Run: huge",
    }
    with (
        sync_playwright() as playwright,
        Server(
            folder, "--films", _write_films(folder), env={"UQCXR_CACHE": cache_folder()}
        ).wait() as server,
    ):
        page = launch_chromium(playwright).new_page(viewport={"width": 1366, "height": 768})
        open_analyse(page, server)
        time.sleep(6)  # A visitor looks at the first film, while the server prepares the charts.
        began = time.perf_counter()
        go_to(page, "Performance")
        page.wait_for_function("() => document.querySelector('.main-svg .trace')")
        yield Row("A browser tab's first chart", f"{time.perf_counter() - began:.1f} s")
        wait_until_drawn(page, _FIRST_WORDS["Performance"])
        for name, option in sources.items():
            visits = {}
            if option:
                size = f"{name} of"
                visits["Performance"] = _timed(page, partial(choose, page, "Source", option), size)
            for title, words in _FIRST_WORDS.items():
                if title != "Performance":
                    visits[title] = _timed(page, partial(go_to, page, title), words)
            visits["Causes"] = _timed(
                page, partial(open_tab, page, "Causes", ""), "Near-duplicates"
            )
            yield Row(
                f"First visit to a page, on {name}",
                ", ".join(f"{title} {took:.1f} s" for title, took in visits.items()),
            )
            if option:
                yield from gallery(page, name)
            go_to(page, "Performance")
            wait_until_drawn(page, _FIRST_WORDS["Performance"])
            choose(page, "Finding", "All findings")
            answers = [
                _timed(page, partial(choose, page, "Finding", each), f"with {each.lower()} it")
                for each in NIH_NAMES[:3]
            ]
            choose(page, "Finding", "All findings")
            wait_until_drawn(page, "Over all findings")
            took = statistics.median(answers)
            yield Row(f"Choosing a finding from its menu, on {name}", f"{took:.2f} s")


def gallery(page: Page, name: str) -> Iterator[Row]:
    """Time from the key or click until the tiles show, and until all have their pictures."""
    open_tab(page, "Films", "Labelled:")
    page.get_by_text("Only films at hand").click()
    page.locator(".viewer.painted").wait_for()
    wait_for_run(page)
    press = page.keyboard.press
    acts = {
        "Opening the gallery": partial(press, "g"),
        "The gallery's next page": partial(press, "PageDown"),
        "Similar films": partial(press, "s"),
        "Filtering the gallery": page.get_by_role("option", name="Misses", exact=True).click,
    }
    text = ""
    for work, act in acts.items():
        if work.startswith("Filtering"):
            page.get_by_role("combobox", name="Kind").click()
        time.sleep(2)  # A visitor looks at the films, while the next page's are fetched.
        began = page.evaluate("performance.now()")
        act()
        text, tiles = page.wait_for_function(_GALLERY_SHOWN, arg=text).json_value()
        _, pictures = page.wait_for_function(f"() => ({_GALLERY_SHOWN})(null)").json_value()
        yield Row(
            f"{work}, on {name}",
            f"{(tiles - began) / 1000:.2f} s; {(pictures - began) / 1000:.2f} s with 24 thumbnails "
            "made from PNGs of 1,024 pixels",
        )


def _write_films(folder: Path) -> Path:
    """Give the smaller source's every film a file. They are links to one picture."""
    film = png_film(folder, 0)
    (folder / "films").mkdir()
    for index in range(FILMS):
        (folder / f"films/film-{index}.png").symlink_to(film)
    return folder / "films"


def _write_tables(folder: Path, count: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng, names = np.random.default_rng(0), [f"film-{index}.png" for index in range(count)]
    probability = expit(rng.normal(np.linspace(-2.5, -5, len(NIH_NAMES)), 1.3, (count, 14)))
    labels = pd.DataFrame((rng.random(probability.shape) < probability) * 1, columns=NIH_NAMES)
    labels = labels.assign(film=names, patient=rng.integers(count * 2 // 7, size=count))
    for column, values in {"site": 30, "drain": 2, "scanner": 8, "dose": 1000}.items():
        labels[column] = rng.integers(values, size=count)
    labels.to_csv(folder / "labels.csv", index=False)
    predictions = pd.DataFrame(probability.round(7), columns=NIH_NAMES).assign(film=names)
    predictions.to_csv(folder / "predictions.csv", index=False)
    return labels, probability


def _evaluate(folder: Path, name: str, samples: int) -> None:
    tables = ("--predictions", folder / "predictions.csv", "--labels", folder / "labels.csv")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "uqcxr",
            "evaluate",
            *tables,
            f"--samples={samples}",
            "--save",
            name,
        ],
        env=os.environ | {"UQCXR_HOME": str(folder / "home")},
        capture_output=True,
        check=True,
    )


def _one_resample(labels: pd.DataFrame, probability: np.ndarray) -> None:
    patient, names = pd.factorize(labels["patient"])
    drawn = np.random.default_rng().integers(len(names), size=len(names))
    rows = np.repeat(np.arange(len(labels)), np.bincount(drawn, minlength=len(names))[patient])
    for truth, scores in zip(
        labels[list(NIH_NAMES)].to_numpy()[rows].T, probability[rows].T, strict=True
    ):
        metrics.roc_auc_score(truth, scores)
        metrics.average_precision_score(truth, scores)
        metrics.brier_score_loss(truth, scores)
        metrics.log_loss(truth, scores)
        metrics.f1_score(truth, scores >= 0.2)


def _timed(page: Page, act: Callable[[], None], words: str) -> float:
    began = time.perf_counter()
    act()
    wait_until_drawn(page, words)
    return time.perf_counter() - began
