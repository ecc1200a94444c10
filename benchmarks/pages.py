"""The Analyse page in Chromium: how soon it answers, and what many browsers cost in memory."""

import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import psutil
import pydicom
from playwright.sync_api import Browser, Page, expect, sync_playwright

import uqcxr
from benchmarks.films import png_film
from benchmarks.rows import Row, seconds
from tests.browser.driving import (
    Server,
    expected_findings,
    launch_chromium,
    open_analyse,
    shown_findings,
    wait_for_film,
)
from uqcxr.examples import offline_example
from uqcxr.paths import cache_folder

STARTS, BROWSERS, UPLOADS, UPLOADS_A_TAB = 5, 8, 200, 10


def run() -> Iterator[Row]:
    yield from timings()
    yield from memory()


def timings() -> Iterator[Row]:
    analyzer = uqcxr.load()  # Which also compiles the members, as a first run does.
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        folder, browser = Path(temporary), launch_chromium(playwright)
        films = {"1024-pixel PNG": png_film(folder, 0), "3000x3000 16-bit DICOM": _dicom(folder)}
        took, bare = (
            statistics.median(start(folder, browser) for _ in range(STARTS))
            for start in (_start, _bare_start)
        )
        reference = f"{bare:.1f} s for a Streamlit app of one line"
        yield Row("`uqcxr serve` to the example on screen", f"{took:.1f} s", reference)
        first = _start(folder, browser, folder / "empty cache")
        yield Row("the same, first start", f"{first:.1f} s", f"{first / took:.1f}x a later start")
        with _serving(folder) as server:
            page = open_analyse(_new_page(browser), server)
            for kind, path in films.items():
                took = statistics.median(_upload(page, path) for _ in range(5))
                alone = seconds(lambda path=path: analyzer.analyze(path), 3)
                reference = f"{alone:.2f} s for `analyze`"
                yield Row(f"Upload to result on screen, {kind}", f"{took:.2f} s", reference)


def memory() -> Iterator[Row]:
    analyzer = uqcxr.load()
    with tempfile.TemporaryDirectory() as temporary, sync_playwright() as playwright:
        folder, browser = Path(temporary), launch_chromium(playwright)
        films, large = [png_film(folder, index) for index in range(BROWSERS)], _dicom(folder)
        with _serving(folder) as server:
            pages = [open_analyse(_new_page(browser), server) for _ in films]
            for page, path in zip(pages, films, strict=True):
                page.locator("input[type=file]").set_input_files([path, large])
            right = 0
            for page, path in zip(pages, films, strict=True):
                wait_for_film(page, path.name)
                right += shown_findings(page) == expected_findings(analyzer.analyze(path))
            for page in pages:
                expect(page.get_by_role("status")).to_have_text("3 files", timeout=120_000)
            held = f"{right} right answers, {_gigabytes(server):.2f} GB"
            yield Row(f"{BROWSERS} browsers at once, each with its own film", held)
            for page in pages:
                page.close()

            sizes = []
            for _ in range(UPLOADS // UPLOADS_A_TAB):
                with open_analyse(_new_page(browser), server) as page:
                    page.locator("input[type=file]").set_input_files([large] * UPLOADS_A_TAB)
                    files = f"{UPLOADS_A_TAB + 1} files"
                    expect(page.get_by_role("status")).to_have_text(files, timeout=120_000)
                sizes.append(_gigabytes(server))
            yield Row(
                f"Memory after {UPLOADS} uploads of 18 MB, in {len(sizes)} tabs that were closed",
                f"{sizes[-1]:.2f} GB, and at most {max(sizes):.2f}",
                f"{sizes[len(sizes) // 4 - 1]:.2f} GB after {UPLOADS // 4}",
            )


def _serving(folder: Path, cache: Path | None = None) -> Server:
    return Server(folder, env={"UQCXR_CACHE": cache or cache_folder()}).wait()


def _new_page(browser: Browser) -> Page:
    return browser.new_page(viewport={"width": 1366, "height": 768})


def _start(folder: Path, browser: Browser, cache: Path | None = None) -> float:
    with _new_page(browser) as page:
        began = time.perf_counter()
        with _serving(folder, cache) as server:
            open_analyse(page, server)
            return time.perf_counter() - began


def _bare_start(folder: Path, browser: Browser) -> float:
    (script := folder / "bare.py").write_text("import streamlit as st\nst.text('Ready')\n")
    options = ("--server.address=127.0.0.1", "--server.port={port}", "--server.headless=true")
    quiet = ("--browser.gatherUsageStats=false", "--server.fileWatcherType=none")
    command = (sys.executable, "-m", "streamlit", "run", str(script), *options, *quiet)
    with _new_page(browser) as page:
        began = time.perf_counter()
        with Server(folder, command=command).wait("URL:") as server:
            page.goto(server.url)
            page.get_by_text("Ready").wait_for()
            return time.perf_counter() - began


def _upload(page: Page, path: Path) -> float:
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_role("status")).to_have_text("No files")
    # By the page's clock, from the moment the file is chosen, which leaves Playwright's time out.
    picker = page.locator("input[type=file]")
    picker.evaluate("it => { it.oninput = () => (window.chosenAt = performance.now()) }")
    picker.set_input_files(path)
    return (wait_for_film(page, path.name) - page.evaluate("chosenAt")) / 1000


def _gigabytes(server: Server) -> float:
    """Count the decoders' processes too."""
    process = psutil.Process(server.process.pid)
    return sum(each.memory_info().rss for each in (process, *process.children())) / 1e9


def _dicom(folder: Path) -> Path:
    dataset = pydicom.dcmread(offline_example().path)
    dataset.PixelData = cv2.resize(dataset.pixel_array, (3000, 3000)).tobytes()
    dataset.Rows = dataset.Columns = 3000
    dataset.save_as(path := folder / "large.dcm")
    return path
