"""From a film's pixels to a member's input, the same in training and serving."""

from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field

# A line belongs to a border when its pixels span less than this share of the film's range.
_BORDER_TOLERANCE = 0.04
# Borders are sought on a grid of about this many points a side, whatever the resolution.
_BORDER_SAMPLES = 256

_Depth = TypeVar("_Depth", np.uint8, np.float32)


class Preprocessing(BaseModel):
    """Settings that travel with a member's weights."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    size: int = Field(default=160, ge=32, le=2048)
    trim_borders: bool = True
    working_size: Annotated[int, Field(ge=32, le=2048)] | Literal["full"] = 320
    """Side of the square on which contrast is adjusted, or the film's own size."""
    stretch_contrast: bool = True
    clahe_clip: float | None = Field(default=2.0, gt=0)
    clahe_tiles: int = Field(default=8, ge=1)
    fit: Literal["stretch", "crop"] = "stretch"
    """Stretch the film to a square, or keep its shape and take the central square."""
    crop_fraction: float = Field(default=1.0, gt=0, le=1)
    mean: tuple[float, ...] = (0.449,)
    """One value an input channel, on a scale of 0 to 1."""
    std: tuple[float, ...] = (0.226,)
    crop_to_lungs: bool = Field(default=False, exclude_if=lambda value: not value)
    """See only the lungs and a margin, where the anatomy network found them."""
    resampling: Literal["bilinear", "bicubic"] | None = Field(
        default=None, exclude_if=lambda value: value is None
    )
    """Pillow's filter, for a model that was trained on pictures resized with it."""


@dataclass(frozen=True)
class Crop:
    """A rectangle in fractions of the film's width and height."""

    left: float = 0.0
    top: float = 0.0
    width: float = 1.0
    height: float = 1.0

    def part(self, inner: "Crop") -> "Crop":
        """Return where on the film a rectangle lies that is given in fractions of this one."""
        left, top = self.left + self.width * inner.left, self.top + self.height * inner.top
        return Crop(left, top, self.width * inner.width, self.height * inner.height)

    def window(self, inner: "Crop", shape: tuple[int, ...]) -> tuple[tuple[slice, slice], "Crop"]:
        """Return the pixels of this rectangle's picture that show `inner`, and where they lie."""
        origin, extent = np.array([self.top, self.left]), np.array([self.height, self.width])
        corners = np.cumsum([[inner.top, inner.left], [inner.height, inner.width]], 0)
        start, end = np.rint(((corners - origin) / extent).clip(0, 1) * shape).astype(int)
        (top, left), (height, width) = (start / shape).tolist(), ((end - start) / shape).tolist()
        rows, columns = map(slice, start, end)
        return (rows, columns), self.part(Crop(left, top, width, height))


@dataclass(frozen=True)
class Prepared:
    """What a member sees, and where on the film that is."""

    pixels: NDArray[np.uint8]
    crop: Crop


class Views:
    """Prepares one film for several networks, and shares the work where settings agree."""

    def __init__(self, pixels: NDArray[np.float32], within: Crop | None = None) -> None:
        """With `within`, the rest of the picture is not seen."""
        window, self._within = Crop().window(within or Crop(), pixels.shape)
        self._pixels, self._shape = pixels[window], pixels.shape
        self._equalised: dict[object, Prepared] = {}
        self._prepared: dict[object, Prepared] = {}

    def prepare(self, settings: Preprocessing, lungs: Crop | None = None) -> Prepared:
        """Reduce the film to a square. What lies past black (0) or white (1) is not seen."""
        key = settings, lungs if settings.crop_to_lungs else None
        if key not in self._prepared:
            self._prepared[key] = self._square(*key)
        return self._prepared[key]

    def _square(self, settings: Preprocessing, lungs: Crop | None) -> Prepared:
        clahe = settings.clahe_clip, settings.clahe_tiles
        key = settings.trim_borders, settings.working_size, settings.stretch_contrast, clahe
        if key not in self._equalised:
            self._equalised[key] = _equalise(self._pixels, settings)
        grey, crop = self._equalised[key].pixels, self._within.part(self._equalised[key].crop)
        if lungs:
            window, crop = crop.window(lungs, grey.shape)
            grey = grey[window]

        height, width = np.rint(np.multiply(self._shape, (crop.height, crop.width))).tolist()
        kept_width = kept_height = settings.crop_fraction
        if settings.fit == "crop":
            kept_width *= min(height, width) / width
            kept_height *= min(height, width) / height
        size = settings.size
        across, down = round(size / kept_width), round(size / kept_height)
        x, y = round((across - size) / 2), round((down - size) / 2)
        if settings.resampling:
            method = Image.Resampling[settings.resampling.upper()]
            grey = np.array(Image.fromarray(grey).resize((across, down), method))
        else:
            grey = resize(grey, across, down)
        square = np.ascontiguousarray(grey[y : y + size, x : x + size])
        return Prepared(square, crop.part(Crop(x / across, y / down, size / across, size / down)))


def prepare(pixels: NDArray[np.float32], settings: Preprocessing) -> Prepared:
    """Prepare a film for one network."""
    return Views(pixels).prepare(settings)


def _equalise(pixels: NDArray[np.float32], settings: Preprocessing) -> Prepared:
    crop = Crop()
    if settings.trim_borders:
        height, width = pixels.shape
        top, bottom, left, right = _inside_borders(pixels)
        pixels = pixels[top:bottom, left:right]
        crop = Crop(left / width, top / height, (right - left) / width, (bottom - top) / height)
    if settings.working_size != "full":
        pixels = resize(pixels, settings.working_size, settings.working_size)
    pixels = pixels.clip(0, 1)
    if settings.stretch_contrast:
        # Percentiles, so that a white caption or a metal implant does not set the range.
        low, high = np.percentile(pixels[::2, ::2], [0.5, 99.0])
        pixels = (pixels - np.float32(low)) / np.float32(max(high - low, 1e-6))
    grey = np.rint(np.clip(pixels, 0, 1) * 255).astype(np.uint8)
    if settings.clahe_clip is not None:
        tiles = (settings.clahe_tiles, settings.clahe_tiles)
        grey = np.asarray(cv2.createCLAHE(settings.clahe_clip, tiles).apply(grey), np.uint8)
    return Prepared(grey, crop)


def resize(pixels: NDArray[_Depth], width: int, height: int) -> NDArray[_Depth]:
    """Resize by area when reducing, which does not alias, and bicubically when enlarging."""
    reducing = width * height <= pixels.size
    method = cv2.INTER_AREA if reducing else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=method), pixels.dtype)


def _inside_borders(pixels: NDArray[np.float32]) -> tuple[int, int, int, int]:
    """Return (top, bottom, left, right) after peeling off flat rows and columns."""
    top, left = 0, 0
    bottom, right = pixels.shape
    step = max(1, min(pixels.shape) // _BORDER_SAMPLES)
    tolerance = _BORDER_TOLERANCE * np.ptp(pixels[::step, ::step].clip(0, 1))
    # Each pass peels one frame: a white mount may hold a black letterbox.
    for _ in range(4):
        inner = pixels[top:bottom, left:right]
        rows = _film_lines(np.ptp(inner[:, ::step].clip(0, 1), axis=1), tolerance)
        columns = _film_lines(np.ptp(inner[::step, :].clip(0, 1), axis=0), tolerance)
        if min(len(rows), len(columns)) < 16:
            break
        if (rows[-1] - rows[0] + 1, columns[-1] - columns[0] + 1) == inner.shape:
            break
        top, bottom = top + int(rows[0]), top + int(rows[-1]) + 1
        left, right = left + int(columns[0]), left + int(columns[-1]) + 1
    return top, bottom, left, right


def _film_lines(spans: NDArray[np.float32], tolerance: float) -> NDArray[np.intp]:
    """Return the lines that are not flat, less a caption that blank lines part from the film."""
    lines = np.flatnonzero(spans > tolerance)
    blocks = np.cumsum(spans == 0)[lines]
    body = lines[blocks == np.bincount(blocks, minlength=1).argmax()]
    return body if len(body) > 0.8 * len(lines) else lines
