"""Two sources side by side, with an interval on their difference."""

from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from uqcxr.datasets.film_names import candidates
from uqcxr.errors import MissingEvidenceError
from uqcxr.evidence.metric_tables import ALL, tabulate
from uqcxr.evidence.scores import draws, with_macro
from uqcxr.evidence.source import Source, remembered
from uqcxr.findings import spelling_key

_LEAST_SHARED = 30


@dataclass(frozen=True, eq=False)
class Pair:
    """Two sources cut to their shared films, or left whole if they share too few."""

    first: Source
    second: Source
    paired: bool

    @property
    def findings(self) -> dict[str, tuple[int, int]]:
        """The findings that both have, with their place in each."""
        theirs = {spelling_key(name): place for place, name in enumerate(self.second.findings)}
        ours = enumerate(self.first.findings)
        return {n: (place, theirs[key]) for place, n in ours if (key := spelling_key(n)) in theirs}

    @property
    def sample(self) -> str:
        if not self.paired:
            return f"{self.first.sample}, against {self.second.sample}: other films, so unpaired"
        first, second = self.first.labels, self.second.labels
        differing = sum((first[:, i] + second[:, j] == 1).sum() for i, j in self.findings.values())
        caveat = (
            f"; each keeps its own labels, which differ {differing:,} times" if differing else ""
        )
        return f"Paired on the shared {self.first.sample}{caveat}"


def pair_up(first: Source, second: Source) -> Pair:
    """Match films by name. Which source comes first changes no value."""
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
    cut = first.take(rows), second.take(places)
    # A table that states no weights or patients takes the other's. The same patients and seed
    # then give the same resamples.
    ranks = [
        (np.ptp(c.weights) > 0, bool(s.scored), s.title)
        for c, s in zip(cut, (first, second), strict=True)
    ]
    shared: dict[str, Any] = {
        "weight": cut[int(ranks[1] > ranks[0])].weights,
        "patient": min((each.films["patient"] for each in cut), key=pd.Series.nunique),
    }
    ours, theirs = (replace(c, films=c.films.assign(**shared), samples=first.samples) for c in cut)
    return Pair(ours, theirs, paired=True)


def compare(pair: Pair, metric: str) -> pd.DataFrame:
    """Return a metric from both, and first minus second, on the findings that both can estimate."""
    if metric in {"aleatoric", "epistemic"}:
        pair.first.need_members()
        pair.second.need_members()
    if not pair.findings:
        raise MissingEvidenceError("These two sources have no finding in common.")
    ours, theirs = np.array(list(pair.findings.values())).T
    first, second = draws(pair.first, metric)[ours], draws(pair.second, metric)[theirs]
    both = ~np.isnan(first[:, :1] + second[:, :1])
    first, second = (with_macro(np.where(both, each, np.nan)) for each in (first, second))
    sides = {"first": first, "second": second, "difference": first - second}
    return tabulate(sides, [*pair.findings, ALL])


def shared_films(
    films: pd.DataFrame, others: pd.DataFrame
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the rows in each table of the films that both name, whatever the extension."""
    fits = candidates(films["film"].tolist(), others["film"].tolist())
    pairs = [(row, places[0]) for row, places in enumerate(fits) if len(places) == 1]
    rows, places = np.array(pairs, np.intp).reshape(-1, 2).T
    return rows, places
