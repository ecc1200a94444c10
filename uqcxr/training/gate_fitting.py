"""Fitting the input gate, from frontal films alone."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rich.progress import Progress
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from uqcxr.bundle import Bundle
from uqcxr.dataset import Dataset
from uqcxr.ensemble import overlapped, stored_members
from uqcxr.errors import FilmError, TrainingError
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.preprocessing import prepare, resize
from uqcxr.models.runtime import Members
from uqcxr.scoring import unreadable_films
from uqcxr.training.counterfeits import SIDE, counterfeit, vary
from uqcxr.uncertainty import gate

_MOST_KNOWN = 2000
_MOST_HELD_OUT = 1000
_PICTURES_A_FILM = 20
_COMPONENTS = 32
# The share of held-out films beyond each limit: on layout, on features and on their sum.
_REFUSED_SHARES = np.array([0.001, 0.001, 0.003])


class _Seen(NamedTuple):
    square: NDArray[np.uint8]
    cells: NDArray[np.float32]


def fit_gate(bundle: Bundle, dataset: Dataset, progress: Progress | None = None) -> bytes:
    """Learn frontal films from train, and set the limits on other patients: by choice, val."""
    known_rows, held_out_rows = _divide(dataset.films[dataset.films["split"] != "test"])
    seen = _look_at(bundle, [*known_rows["path"], *held_out_rows["path"]], progress)
    known, held_out = seen[: len(known_rows)], seen[len(known_rows) :]
    layout, films = _fit_layout([each.square for each in known]), _fit_known(known)
    signals = np.array(
        [
            (layout.doubt(gate.thumbnail(each.square)), films.distance(each.cells))
            for each in held_out
        ],
        np.float32,
    )
    return gate.Gate(layout, films, _fit_limits(signals)).to_bytes()


def _divide(films: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    films = films.sample(frac=1, random_state=0)
    patients = films["patient"].unique()
    if len(patients) < 4:
        raise TrainingError("The input gate needs the films of at least 4 patients outside test.")
    held_out = films["split"] == "val"
    if not 2 <= films["patient"][held_out].nunique() <= len(patients) - 2:
        held_out = films["patient"].isin(patients[::2])
    # Patients' first films come first: a tenth film of one chest teaches little.
    known = films[~held_out]
    known = known.iloc[known.groupby("patient").cumcount().argsort(kind="stable")]
    return known[:_MOST_KNOWN], films[held_out][:_MOST_HELD_OUT]


def _look_at(bundle: Bundle, paths: list[Path], progress: Progress | None) -> list[_Seen]:
    first = Members(stored_members(bundle)[:1])

    def look(path: Path) -> _Seen:
        try:
            square = prepare(read_film(path).pixels, bundle.members[0].preprocessing).pixels
        except FilmError as error:
            raise unreadable_films([f"{path}: {error}"]) from error
        return _Seen(square, gate.feature_cells(first.run([square])[0].features))

    seen = overlapped(look, paths)
    return list(
        progress.track(seen, len(paths), description="Fitting the gate") if progress else seen
    )


def _fit_layout(squares: list[NDArray[np.uint8]]) -> gate.LayoutNetwork:
    rng = np.random.default_rng(0)
    films = [resize(square.astype(np.float32) / 255, SIDE, SIDE) for square in squares]
    count = max(_PICTURES_A_FILM * len(films), 2000)
    wrong = rng.random(count) < 0.6
    described = []
    for is_wrong, (film, other) in zip(
        wrong, rng.integers(len(films), size=(count, 2)), strict=True
    ):
        picture = (
            counterfeit(films[film], films[other], rng) if is_wrong else vary(films[film], rng)
        )
        described.append(gate.describe_layout(resize(picture, gate.THUMBNAIL, gate.THUMBNAIL)))
    network = MLPClassifier((192,), alpha=0.05, max_iter=12, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(np.array(described), wrong)
    return gate.LayoutNetwork(
        hidden_weights=network.coefs_[0],
        hidden_bias=network.intercepts_[0],
        output_weights=network.coefs_[1][:, 0],
        output_bias=network.intercepts_[1],
    )


def _fit_known(known: list[_Seen]) -> gate.KnownFilms:
    cells = np.concatenate([each.cells for each in known[:500]])
    variances, axes = np.linalg.eigh(np.cov(cells, rowvar=False))
    # Half whitened: the largest components must not drown the rest, nor the smallest be noise.
    projection = (axes * np.maximum(variances, 1e-9) ** -0.25).T[-_COMPONENTS:].astype(np.float32)
    films = gate.KnownFilms(cell_means=cells.mean(0), projection=projection, references=cells[:0])
    return replace(films, references=np.array([films.embed(each.cells) for each in known]))


def _fit_limits(signals: NDArray[np.float32]) -> gate.Limits:
    medians, upper = np.percentile(signals, [50, 90], axis=0).astype(np.float32)
    limits = gate.Limits(medians=medians, spreads=upper - medians + 1e-3, highest=medians[:0])
    scores = limits.standardise(signals)
    # Few films reach so far out, so extend the top twentieth as an exponential tail.
    start = np.percentile(scores, 95, axis=0)
    mean_excess = np.maximum(scores - start, 0).sum(0) / np.maximum((scores > start).sum(0), 1)
    return replace(limits, highest=start + mean_excess * np.log(0.05 / _REFUSED_SHARES))
