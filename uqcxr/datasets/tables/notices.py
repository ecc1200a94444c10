"""Telling the user what was left out of a table, or taken on trust."""

import logging
from collections.abc import Callable, Collection, Iterable

Tell = Callable[[str], None]

warn: Tell = logging.getLogger("uqcxr").warning
"""Where a notice goes if the caller has no better place: to stderr, so that none is silent."""


def some_of(items: Iterable[object], most: int = 5) -> str:
    """List the first few, and count the rest."""
    words = list(map(str, items))
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def rows_named(rows: Collection[int]) -> str:
    return f"{'row' if len(rows) == 1 else 'rows'} {some_of(rows)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
