"""Analysis in Python and on the command line, against the paper's way."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import wait
from pathlib import Path

import numpy as np
import psutil
import torch

import uqcxr
from benchmarks.baseline import Baseline
from benchmarks.films import png_film
from benchmarks.rows import Row, in_turn, seconds
from uqcxr.inference.analyzer import Analyzer
from uqcxr.models.runtime import Networks

_FEW, _MANY = 100, 1000
_DISTINCT = 10


def run() -> Iterator[Row]:
    analyzer, baseline = uqcxr.load(), Baseline()
    with tempfile.TemporaryDirectory() as scratch:
        paths = [png_film(Path(scratch), index) for index in range(_DISTINCT)]
        yield from _one_film(analyzer, baseline, paths[0])
        yield _forward_passes(analyzer)
        yield from _many_films(baseline, paths, Path(scratch))
        yield _starts(paths[0], Path(scratch, "cache"))
    yield Row("`uqcxr --help`", f"{seconds(lambda: _uqcxr('--help')):.2f} s")


def _one_film(analyzer: Analyzer, baseline: Baseline, path: Path) -> Iterator[Row]:
    unrounded = Analyzer(analyzer.bundle, "openvino-float32")

    def whole_answer(by: Analyzer) -> None:
        maps = by.analyze(path).heatmaps
        assert maps
        for finding in maps.findings:
            maps.consensus(finding), maps.disagreement(finding)

    ours, exact, plain, mapped = in_turn(
        21,
        lambda: whole_answer(analyzer),
        lambda: whole_answer(unrounded),
        lambda: baseline.probabilities([path]),
        lambda: baseline.with_one_heatmap(path),
    )
    work, measured = (
        "`analyze` of a 1024-pixel PNG, with anatomy, outlines and all maps",
        f"{ours * 1000:.0f} ms",
    )
    yield Row(work, measured, f"the paper's probabilities, {plain * 1000:.0f} ms", plain / ours)
    yield Row("the same", measured, f"and one heatmap, {mapped * 1000:,.0f} ms", mapped / ours)
    yield Row(
        "the same, with `UQCXR_RUNTIME=openvino-float32`",
        f"{exact * 1000:.0f} ms",
        f"the paper's probabilities, {plain * 1000:.0f} ms",
        plain / exact,
    )


def _forward_passes(analyzer: Analyzer) -> Row:
    stored = analyzer.bundle.stored_members
    rng, sizes = np.random.default_rng(0), (each.spec.preprocessing.size for each in stored)
    squares = [rng.integers(256, size=(size, size), dtype=np.uint8) for size in sizes]
    fast, eager = Networks(stored), [each.build() for each in stored]

    @torch.inference_mode()
    def eagerly() -> None:
        for member, square in zip(eager, squares, strict=True):
            member(torch.from_numpy(square)[None, None].float())

    def compiled() -> None:
        wait([fast.start(*each) for each in enumerate(squares)])

    ours, theirs = in_turn(15, compiled, eagerly)
    return Row(
        "our members' forward passes",
        f"{ours * 1000:.0f} ms",
        f"the same in eager float32, {theirs * 1000:.0f} ms",
        theirs / ours,
    )


def _starts(path: Path, cache: Path) -> Row:
    first, later = (
        seconds(lambda: _uqcxr("predict", path, UQCXR_CACHE=str(cache)), repeats)
        for repeats in (1, 5)
    )
    return Row(
        "`uqcxr predict` on one film, first start",
        f"{first:.1f} s",
        f"a later start, {later:.1f} s",
        first / later,
    )


def _many_films(baseline: Baseline, paths: list[Path], scratch: Path) -> Iterator[Row]:
    rates = {
        size: size / seconds(lambda size=size: baseline.probabilities(paths[:size]), 3)
        for size in (1, 2, 4, 8)
    }
    best = max(rates, key=rates.__getitem__)
    taken, peaks = {}, {}
    for count in (_FEW, _MANY):
        (folder := scratch / str(count)).mkdir()
        for index in range(count):
            (folder / f"{index}.png").hardlink_to(paths[index % _DISTINCT])
        start = time.perf_counter()
        peaks[count] = _uqcxr("predict", folder, "--json")
        taken[count] = time.perf_counter() - start
    rate = _MANY / taken[_MANY]
    yield Row(
        f"`uqcxr predict` on {_MANY:,} films",
        f"{rate:.1f} films a second",
        f"the paper's at its best batch size ({best}), {rates[best]:.1f}",
        rate / rates[best],
    )
    yield Row(
        "its peak memory",
        f"{peaks[_MANY] / 1e9:.2f} GB",
        f"on {_FEW} films, {peaks[_FEW] / 1e9:.2f} GB",
        peaks[_MANY] / peaks[_FEW],
    )


def _uqcxr(*words: str | Path, **variables: str) -> int:
    """Run a command, and return its peak memory in bytes."""
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    line = [sys.executable, "-m", "uqcxr", *words]
    command, peak = psutil.Popen(line, env=os.environ | variables, **silent), 0
    while command.poll() is None:
        peak = max(peak, command.memory_info().rss)
        time.sleep(0.02)
    assert command.returncode == 0
    return peak
