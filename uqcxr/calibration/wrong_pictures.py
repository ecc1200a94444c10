"""Pictures that are not upright frontal chest films, made mostly from films that are.

Nobody can collect every wrong input, so the gate learns the edge of the right ones from these.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from uqcxr.imaging.geometry import ORIENTATIONS
from uqcxr.imaging.preprocessing import resize

SIDE = 96
_Picture = NDArray[np.float32]


def vary(film: _Picture, rng: np.random.Generator) -> _Picture:
    """Return a film as another room or another day might have taken it."""
    zoom = np.exp(rng.uniform(-0.22, 0.2) + rng.uniform(-0.1, 0.1, 2))
    angle = np.radians(rng.normal(0, 5))
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * zoom
    linear[:, 0] *= rng.choice([-1, 1])
    centre = np.full(2, (SIDE - 1) / 2)
    shift = rng.normal(0, (0.03, 0.045)) * SIDE
    matrix = np.column_stack([linear, centre - linear @ centre + shift])
    border = cv2.BORDER_REPLICATE if rng.random() < 0.6 else cv2.BORDER_CONSTANT
    moved = cv2.warpAffine(film, matrix, (SIDE, SIDE), borderMode=border)
    return np.asarray(moved.clip(0, 1) ** np.exp(rng.uniform(-0.45, 0.45)), np.float32)


def wrong_picture(
    film: _Picture, other: _Picture, laterals: list[_Picture], rng: np.random.Generator
) -> _Picture:
    """Return a wrong picture of a random kind."""
    kind = rng.random()
    if kind < 0.25:
        return ORIENTATIONS[rng.integers(1, len(ORIENTATIONS))].apply(vary(film, rng))
    if kind < 0.5:
        picture = _blend(laterals, rng)
    elif kind < 0.65:
        picture = _side_view(film, other, rng)
    elif kind < 0.78:
        picture = _part(film, rng)
    elif kind < 0.89:
        picture = _limb(film, rng)
    else:
        picture = _clouds(rng)
    picture = vary(picture, rng)
    return (
        ORIENTATIONS[rng.integers(len(ORIENTATIONS))].apply(picture)
        if rng.random() < 0.25
        else picture
    )


def _blend(laterals: list[_Picture], rng: np.random.Generator) -> _Picture:
    """Real lateral films are few, so lay two over each other, each framed anew."""
    framed = []
    for index in rng.integers(len(laterals), size=2):
        top, bottom, left, right = rng.integers(SIDE // 7, size=4)
        part = laterals[index][top : SIDE - bottom, left : SIDE - right]
        framed.append(resize(part.copy(), SIDE, SIDE))
    share = np.float32(rng.uniform(0.6, 1))
    return np.asarray(share * framed[0] + (1 - share) * framed[1])


def _side_view(film: _Picture, other: _Picture, rng: np.random.Generator) -> _Picture:
    """Two half chests laid over each other: one lung field, with the spine at its edge."""
    width = round(SIDE * rng.uniform(0.6, 1))
    halves = [
        resize(
            each[:, :: rng.choice([-1, 1])][:, : round(SIDE * rng.uniform(0.48, 0.64))].copy(),
            width,
            SIDE,
        )
        for each in (film, film if rng.random() < 0.5 else other)
    ]
    share = rng.uniform(0.4, 1)
    body = share * halves[0] + (1 - share) * halves[1][:, :: 1 if rng.random() < 0.7 else -1]
    # Shoulders and arms whiten the top of a lateral film.
    shoulders = np.clip(1 - np.linspace(0, 1, SIDE) / rng.uniform(0.2, 0.5), 0, 1)[:, None]
    body = body + rng.uniform(0, 0.9) * shoulders * (1 - body)
    return _on_black(body, rng)


def _part(film: _Picture, rng: np.random.Generator) -> _Picture:
    """A close view of some bones, the neck or the abdomen."""
    height, width = (rng.uniform(0.2, 0.45, 2) * SIDE).astype(int)
    top, left = rng.integers(SIDE - height), rng.integers(SIDE - width)
    return _stretched(resize(film[top : top + height, left : left + width].copy(), SIDE, SIDE))


def _limb(film: _Picture, rng: np.random.Generator) -> _Picture:
    """A bright column on a dark ground: it shares that with a chest, but has no lungs beside it."""
    half, top = rng.integers(6, 14), rng.integers(SIDE // 2)
    column = film[top:, SIDE // 2 - half : SIDE // 2 + half].copy()
    return _on_black(resize(column, round(SIDE * rng.uniform(0.3, 1)), SIDE), rng)


def _clouds(rng: np.random.Generator) -> _Picture:
    """Shapes of every size, as in a photograph; half of them symmetric, as in anatomy."""
    roughness = rng.uniform(0.3, 1.3)
    layers = (
        resize(rng.standard_normal((cells, cells), np.float32), SIDE, SIDE) / cells**roughness
        for cells in (3, 6, 12, 24)
    )
    picture = np.sum(list(layers), 0)
    return _stretched(picture + picture[:, ::-1] * rng.integers(2))


def _on_black(body: _Picture, rng: np.random.Generator) -> _Picture:
    """Set a body among air, with soft and wavering edges."""
    room = SIDE - body.shape[1]
    left = round(room * rng.uniform(0.2, 0.8))
    waver = resize(rng.normal(0, 0.04 * SIDE, (4, 2)).astype(np.float32), 2, SIDE)
    columns = np.arange(SIDE)
    inside = np.minimum(
        columns - left - waver[:, :1], left + body.shape[1] - columns + waver[:, 1:]
    )
    spread = np.pad(body, ((0, 0), (left, room - left)), "edge")
    return np.asarray(spread * np.clip(0.5 + inside / rng.uniform(2, 10), 0, 1), np.float32)


def _stretched(picture: _Picture) -> _Picture:
    return np.asarray((picture - picture.min()) / (np.ptp(picture) + 1e-6), np.float32)
