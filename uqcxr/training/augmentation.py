"""Random changes to a prepared film that should not change its findings."""

import string

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from uqcxr.imaging.preprocessing import resize


class Augmentation(BaseModel):
    """Largest changes, and the share of films that get each of the occasional ones."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    rotation_degrees: float = Field(default=0.0, ge=0)
    zoom: float = Field(default=0.0, ge=0)
    shift: float = Field(default=0.0, ge=0)
    contrast: float = Field(default=0.0, ge=0)
    brightness: float = Field(default=0.0, ge=0, lt=1)
    sharpness: float = Field(default=0.0, ge=0, le=1)
    """The share of the finest detail that is taken away or added."""
    grain: float = Field(default=0.0, ge=0)
    """The standard deviation of added noise, in grey levels."""
    flip_share: float = Field(default=0.0, ge=0, le=1)
    resample_share: float = Field(default=0.0, ge=0, le=1)
    least_resampled: float = Field(default=0.7, gt=0, le=0.95)
    """The smallest share of its side that a resampled film is reduced to."""
    border_share: float = Field(default=0.0, ge=0, le=1)
    caption_share: float = Field(default=0.0, ge=0, le=1)


def augment(
    square: NDArray[np.uint8],
    masks: NDArray[np.uint8],
    settings: Augmentation,
    rng: np.random.Generator,
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return a changed film, and its masks, (finding, row, column), moved with it."""
    size = len(square)
    if rng.random() < settings.resample_share:
        # Unsmoothed reduction, as many public copies had: sharpness must say nothing of disease.
        side = round(size * rng.uniform(settings.least_resampled, 0.95))
        reduced = cv2.resize(square, (side, side), interpolation=cv2.INTER_NEAREST_EXACT)
        square = resize(np.asarray(reduced, np.uint8), size, size)

    bordered = rng.random() < settings.border_share
    linear = _random_linear_map(settings, rng) * (rng.uniform(0.82, 0.95) if bordered else 1)
    shift = rng.uniform(-settings.shift, settings.shift, 2)

    def warped(picture: NDArray[np.uint8], method: int, fill: int = 0) -> NDArray[np.uint8]:
        centre = np.full(2, (len(picture) - 1) / 2)
        matrix = np.column_stack([linear, centre - linear @ centre + shift * len(picture)])
        moved = cv2.warpAffine(picture, matrix, picture.shape, flags=method, borderValue=fill)
        return np.asarray(moved, np.uint8)

    fill = int(rng.choice([0, 255, int(rng.integers(256))])) if bordered else 0
    square = warped(square, cv2.INTER_CUBIC, fill)

    gamma, gain = np.exp(rng.uniform(-settings.contrast, settings.contrast, 2) * (1, 0.5))
    tones = 127.5 + gain * (255 * np.linspace(0, 1, 256) ** gamma - 127.5)
    tones *= 1 + rng.uniform(-settings.brightness, settings.brightness)
    square = np.rint(tones.clip(0, 255)).astype(np.uint8)[square]
    if rng.random() < settings.caption_share:
        _write_caption(square, rng)
    return square, np.stack([warped(m, cv2.INTER_LINEAR) if m.any() else m for m in masks])


def retexture(
    square: NDArray[np.uint8], settings: Augmentation, rng: np.random.Generator
) -> NDArray[np.uint8]:
    """Change the finest detail, as detectors and compression do."""
    pixels = square.astype(np.float32)
    detail = pixels - cv2.GaussianBlur(pixels, (3, 3), 0)
    pixels += rng.uniform(-settings.sharpness, settings.sharpness) * detail
    # Squared, so that most films get little.
    pixels += settings.grain * rng.random() ** 2 * rng.standard_normal(square.shape, np.float32)
    return np.asarray(np.rint(pixels.clip(0, 255)), np.uint8)


def _random_linear_map(settings: Augmentation, rng: np.random.Generator) -> NDArray[np.float64]:
    angle = np.radians(rng.uniform(-settings.rotation_degrees, settings.rotation_degrees))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    # Enlarging more often than reducing spends the few pixels on the lungs.
    log_zoom = settings.zoom * (rng.uniform(-0.5, 1) + rng.uniform(-0.3, 0.3, 2))
    mirror = -1 if rng.random() < settings.flip_share else 1
    return np.asarray(rotation * np.exp(log_zoom) * (mirror, 1))


def _write_caption(square: NDArray[np.uint8], rng: np.random.Generator) -> None:
    """Burn in a line of text near the top or bottom edge, at times on a band of its own."""
    size = len(square)
    height = max(round(size * rng.uniform(0.025, 0.07)), 2)
    text = "".join(rng.choice(list(string.ascii_uppercase + "0123456789    "), rng.integers(2, 24)))
    stencil = np.zeros((32, 22 * len(text)), np.uint8)
    cv2.putText(stencil, text, (0, 26), cv2.FONT_HERSHEY_SIMPLEX, 1.0, 255, 2)
    width = min(round(stencil.shape[1] * height / 32), size)
    ink = resize(stencil, width, height) / 255
    inset = int(rng.integers(size // 10))
    top = inset if rng.random() < 0.5 else size - height - inset
    left = int(rng.integers(size - width + 1))
    if rng.random() < 0.3:
        square[slice(0, top + height) if top == inset else slice(top, size)] = 0
    patch = square[top : top + height, left : left + width]
    patch[:] = np.rint(patch + ink * (255 - patch))
