"""What every benchmark reports, and how it times."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Row(NamedTuple):
    work: str
    measured: str
    reference: str = ""
    """What it is set against, measured in the same run."""
    ratio: float | None = None


def in_turn(rounds: int, *works: Callable[[], object]) -> list[float]:
    """Return each one's median time. Taking turns spreads a busy moment over all of them."""
    times = [[seconds(work, 1) for work in works] for _ in range(rounds)]
    return [statistics.median(each) for each in zip(*times, strict=True)]


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """Return the median time of several runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
