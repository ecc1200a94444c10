"""Telling the user what was left out of a table, or taken on trust."""

import logging
import re
from collections.abc import Callable, Collection, Iterable

Tell = Callable[[str], None]

warn: Tell = logging.getLogger("uqcxr").warning
"""Where a notice goes if the caller has no better place: to stderr, so that none is silent."""


def some_of(items: Iterable[object], most: int = 5) -> str:
    """List the first few, and count the rest."""
    words = list(items)
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(printable(str(word)) for word in words[:most]) + rest


def printable(text: str) -> str:
    """Escape what a terminal would act on, such as a line break in a cell or a file's name."""
    return re.sub(r"[\0-\x1f\x7f-\x9f]", lambda control: repr(control[0])[1:-1], text)


def rows_named(rows: Collection[int]) -> str:
    return f"{'row' if len(rows) == 1 else 'rows'} {some_of(rows)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
