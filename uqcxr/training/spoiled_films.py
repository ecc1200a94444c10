"""Films made cut, covered, mirrored or photographed, from which the anatomy network learns."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from uqcxr.imaging.preprocessing import Crop, Preprocessing, prepare, resize
from uqcxr.models.spec import CHECKS, Check

SIDE = 192
_Picture = NDArray[np.float32]
_Masks = NDArray[np.uint8]
_CORNERS = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
# The share of the lungs' height or width that is lost: from harmless to surely cut off.
_CUT_FROM, _CUT_SURELY = 0.04, 0.12


class MaskedFilm(NamedTuple):
    pixels: _Picture
    """(SIDE, SIDE), from 0 to 1."""
    masks: _Masks
    """(SIDE, SIDE, part), 0 or 255."""


class Example(NamedTuple):
    square: NDArray[np.uint8]
    masks: _Picture
    """(part, size, size), NaN where there is no right answer."""
    checks: _Picture
    """(check,), NaN where there is no right answer."""


def spoiled(
    film: MaskedFilm,
    other: _Picture,
    laterals: Sequence[_Picture],
    view: Preprocessing,
    rng: np.random.Generator,
) -> Example:
    """Return the film, as it is or with faults, prepared as the network sees it."""
    checks: dict[Check, float] = dict.fromkeys(CHECKS, 0.0)
    pixels, masks = _with_opacities(film, rng), film.masks
    kind = rng.random()
    if kind < 0.07:
        pixels, masks = _no_frontal(pixels, laterals, rng), masks * np.array([0, 0, 0, 1], np.uint8)
    if rng.random() < 0.25:
        pixels, masks, checks["mirrored"] = pixels[:, ::-1], masks[:, ::-1, [1, 0, 2, 3]], 1.0
    pixels, masks = _framed(pixels, masks, checks, rng)
    if rng.random() < 0.1:
        checks["covered"] = _cover(pixels, masks, rng)
    if 0.07 <= kind < 0.13:
        second = _no_frontal(other, laterals, rng) if rng.random() < 0.6 else other
        pixels, masks = _side_by_side(pixels, second, rng), masks * 0
    elif rng.random() < 0.25:
        checks["photo"] = float(rng.random() < 0.5)
        pixels, masks = _surrounded(pixels, masks, rng, photo=bool(checks["photo"]))

    prepared = prepare(np.ascontiguousarray(pixels, np.float32), view)
    window, _ = Crop().window(prepared.crop, masks.shape[:2])
    targets = resize(masks[window], view.size, view.size).transpose(2, 0, 1) / np.float32(255)
    if kind < 0.13:
        checks = dict.fromkeys(CHECKS, np.nan) | {"two_views": float(kind >= 0.07)}
        checks["no_frontal"] = 1.0 if kind < 0.07 else np.nan
        targets[:] = targets if kind < 0.07 else np.nan
    return Example(
        prepared.pixels, targets.astype(np.float32), np.array(list(checks.values()), np.float32)
    )


def _clouds(cells: int, shape: tuple[int, ...], rng: np.random.Generator) -> _Picture:
    return resize(rng.standard_normal((cells, cells), np.float32), shape[1], shape[0])


def _with_opacities(film: MaskedFilm, rng: np.random.Generator) -> _Picture:
    """Masked films are mostly healthy, and a lung that is ill keeps its outline."""
    pixels = film.pixels ** np.float32(np.exp(rng.uniform(-0.5, 0.5)))
    if rng.random() < 0.4:
        haze = (_clouds(int(rng.integers(3, 12)), pixels.shape, rng) * 0.5 + 0.2).clip(0, 1)
        inside = cv2.blur(film.masks[..., :2].max(2), (15, 15)) / np.float32(255)
        pixels = pixels + rng.uniform(0.2, 0.8) * haze * inside * (0.85 - pixels).clip(0)
    return np.asarray(pixels, np.float32)


def _no_frontal(film: _Picture, laterals: Sequence[_Picture], rng: np.random.Generator) -> _Picture:
    kind = rng.random()
    if kind < 0.6 and laterals:
        first, second = (laterals[index] for index in rng.integers(len(laterals), size=2))
        return np.asarray(first + np.float32(rng.uniform(0, 0.35)) * (second - first))
    if kind < 0.85:  # Half a chest, widened, has one lung field as a side view does.
        return resize(film[:, : round(SIDE * rng.uniform(0.45, 0.56))].copy(), SIDE, SIDE)
    return np.rot90(film, int(rng.integers(1, 4)))


def _framed(
    pixels: _Picture, masks: _Masks, checks: dict[Check, float], rng: np.random.Generator
) -> tuple[_Picture, _Masks]:
    """Zoom, tilt and shift, at times with one edge well inside the lungs; note what is lost."""
    angle = rng.normal(0, 4 if rng.random() < 0.8 else 12)
    zoom = np.exp(rng.uniform(-0.35, 0.12) if rng.random() < 0.4 else rng.uniform(-0.08, 0.1))
    matrix = np.asarray(cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), angle, zoom), np.float64)
    matrix[:, 2] += rng.normal(0, (0.02, 0.035)) * SIDE
    border = cv2.BORDER_REPLICATE if rng.random() < 0.6 else cv2.BORDER_CONSTANT
    points = np.argwhere(masks[::2, ::2, :2].any(2))[:, ::-1] * 2.0 @ matrix[:, :2].T + matrix[:, 2]
    low, high = (points.min(0), points.max(0)) if len(points) else np.array([[30, 30], [160, 160]])
    pixels = np.asarray(
        cv2.warpAffine(pixels.copy(), matrix, (SIDE, SIDE), borderMode=border), "f4"
    )
    masks = np.asarray(cv2.warpAffine(masks.copy(), matrix, (SIDE, SIDE)), np.uint8)
    masks[..., 3] = 255

    start, end = np.zeros(2), np.full(2, float(SIDE))
    for axis, at_start, share in ((1, True, 0.14), (1, False, 0.2), (0, rng.random() < 0.5, 0.1)):
        if rng.random() < share:
            lost = rng.uniform(-0.05, 0.45 if axis else 0.35) * (high - low)[axis]
            start[axis] = max(low[axis] + lost, 0) if at_start else start[axis]
            end[axis] = end[axis] if at_start else min(high[axis] - lost, SIDE)
    end = np.maximum(end, start + SIDE // 6)
    before, after = (start - low) / (high - low), (high - end) / (high - low)
    losses = [before[1], after[1], max(before[0], after[0])]
    cut = np.interp(losses, [_CUT_FROM, _CUT_SURELY], [0, 1]).tolist()
    checks["apices_cut"], checks["bases_cut"], checks["side_cut"] = cut
    kept = np.s_[round(start[1]) : round(end[1]), round(start[0]) : round(end[0])]
    if rng.random() < 0.75:
        return pixels[kept].copy(), masks[kept].copy()
    # A collimator or a lead apron leaves the plate its size.
    hidden = np.ones(pixels.shape, bool)
    hidden[kept] = False
    shade = rng.choice([0.04, 0.95, rng.random()]) + 0.02 * _clouds(SIDE, pixels.shape, rng)
    masks[hidden] = 0
    return np.where(hidden, shade, pixels).astype(np.float32), masks


def _cover(pixels: _Picture, masks: _Masks, rng: np.random.Generator) -> float:
    """Paint a flat box or band, as a label or lost data do. Return how surely it hides lung."""
    size = np.multiply(pixels.shape, rng.uniform(0.05, (0.35, 1.1))).astype(int)
    top, left = (rng.random(2) * np.subtract(pixels.shape, size)).clip(0).astype(int)
    box = np.s_[top : top + size[0], left : left + size[1]]
    pixels[box] = rng.choice([0.0, 0.0, 1.0, rng.random()])
    share = masks[box][..., :2].sum() / max(masks[..., :2].sum(), 1)
    return float(np.interp(share, [0.01, 0.06], [0, 1]))


def _side_by_side(first: _Picture, second: _Picture, rng: np.random.Generator) -> _Picture:
    pair = [
        resize(each.copy(), round(SIDE * rng.uniform(0.7, 1)), SIDE) for each in (first, second)
    ]
    if rng.random() < 0.15:
        return np.vstack([resize(each, SIDE, SIDE) for each in pair][:: rng.choice([-1, 1])])
    gap = np.full((SIDE, rng.choice([0, 0, 4, 16])), rng.integers(2), np.float32)
    return np.hstack([pair[0], gap, pair[1]][:: rng.choice([-1, 1])])


def _surrounded(
    pixels: _Picture, masks: _Masks, rng: np.random.Generator, *, photo: bool
) -> tuple[_Picture, _Masks]:
    """Set the film in a larger picture: a dark plate, or a photographed lightbox or screen."""
    shape = SIDE, SIDE
    extent = (rng.uniform(0.5, 0.95) * rng.uniform(0.85, 1.1, 2)).clip(max=1)
    corners = _CORNERS * extent + rng.random(2) * (1 - extent)
    corners += rng.normal(0, rng.uniform(0.005, 0.035) if photo else 0.002, (4, 2))
    given = _CORNERS * np.array(pixels.shape[::-1], np.float32)
    matrix = cv2.getPerspectiveTransform(given, (corners * SIDE).astype(np.float32))
    pixels = np.asarray(cv2.warpPerspective(pixels, matrix, shape), np.float32)
    masks = np.asarray(cv2.warpPerspective(masks, matrix, shape), np.uint8)
    inside = cv2.warpPerspective(np.ones(given[2, ::-1].astype(int), np.float32), matrix, shape)
    grain = rng.uniform(0.004, 0.025) * _clouds(SIDE, shape, rng)
    if not photo:
        ground = rng.choice([rng.uniform(0, 0.15), rng.uniform(0.85, 1)], p=[0.8, 0.2])
        return pixels + (1 - inside) * (ground + grain + 0.01 * _clouds(3, shape, rng)), masks
    y, x = np.indices(shape) / SIDE - rng.random((2, 1, 1))
    glare = rng.uniform(0, 0.3) * np.exp(-(x**2 + y**2) / rng.uniform(0.01, 0.1))
    ground = rng.random() + rng.uniform(0.02, 0.15) * _clouds(int(rng.integers(2, 9)), shape, rng)
    lit = rng.uniform(0.65, 0.95) * pixels + inside * (rng.uniform(0, 0.15) + glare)
    return (lit + (1 - inside) * ground + grain / 2).astype(np.float32), masks
