"""Which finding a table's heading or term means."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

import pandas as pd

from uqcxr.datasets.tables.table import BLANKS, Table
from uqcxr.findings import NIH_FINDINGS, NIH_NAMES, Finding, finding_named, spelling_key

Expected = Iterable[Finding | str]
"""The findings that a caller needs, such as a bundle's. Their order and spellings apply."""

CHEXPERT_KEYS = frozenset(
    {"enlargedcardiomediastinum", "lungopacity", "lunglesion", "pleuralother"}
    | {"fracture", "supportdevices"}
)
"""CheXpert's findings that NIH lacks."""
NO_FINDING_KEYS = ("nofinding", "nofindings", "normal")

_PROBABILITY = r"prob(?:ability)?|pred(?:iction|icted)?|score"
_AS_PROBABILITY = re.compile(
    rf"(?:{_PROBABILITY}|p)[\W_]+(.+?)\)?|(.+?)[\W_]+(?:{_PROBABILITY})\W*", re.IGNORECASE
)
_AS_LABEL = re.compile(
    r"(?:label|true|y)[\W_]+(.+?)\)?|(.+?)[\W_]+(?:label|true)\W*", re.IGNORECASE
)
_ALIKE = 0.85


class Vocabulary:
    """The expected findings, NIH's and CheXpert's. Any other keeps its first spelling."""

    def __init__(self, expected: Expected = ()) -> None:
        findings = [finding_named(each) if isinstance(each, str) else each for each in expected]
        self.expected = {finding.name: finding for finding in findings}
        self._known = {key: each.name for each in NIH_FINDINGS for key in _keys(each)}
        for finding in findings:
            # A bundle that calls NIH's Effusion "Pleural effusion" takes both spellings.
            same = {self._known.get(key) for key in _keys(finding)} - self.expected.keys()
            self._known |= {key: finding.name for key, name in self._known.items() if name in same}
        self._known |= {key: each.name for each in findings for key in _keys(each)}
        self._first_spellings: dict[str, str] = {}

    def knows(self, word: str) -> bool:
        key = spelling_key(word)
        return key in self._known or key in CHEXPERT_KEYS

    def knows_heading(self, heading: str) -> bool:
        words = (heading, label_of(heading), probability_of(heading))
        return any(map(self.knows, filter(None, words)))

    def name(self, word: str) -> str:
        key = spelling_key(word)
        return self._known.get(key) or self._first_spellings.setdefault(key, " ".join(word.split()))

    def misspelled(self, word: str) -> str | None:
        """Return the known finding that an unknown word is nearly the name of."""
        names = self._known | {"nofinding": "No Finding"}
        close = [] if self.knows(word) else get_close_matches(spelling_key(word), names, 1, _ALIKE)
        return names[close[0]] if close else None

    def named_in(self, table: Table, column: int) -> "pd.Series[str]":
        """Return the finding that each of a column's cells names."""
        words = table.text(column)
        table.check(words.isin(BLANKS), column, "but every row needs its finding.")
        for word in words.unique():
            if meant := self.misspelled(word):
                table.check(words == word, column, f"which looks like a misspelling of {meant}.")
        return table.mapped(column, self.name)

    def in_order(self, found: Iterable[str]) -> list[str]:
        """Return all expected findings, then the found ones: NIH's in NIH's order, and the rest."""
        found = list(found)
        of_nih = (name for name in NIH_NAMES if name in found)
        return list(dict.fromkeys([*self.expected, *of_nih, *found]))

    def finding(self, name: str) -> Finding:
        return self.expected.get(name) or finding_named(name)


def probability_of(heading: str) -> str | None:
    """Return `Mass` for `prob_Mass` or `Mass score`, and None for a bare heading."""
    match = _AS_PROBABILITY.fullmatch(heading)
    return (match[1] or match[2]) if match else None


def label_of(heading: str) -> str | None:
    """Return `Mass` for `label_Mass` or `Mass (true)`, and None for a bare heading."""
    match = _AS_LABEL.fullmatch(heading)
    return (match[1] or match[2]) if match else None


def _keys(finding: Finding) -> list[str]:
    return [spelling_key(spelling) for spelling in (finding.name, *finding.spellings)]
