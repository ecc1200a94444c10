"""Fitting the input gate, from the films that a bundle is trained or calibrated on.

A bundle that is calibrated on other data fits the features, textures and limits itself, and takes
the shipped layout network.
"""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from rich.progress import Progress
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from uqcxr.bundle import GATE, Bundle
from uqcxr.calibration.wrong_pictures import SIDE, vary, wrong_picture
from uqcxr.datasets.folders import Dataset
from uqcxr.errors import FilmError, TrainingError
from uqcxr.imaging.decoding import read_film
from uqcxr.imaging.preprocessing import Views, resize
from uqcxr.inference.film_check import chest_finder
from uqcxr.inference.overlapping import overlapped, unreadable_films
from uqcxr.models import gate
from uqcxr.models.runtime import Networks
from uqcxr.paths import DEFAULT_BUNDLE
from uqcxr.training.laterals import is_known_lateral

_LEAST_LATERALS = 10
_MOST_KNOWN = 2000
_MOST_HELD_OUT = 1000
_PICTURES_A_FILM = 20
_COMPONENTS = 32
_TEXTURE_COMPONENTS = 128
# The share of held-out films beyond each limit: on layout, features, textures and their sum.
# Textures change with the equipment, so alone they must be very far out.
_REFUSED_SHARES = np.array([0.003, 0.001, 0.00001, 0.001])


class _Seen(NamedTuple):
    square: NDArray[np.uint8]
    cells: NDArray[np.float32]


def fit_gate(bundle: Bundle, dataset: Dataset, progress: Progress | None = None) -> bytes:
    """Learn frontal films from train, and set the limits on other patients: by choice, val."""
    rows = dataset.films[dataset.films["split"] != "test"]
    lateral = is_known_lateral(rows["path"])
    groups = (*_divide(rows[~lateral]), rows[lateral])
    known, held_out, laterals = (_look_at(bundle, list(each["path"]), progress) for each in groups)
    if len(laterals) >= _LEAST_LATERALS:
        layout = _fit_layout(known, laterals)
    else:  # Made-up side views alone let half of real ones pass, and layout needs no member.
        layout = gate.Gate.from_bytes(Bundle(DEFAULT_BUNDLE).read(GATE)).layout
    # Every archive holds a few films that are turned or no chest, and those must not be known.
    known.sort(key=lambda each: layout.doubt(gate.thumbnail(each.square)))
    known = known[: len(known) - len(known) // 200]
    films, textures = _fit_known(known), _fit_textures(known)
    signals = [
        (layout.doubt(gate.thumbnail(square)), films.distance(cells), textures.strangeness(cells))
        for square, cells in held_out
    ]
    return gate.Gate(layout, films, textures, _fit_limits(np.array(signals, "f"))).to_bytes()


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
    stored = bundle.stored_encoder or bundle.stored_members[0]
    first, view = Networks([stored]), stored.spec.preprocessing
    find_chest = chest_finder(bundle.stored_anatomy if view.crop_to_lungs else None)

    def look(path: Path) -> _Seen:
        try:
            pixels = read_film(path).pixels
        except FilmError as error:
            raise unreadable_films([f"{path}: {error}"]) from error
        chest = find_chest(views := Views(pixels))
        square = views.prepare(view, chest.lungs_with_margin if chest else None).pixels
        features = first.start(0, square).result()[0]
        return _Seen(views.prepare(gate.LAYOUT_VIEW).pixels, gate.feature_cells(features))

    seen = overlapped(look, paths)
    return list(
        progress.track(seen, len(paths), description="Fitting the gate") if progress else seen
    )


def _fit_layout(frontal: list[_Seen], lateral: list[_Seen]) -> gate.LayoutNetwork:
    rng = np.random.default_rng(0)
    films, laterals = (
        [resize(each.square.astype(np.float32) / np.float32(255), SIDE, SIDE) for each in seen]
        for seen in (frontal, lateral)
    )
    count = max(_PICTURES_A_FILM * len(films), 2000)
    wrong = rng.random(count) < 0.6
    described = []
    for is_wrong, (film, other) in zip(
        wrong, rng.integers(len(films), size=(count, 2)), strict=True
    ):
        if is_wrong:
            picture = wrong_picture(films[film], films[other], laterals, rng)
        else:
            picture = vary(films[film], rng)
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
    cells = np.concatenate([each.cells for each in known[:: len(known) // 500 + 1]])
    variances, axes = np.linalg.eigh(np.cov(cells, rowvar=False))
    # Half whitened: the largest components must not drown the rest, nor the smallest be noise.
    projection = (axes * np.maximum(variances, 1e-9) ** -0.25).T[-_COMPONENTS:].astype(np.float32)
    films = gate.KnownFilms(cell_means=cells.mean(0), projection=projection, references=cells[:0])
    return replace(films, references=np.array([films.embed(each.cells) for each in known]))


def _fit_textures(known: list[_Seen]) -> gate.Textures:
    pooled = np.array([each.cells.mean(0) for each in known])
    main = PCA(min(_TEXTURE_COMPONENTS, min(pooled.shape) // 2), random_state=0).fit(pooled)
    deviations = np.sqrt(np.append(main.explained_variance_, main.noise_variance_)) + 1e-4
    return gate.Textures(centre=main.mean_, directions=main.components_, deviations=deviations)


def _fit_limits(signals: NDArray[np.float32]) -> gate.Limits:
    medians, upper = np.percentile(signals, [50, 90], axis=0).astype(np.float32)
    limits = gate.Limits(medians=medians, spreads=upper - medians + 1e-3, highest=medians[:0])
    scores = limits.standardise(signals)
    # Few films reach so far out, so extend the top twentieth as an exponential tail.
    start = np.percentile(scores, 95, axis=0)
    mean_excess = np.maximum(scores - start, 0).sum(0) / np.maximum((scores > start).sum(0), 1)
    return replace(limits, highest=start + mean_excess * np.log(0.05 / _REFUSED_SHARES))
