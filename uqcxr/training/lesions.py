"""Synthetic lesions, drawn into prepared films in training only.

Real small lesions are few and their labels say nothing of where they are. These are plenty, and
their masks are exact.
"""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

_Picture = NDArray[np.float32]
# Of the square's side. A nodule is at most 3 cm across, in a film about 35 cm wide.
_NODULE_RADII = 0.011, 0.04
_MASS_RADII = 0.04, 0.1


class Lesions(BaseModel):
    """The share of films that get each kind, among those that have nothing like it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    nodule_share: float = Field(default=0.0, ge=0, le=1)
    mass_share: float = Field(default=0.0, ge=0, le=1)
    effusion_share: float = Field(default=0.0, ge=0, le=1)
    pneumothorax_share: float = Field(default=0.0, ge=0, le=1)
    weight: float = Field(default=0.35, gt=0)
    """Of a synthetic lesion's label, where a real one's is 1."""


class Kind(NamedTuple):
    finding: str
    lookalikes: tuple[str, ...]
    """Findings that it could be taken for, whose labels it makes unknown."""
    draw: Callable[[_Picture, _Picture, np.random.Generator], _Picture]
    """Changes the film in place, given one lung's mask, and returns the lesion's."""


def choose_kind(settings: Lesions, rng: np.random.Generator) -> Kind | None:
    shares = [getattr(settings, f"{kind.finding.lower()}_share") for kind in _KINDS]
    return [*_KINDS, None][np.searchsorted(np.cumsum(shares), rng.random(), "right")]


def with_lesion(
    square: NDArray[np.uint8], lungs: NDArray[np.uint8], kind: Kind, rng: np.random.Generator
) -> tuple[NDArray[np.uint8], _Picture]:
    """Return the film with a lesion, and its mask. `lungs` is 1 in one lung and 2 in the other."""
    film, side = square.astype(np.float32), rng.integers(1, 3)
    lung = _blurred(cv2.resize((lungs == side).astype(np.float32), film.shape), 0.006)
    # Each is drawn for the lung on the picture's left.
    towards_wall = np.s_[:, :] if side == 1 else np.s_[:, ::-1]
    facing = film[towards_wall].copy()
    mask = kind.draw(facing, lung[towards_wall].copy(), rng)
    return np.rint(facing[towards_wall].clip(0, 255)).astype(np.uint8), mask[towards_wall].copy()


def _blurred(picture: cv2.typing.MatLike, share: float) -> _Picture:
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), share * len(picture)), np.float32)


def _nodules(film: _Picture, lung: _Picture, rng: np.random.Generator) -> _Picture:
    count = 1 if rng.random() < 0.65 else rng.integers(2, 9)
    radii = np.exp(rng.uniform(*np.log(_NODULE_RADII)) + rng.normal(0, 0.2, count))
    return _balls(film, lung, radii, rng)


def _mass(film: _Picture, lung: _Picture, rng: np.random.Generator) -> _Picture:
    return _balls(film, lung, np.exp([rng.uniform(*np.log(_MASS_RADII))]), rng)


def _balls(
    film: _Picture, lung: _Picture, radii: NDArray[np.float64], rng: np.random.Generator
) -> _Picture:
    """Project lobulated balls: each lifts the local mean towards white, and fades the texture."""
    size, mask = len(film), np.zeros_like(film)
    local = _blurred(film, 0.012)
    rows, columns = np.nonzero(lung > 0.9)
    for radius in radii * size:
        # Of two places, the darker: a ball over white tissue would not be seen.
        tries = rng.integers(len(rows), size=2)
        place = tries[local[rows[tries], columns[tries]].argmin()]
        row, column, reach = rows[place], columns[place], int(1.7 * radius) + 3
        patch = np.s_[max(row - reach, 0) : row + reach, max(column - reach, 0) : column + reach]
        y, x = np.ogrid[:size, :size]
        y, x = y[patch[0]] - row + rng.random(), x[:, patch[1]] - column + rng.random()
        angle, lobes = np.arctan2(y, x)[..., None], np.arange(2, 7)
        waves = rng.normal(0, 0.16, 5) / (lobes - 1) * np.cos(lobes * angle + 7 * rng.random(5))
        distance = np.hypot(y, x) / (radius * np.exp(waves.sum(-1)))
        thickness = (1 - distance**2).clip(0) ** rng.uniform(0.3, 0.8)
        thickness = cv2.GaussianBlur(thickness, (0, 0), rng.uniform(0.4, 0.8 + 0.1 * radius))
        # A thicker ball takes away more of the beam.
        lift = rng.uniform(0.13, 0.42) + min(5 * radius / size, 0.4) * rng.random()
        seen = thickness * (0.45 + 0.55 * lung[patch])
        texture = film[patch] - local[patch]
        film[patch] += seen * lift * (245 - local[patch] - texture * rng.uniform(0.8, 1.2))
        mask[patch] = np.maximum(mask[patch], distance < 1)
    return mask


def _effusion(film: _Picture, lung: _Picture, rng: np.random.Generator) -> _Picture:
    """Fill the base with the grey of the tissue under it, up to a meniscus."""
    left, top, width, height = cv2.boundingRect((lung > 0.5).astype(np.uint8))
    y, x = np.indices(film.shape, np.float32)
    from_wall, up = ((x - left) / width).clip(0), (top + height - y) / height
    level = rng.uniform(0.05, 0.42) + rng.uniform(0.05, 0.22) * np.exp(
        -from_wall / rng.uniform(0.12, 0.4)
    )
    fluid = 1 / (1 + np.exp(((up - level) / rng.uniform(0.008, 0.05)).clip(-30, 30)))
    reach = round(0.05 * len(film))
    space = _blurred(cv2.dilate(lung, np.ones((reach, reach), np.uint8)), 0.012)
    local, cover = _blurred(film, 0.025), fluid * space
    around = film[(up < level) & (lung < 0.2) & (space > 0.1)]
    grey = np.percentile(around, rng.uniform(55, 85)) if around.size else 200
    filled = np.maximum(local, grey + 25 * (0.15 - up)) + 0.25 * (film - _blurred(film, 0.006))
    film += rng.uniform(0.75, 1) * cover * (filled - film)
    return np.asarray((cover > 0.5) & (lung > 0.3), np.float32)


def _pneumothorax(film: _Picture, lung: _Picture, rng: np.random.Generator) -> _Picture:
    """Draw the lung back from its apex and wall: a fine line, with no vessels beyond it."""
    left, top, width, height = cv2.boundingRect((lung > 0.5).astype(np.uint8))
    hinge = np.array([left + 1.1 * width, top + rng.uniform(0.6, 1) * height])
    shrink = 1 - rng.uniform((0.0, 0.07), (0.3, 0.3))
    matrix = np.column_stack([np.diag(shrink), hinge * (1 - shrink)])
    # Only the outer edge moves: towards the heart and the diaphragm, the lung goes on.
    solid = np.maximum.accumulate(np.maximum.accumulate(lung, 0), 1)
    drawn_back = _blurred(cv2.warpAffine(solid, matrix, film.shape), 0.03)
    slope = np.hypot(*np.gradient(drawn_back)).clip(min=1e-3)
    pixels_inside = (drawn_back - 0.5) / slope
    air = lung * (0.5 - pixels_inside).clip(0, 1)
    line = lung * np.exp(-((pixels_inside / rng.uniform(0.6, 1.1)) ** 2))
    # The median takes the vessels away and leaves the ribs' edges.
    ribs = cv2.medianBlur(film.astype(np.uint8), 5).astype(np.float32)
    film += air * (rng.uniform(0.5, 0.9) * (ribs - film) - rng.uniform(0.06, 0.3) * ribs)
    film += line * rng.uniform(6, 28) + (lung - air) * rng.uniform(0, 8)
    return np.asarray(np.maximum(air, line) > 0.4, np.float32)


_KINDS = (
    Kind("Nodule", ("Mass",), _nodules),
    Kind("Mass", ("Nodule", "Infiltration", "Consolidation", "Pneumonia"), _mass),
    Kind(
        "Effusion",
        ("Atelectasis", "Consolidation", "Infiltration", "Pleural_Thickening", "Cardiomegaly"),
        _effusion,
    ),
    Kind("Pneumothorax", ("Emphysema", "Pleural_Thickening"), _pneumothorax),
)
