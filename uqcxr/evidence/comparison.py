"""Two sources side by side, with an interval on their difference."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.datasets.film_names import candidates
from uqcxr.evidence.figures import tabulate
from uqcxr.evidence.scores import NAMES, draws, with_macro
from uqcxr.evidence.source import Source, remembered

_LEAST_SHARED = 30


@dataclass(frozen=True, eq=False)
class Pair:
    """Two sources cut to their shared films, or left whole if they share too few."""

    first: Source
    second: Source
    paired: bool

    @property
    def sample(self) -> str:
        if not self.paired:
            return f"{self.first.sample}, against {self.second.sample}: other films, so unpaired"
        differing = int((np.abs(self.first.labels - self.second.labels) == 1).sum())
        caveat = (
            f"; each keeps its own labels, which differ {differing:,} times" if differing else ""
        )
        return f"Paired on the shared {self.first.sample}{caveat}"


def pair_up(first: Source, second: Source) -> Pair:
    """Match films by name. Shared films take the first source's weights and patients."""
    pairs = _pairs(first)
    if second not in pairs:
        pairs[second] = _pair(first, second)
    return pairs[second]


@remembered
def _pairs(first: Source) -> WeakKeyDictionary[Source, Pair]:
    """A pair goes with either source, so the test films do not keep an upload alive."""
    return WeakKeyDictionary()


def _pair(first: Source, second: Source) -> Pair:
    rows, places = shared_films(first.films, second.films)
    if len(rows) < min(_LEAST_SHARED, len(first.films), len(second.films)):
        samples = min(first.resamples.samples, second.resamples.samples)
        apart = replace(first, samples=samples), replace(second, samples=samples, seed=1)
        return Pair(*apart, paired=False)
    ours, theirs = first.take(rows), second.take(places)
    # The same patients and seed give the same resamples.
    films = theirs.films.assign(patient=ours.films["patient"], weight=ours.films["weight"])
    return Pair(ours, replace(theirs, films=films, samples=ours.samples), paired=True)


def compare(pair: Pair, figure: str) -> pd.DataFrame:
    """Return a figure from both, and first minus second, on the findings that both can estimate."""
    if figure in {"aleatoric", "epistemic"}:
        pair.first.need_members()
        pair.second.need_members()
    first, second = draws(pair.first, figure), draws(pair.second, figure)
    both = ~np.isnan(first[:, :1] + second[:, :1])
    first, second = (with_macro(np.where(both, each, np.nan)) for each in (first, second))
    return tabulate({"first": first, "second": second, "difference": first - second}, NAMES)


def shared_films(
    films: pd.DataFrame, others: pd.DataFrame
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the rows in each table of the films that both name, whatever the extension."""
    fits = candidates(films["film"].tolist(), others["film"].tolist())
    pairs = [(row, places[0]) for row, places in enumerate(fits) if len(places) == 1]
    rows, places = np.array(pairs, np.intp).reshape(-1, 2).T
    return rows, places
