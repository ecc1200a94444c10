"""What a decoder returns: the stored values, and the shade that each stands for."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uqcxr.errors import FilmError, NotAFilmError
from uqcxr.imaging.film import FilmDetails, PixelSpacing

Values = NDArray[Any]
Curve = Callable[[Values], Values]

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SAMPLES_A_SIDE = 128
# How far past black and white values are kept for the viewer, in widths of the window.
_LATITUDE = 1.0
_WELL_FILLED = 0.7
_FEWEST_SHADES = 12
# Neighbours on the grid of samples correlate above 0.8 on films, and near 0 in noise.
_NOISE_CORRELATION = 0.2


@dataclass(frozen=True, eq=False)
class Raster:
    """Integers travel between processes with a table of shades, at half the size of floats."""

    values: Values
    """(height, width)."""
    shades: NDArray[np.float32] | None = None
    """By stored value. Without it, values are 8-bit greys or already the shades."""
    colourfulness: float = 0.0
    details: FilmDetails = field(default_factory=FilmDetails)
    spacing: PixelSpacing | None = None
    notices: tuple[str, ...] = ()

    @classmethod
    def toned(cls, values: Values, curve: Curve, colourfulness: float = 0.0) -> "Raster":
        """Take `curve` from stored values to shades, 0 for black and 1 for white."""

        def shades(stored: Values) -> NDArray[np.float32]:
            toned = np.nan_to_num(curve(stored), nan=0)
            return np.asarray(np.clip(toned, -_LATITUDE, 1 + _LATITUDE), np.float32)

        values = values.astype(values.dtype.newbyteorder("="), copy=False)
        if values.dtype.kind == "f" or values.itemsize > 2:
            toned = np.empty(values.shape, np.float32)
            for band in _bands(values):
                toned[band] = shades(values[band].astype(np.float64))
            return cls(toned, None, colourfulness)
        unsigned = values.view(f"u{values.itemsize}")
        every = np.arange(256**values.itemsize, dtype=unsigned.dtype).view(values.dtype)
        return cls(unsigned, shades(every.astype(np.float64)), colourfulness)

    def blacked_out(self, hidden: NDArray[np.bool_]) -> "Raster":
        black = 0 if self.shades is None else int(np.abs(self.shades).argmin())
        return replace(self, values=np.where(hidden, self.values.dtype.type(black), self.values))

    def pixels(self) -> NDArray[np.float32]:
        if self.shades is not None:
            pixels = np.empty(self.values.shape, np.float32)
            for band in _bands(pixels):
                self.shades.take(self.values[band], out=pixels[band], mode="wrap")
            return pixels
        if self.values.dtype == np.uint8:
            return np.divide(self.values, np.float32(255), dtype=np.float32, order="C")
        return np.ascontiguousarray(self.values, np.float32)


def _bands(values: Values) -> Iterator[slice]:
    """A few rows at a time, so that the 64-bit copies made on the way stay small."""
    return (slice(row, row + 32) for row in range(0, len(values), 32))


def sample_of(values: Values) -> Values:
    """Return a grid of values, so that statistics cost the same at any resolution."""
    rows, columns = (max(1, side // _SAMPLES_A_SIDE) for side in values.shape[:2])
    return values[::rows, ::columns]


def grey_of(channels: Values) -> tuple[Values, float]:
    """Return (height, width, 3) as grey, exactly where it is grey, with its colourfulness."""
    sample = sample_of(channels).astype(np.float64)
    white = 255 if channels.dtype == np.uint8 else max(np.nanmax(sample), 1e-30)
    colourfulness = float(np.nan_to_num(np.ptp(sample, axis=2).mean() / white))
    red, green, blue = np.moveaxis(channels, 2, 0)
    if np.array_equal(red, green) and np.array_equal(red, blue):
        return red, 0.0
    grey = red * _LUMA[0] + green * _LUMA[1] + blue * _LUMA[2]
    return (np.rint(grey).astype(np.uint8) if channels.dtype == np.uint8 else grey), colourfulness


def spanning(sample: Values) -> Curve:
    """Return the line from black to white, for a file that does not say where they lie.

    The depth of a file says little: 12-bit films come in 16-bit files, and floats in any range.
    So it spans the fewest bits that hold the film, or the film's own range if that is much less.
    """
    sample = sample[np.isfinite(sample)].astype(np.float64)
    if not sample.size:
        raise FilmError("The image holds no numbers: every pixel is NaN or infinite.")
    low, high = np.percentile(sample, [2, 98])
    if high > low:
        sample = sample[(sample >= 2 * low - high) & (sample <= 2 * high - low)]
    black, white = float(sample.min()), float(sample.max())
    full = 2.0 ** math.ceil(math.log2(max(white, 1) + 1)) - 1
    if black >= 0 and white - black >= _WELL_FILLED * full:
        black, white = 0, full
    return lambda values: (values - black) / (white - black or 1)


def check_content(pixels: NDArray[np.float32]) -> None:
    """Refuse what no model is needed to tell from a radiograph."""
    sample = np.clip(sample_of(pixels), 0, 1)
    ordered = np.sort(sample, axis=None)
    low, high = ordered[ordered.size // 100], ordered[-ordered.size // 100]
    if high - low < 4 / 255:
        shade = "black" if high < 0.1 else "white" if low > 0.9 else "one grey"
        raise NotAFilmError(f"The image is blank: it is {shade} all over, or nearly.")
    centred = sample - sample.mean()
    alike = max((centred[1:] * centred[:-1]).mean(), (centred[:, 1:] * centred[:, :-1]).mean())
    if alike < _NOISE_CORRELATION * centred.var():
        raise NotAFilmError("The image is only noise: it shows no structure.")
    if (shades := 1 + np.count_nonzero(np.diff(ordered))) < _FEWEST_SHADES:
        raise NotAFilmError(
            f"The image has only {shades} shades of grey, like a drawing or a page of text."
        )
