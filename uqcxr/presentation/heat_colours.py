"""The colours of heatmaps, on screen and in exports."""

import numpy as np
from numpy.typing import NDArray

from uqcxr.results import FindingResult

Scale = tuple[tuple[int, int, int], ...]

# Both rise in lightness and have no red, so they keep their order for colour-blind readers.
EVIDENCE: Scale = ((48, 84, 200), (38, 140, 220), (36, 190, 180), (150, 220, 80), (255, 235, 50))
DISAGREEMENT: Scale = ((84, 56, 170), (150, 84, 220), (217, 140, 240), (255, 226, 255))

_FAINTEST, _FAINT = 0.2, 0.3


def strength(result: FindingResult) -> float:
    """Return how far up the scale a finding's map may go, since every member's map peaks at 1."""
    reach = float(np.sqrt(min(result.probability / (result.positive_above or 0.5), 1)))
    return max(min(reach, _FAINT) if result.call == "negative" else reach, _FAINTEST)


def colour_table(result: FindingResult, scale: Scale = EVIDENCE) -> NDArray[np.uint8]:
    """Return (256, 4): red, green, blue and alpha for a map's values from 0 to 1."""
    values, reach = np.linspace(0, 1, 256), strength(result)
    stops = np.linspace(0, 1, len(scale))
    colours = [np.interp(values * reach, stops, channel) for channel in zip(*scale, strict=True)]
    rise = np.clip((values - 0.1) / 0.5, 0, 1)
    alpha = 255 * rise**2 * (3 - 2 * rise) * (0.3 + 0.7 * reach)
    return np.asarray(np.rint(np.column_stack([*colours, alpha])), np.uint8)
