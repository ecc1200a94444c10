"""The colours of heatmaps, on screen and in exports."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from uqcxr.results import FindingResult

Scale = tuple[tuple[int, int, int], ...]

# Both rise in lightness and have no red, so they keep their order for colour-blind readers.
EVIDENCE: Scale = ((48, 84, 200), (38, 140, 220), (36, 190, 180), (150, 220, 80), (255, 235, 50))
# It ends in a strong colour: a pale one would look like white anatomy with no map on it.
DISAGREEMENT: Scale = ((70, 50, 150), (120, 60, 205), (190, 60, 235), (255, 70, 255))
OPACITY = 0.5

_FAINTEST, _FAINT = 0.2, 0.3
# A map leaves the film as it is below the first of these, and is at its strongest from the second.
_CLEAR_BELOW, _FULL_FROM = 0.35, 0.85


def strength(result: FindingResult) -> float:
    """Return how far up the scale a finding's map may go, since every member's map peaks at 1."""
    reach = float(np.sqrt(min(result.probability / (result.positive_above or 0.5), 1)))
    return max(min(reach, _FAINT) if result.call == "negative" else reach, _FAINTEST)


def colour_table(result: FindingResult, scale: Scale = EVIDENCE) -> NDArray[np.uint8]:
    """Return (256, 4): red, green, blue and alpha for a map's values from 0 to 1."""
    return _table(strength(result), scale)


def coloured(cells: NDArray[Any], result: FindingResult, scale: Scale = EVIDENCE) -> Image.Image:
    """Return a map as a translucent picture, a pixel a cell, to be stretched over the film."""
    picture = Image.fromarray(np.rint(cells.clip(0, 1) * 255).astype(np.uint8))
    picture.putpalette(colour_table(result, scale).tobytes(), "RGBA")
    return picture


def over(film: Image.Image, cells: NDArray[Any], result: FindingResult) -> Image.Image:
    """Return the film under a map, as the viewer first shows it."""
    heat = coloured(cells, result).convert("RGBA").resize(film.size, Image.Resampling.BILINEAR)
    cover = heat.getchannel("A").point(lambda alpha: round(alpha * OPACITY))
    return Image.composite(heat.convert("RGB"), film.convert("RGB"), cover)


def legend(result: FindingResult, scale: Scale) -> list[str]:
    """Return CSS colours from 0 to 1, as translucent as the map's own."""
    return [f"#{colour.tobytes().hex()}" for colour in colour_table(result, scale)[::51]]


@lru_cache(maxsize=8)
def _table(reach: float, scale: Scale) -> NDArray[np.uint8]:
    values = np.linspace(0, 1, 256)
    stops = np.linspace(0, 1, len(scale))
    colours = [np.interp(values * reach, stops, channel) for channel in zip(*scale, strict=True)]
    rise = np.clip((values - _CLEAR_BELOW) / (_FULL_FROM - _CLEAR_BELOW), 0, 1)
    alpha = 255 * rise**2 * (3 - 2 * rise) * (0.3 + 0.7 * reach)
    return np.asarray(np.rint(np.column_stack([*colours, alpha])), np.uint8)
