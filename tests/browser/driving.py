"""Starting the app and Chromium, for the browser tests and the benchmarks."""

import io
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pydicom

from uqcxr.examples import offline_example
from uqcxr.results import CALL_WORDS, percent

SERVE = (sys.executable, "-m", "uqcxr", "serve", "--port={port}")
ROOT = Path(__file__).resolve().parents[2]
STREAMLIT = (sys.executable, "-m", "streamlit", "run", str(ROOT / "app.py"), "--server.port={port}")
# The first start compiles every member.
PATIENCE_SECONDS = 240


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def launch_chromium(playwright):
    """Launch the system's Chromium, or else the one from `playwright install chromium`."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    return playwright.chromium.launch(executable_path=path)


class Server:
    """The app in a process of its own, run in `folder`, where its log is kept."""

    def __init__(self, folder, *args, env=None, home=None, port=None, command=SERVE):
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.home = home or folder / "home"
        self._log = folder / f"server-{self.port}.log"
        chosen = {"UQCXR_BUNDLE", "UQCXR_DATABASE_URL", "UQCXR_FILMS"}
        inherited = {name: value for name, value in os.environ.items() if name not in chosen}
        # No test may fetch the examples from their real addresses.
        own = {"UQCXR_HOME": self.home, "UQCXR_EXAMPLES_MIRROR": f"{self.url}/media"}
        settings = inherited | own | {"PYTHONPATH": ROOT} | (env or {})
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*(part.format(port=self.port) for part in command), *map(str, args)],
                cwd=folder,
                env={name: str(value) for name, value in settings.items()},
                stdout=log,
                stderr=log,
            )

    @property
    def log(self):
        return self._log.read_text()

    def wait(self, greeting="uqcxr is at"):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while greeting not in self.log:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"The server did not start:\n{self.log}")
            time.sleep(0.02)
        return self

    def kill(self):
        """End it as `kill -9` does."""
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def wait_for_run(page):
    page.locator("[data-test-script-state=notRunning]").wait_for()


def open_analyse(page, server):
    page.goto(server.url, timeout=PATIENCE_SECONDS * 1000)
    wait_for_film(page, "Example film")
    return page


def upload(page, *files):
    """Choose files, each a name and its bytes, on the Analyse page."""
    page.locator("input[type=file]").set_input_files(
        [{"name": name, "mimeType": "", "buffer": data} for name, data in files]
    )


def drop(page, *paths):
    """Drop files and folders on the page, as from a file manager."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 500, "y": 400, "data": data})


def small_dicom(turns=0, **tags):
    """Return the built-in example at a quarter of its size."""
    dataset = pydicom.dcmread(offline_example().path)
    pixels = np.rot90(dataset.pixel_array[::4, ::4], turns)
    dataset.PixelData, (dataset.Rows, dataset.Columns) = pixels.tobytes(), pixels.shape
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.update(tags)
    dataset.save_as(saved := io.BytesIO())
    return saved.getvalue()


def wait_for_film(page, name):
    """Wait until the Analyse page has painted this film, which comes with its result.

    Returns when that was seen, in milliseconds by the page's clock.
    """
    return page.wait_for_function(
        """name => {
          const hosts = document.querySelectorAll(".st-key-analyse *");
          const root = [...hosts].find((host) => host.shadowRoot)?.shadowRoot;
          const heading = root?.querySelector(".heading:has(button) h2");
          const shown = heading?.textContent === name && root.querySelector(".viewer.painted");
          return shown && performance.now();
        }""",
        arg=name,
        timeout=PATIENCE_SECONDS * 1000,
    ).json_value()


def shown_findings(page):
    """Return each finding's call and percentage, in the order shown."""
    rows = page.locator("[data-finding]").evaluate_all(
        """rows => rows.map((row) => [
          row.dataset.finding,
          [...row.querySelectorAll(".finding-call, .finding-percent")].map((it) => it.textContent),
        ])"""
    )
    return dict(rows)


def expected_findings(analysis):
    return {
        name: [CALL_WORDS[result.call], percent(result.probability)]
        for name, result in analysis.findings.items()
    }
