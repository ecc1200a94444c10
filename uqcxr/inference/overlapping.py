"""Keeping the cores busy on many films, with memory flat."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from uqcxr.errors import FilmError
from uqcxr.models.runtime import CORES

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def overlapped(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Map in order, with a few films in hand: one decodes while the members read another."""
    in_hand = min(CORES + 1, 4)
    with ThreadPoolExecutor(in_hand) as pool:
        waiting: deque[Future[_Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) == in_hand:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def unreadable_films(faults: list[str]) -> FilmError:
    return FilmError(
        f"{len(faults)} of the films cannot be read. Mend them, or take their rows out of the "
        "labels:\n" + "\n".join(faults)
    )
