"""Four senders against a server that is killed twice, while its destination goes down.

`python -m benchmarks.pacs --films 60` runs it smaller. It needs about 20 MB of disk a film.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import psutil
import pydicom
import sqlalchemy as sa
import typer

from benchmarks.rows import Row
from tests.browser.driving import Server, free_port
from tests.browser.reading_page import store_in
from tests.pacs.peers import Orthanc, dcmtk, eventually
from uqcxr.examples import offline_example
from uqcxr.review.schema import cases, deliveries
from uqcxr.review.store import Store

_SENDERS, _FILMS_A_CALL, _IDLE_FILMS, _MOST_INGESTED = 4, 10, 5, 200
_OUTAGE_SECONDS = 60


class _Sample(NamedTuple):
    at: float
    start: int
    """How many times the server had been killed."""
    cases: int
    megabytes: float


def run(films: int = 1000) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, port = Path(name), free_port()
        paths = _films(folder / "films", films + _IDLE_FILMS)
        reference = _ingest_rate(folder / "ingested", paths[: min(films, _MOST_INGESTED)])
        store = store_in(folder / "home")
        with Orthanc(folder / "pacs", port) as pacs:
            servers = [_serve(folder, port, pacs)]
            try:
                samples = _under_faults(folder, port, pacs, servers, store, paths[:films])
                eventually(lambda: not _count(store, deliveries, state="waiting"), 60 + 2 * films)
                lag = time.monotonic() - samples[-1].at
                with store.database.reading() as connection:
                    made = Counter(connection.scalars(sa.select(cases.c.accession)))
                held = int(pacs.ask("statistics")["CountInstances"])
                waits = [_idle_wait(store, port, path) for path in paths[films:]]
            finally:
                servers[-1].kill()
    once = sum(made[path.stem] == 1 for path in paths[:films])
    yield Row("Acknowledged 3.6-megapixel films that are one case", f"{once:,} of {films:,}")
    yield Row(
        "Results in the PACS", f"{held:,} of {2 * films:,}", f"the last after {lag:.0f} s more"
    )
    rate = _rate(samples)
    against = f"{reference:.2f} by `ingest`"
    yield Row("Films a second, while the model is loaded", f"{rate:.2f}", against, rate / reference)
    longest = [each.megabytes for each in _working(samples, 1)]
    quarter = max(len(longest) // 4, 1)
    early, late = max(longest[quarter : 2 * quarter]), max(longest[-quarter:])
    yield Row(
        "Memory late in the longest run", f"{late:.0f} MB", f"{early:.0f} MB early", late / early
    )
    measured = f"{statistics.median(waits):.1f} s, at worst {max(waits):.1f} s"
    yield Row("From sending a film to an idle server until it is a case", measured)


def _films(folder: Path, count: int) -> list[Path]:
    folder.mkdir()
    film = pydicom.dcmread(offline_example().path)
    for number in range(count):
        film.PatientID, film.AccessionNumber = f"P{number + 1}", f"A{number}"
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID"):
            setattr(film, keyword, pydicom.uid.generate_uid())
        film.save_as(folder / f"A{number}.dcm", enforce_file_format=True)
    return [folder / f"A{number}.dcm" for number in range(count)]


def _ingest_rate(home: Path, paths: list[Path]) -> float:
    command = [sys.executable, "-m", "uqcxr", "ingest", *map(str, paths)]
    own = {name: value for name, value in os.environ.items() if not name.startswith("UQCXR_DATA")}
    subprocess.run(command, env=own | {"UQCXR_HOME": str(home)}, check=True, capture_output=True)
    with store_in(home).database.reading() as connection:
        times = sorted(connection.scalars(sa.select(cases.c.received_at)))
    return (len(times) - 1) / (times[-1] - times[0]).total_seconds()


def _serve(folder: Path, port: int, pacs: Orthanc) -> Server:
    chosen = {name: os.environ[name] for name in {"UQCXR_BUNDLE"} & set(os.environ)}
    return Server(folder, "--dicom-port", port, "--send-to", pacs.address, env=chosen).wait()


def _under_faults(
    folder: Path, port: int, pacs: Orthanc, servers: list[Server], store: Store, paths: list[Path]
) -> list[_Sample]:
    """Kill the server once while films arrive, and once while it works through them."""
    acknowledged: list[Path] = []
    samples: list[_Sample] = []
    outage, stopped_at, is_down = _OUTAGE_SECONDS * min(len(paths) / 300, 1), 0.0, False
    deadline = time.monotonic() + 300 + 10 * len(paths)

    def push(own: list[Path]) -> None:
        while own and time.monotonic() < deadline:
            stored = dcmtk("storescu", port, *own[:_FILMS_A_CALL]).count("Response (Success)")
            acknowledged.extend(own[:stored])
            own = own[stored:]
            time.sleep(0 if stored else 1)

    with ThreadPoolExecutor(_SENDERS) as pool:
        pushing = [pool.submit(push, paths[place::_SENDERS]) for place in range(_SENDERS)]
        while (made := _count(store, cases)) < len(paths) or not all(it.done() for it in pushing):
            now, start = time.monotonic(), len(servers) - 1
            assert now < deadline, servers[-1].log
            memory = psutil.Process(servers[-1].process.pid).memory_info().rss / 1e6
            samples.append(_Sample(now, start, made, memory))
            if [len(acknowledged) > len(paths) / 5, made > 0.8 * len(paths), False][start]:
                servers[-1].kill()
                servers.append(_serve(folder, port, pacs))
            if not stopped_at and made > len(paths) / 3:
                pacs.stop()
                stopped_at, is_down = now, True
            if is_down and now > stopped_at + outage:
                is_down = not pacs.start()
            time.sleep(0.25)
    if is_down:
        pacs.start()
    return samples


def _working(samples: list[_Sample], start: int) -> list[_Sample]:
    """Return one start's samples from its first new case on."""
    own = [each for each in samples if each.start == start]
    return [each for each in own if each.cases > own[0].cases]


def _rate(samples: list[_Sample]) -> float:
    steps = [step for start in range(3) for step in pairwise(_working(samples, start))]
    return sum(b.cases - a.cases for a, b in steps) / sum(b.at - a.at for a, b in steps)


def _idle_wait(store: Store, port: int, path: Path) -> float:
    time.sleep(3)
    started = time.monotonic()
    dcmtk("storescu", port, path)
    eventually(lambda: _count(store, cases, accession=path.stem))
    return time.monotonic() - started


def _count(store: Store, table: sa.Table, **where: object) -> int:
    counted = sa.select(sa.func.count()).select_from(table).filter_by(**where)
    with store.database.reading() as connection:
        return connection.execute(counted).scalar_one()


def main(films: int = 1000) -> None:
    for row in run(films):
        typer.echo(" | ".join(f"{it:.2f}x" if isinstance(it, float) else it for it in row if it))


if __name__ == "__main__":
    typer.run(main)
