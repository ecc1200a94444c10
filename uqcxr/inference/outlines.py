"""Outlines of findings and of the chest, in the patient's terms."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from uqcxr.bundle.maps import MapSettings
from uqcxr.imaging.chest import Chest, outline_of
from uqcxr.imaging.heatmaps import Heatmaps
from uqcxr.imaging.preprocessing import Crop
from uqcxr.results import Anatomy, FindingResult, Region

# A region with less than this share on one side of the chest lies on neither.
_ONE_SIDED = 0.8


def located(
    result: FindingResult,
    finding: str,
    heatmaps: Heatmaps,
    settings: MapSettings | None,
    chest: Chest | None,
) -> FindingResult:
    """Add the map's peak and regions. Without a chest, those have no side and no zone."""
    regions = None
    if settings and finding in settings.outlined:
        masks = [] if result.call == "negative" else settings.regions(heatmaps, finding)
        regions = tuple(region_of(mask, chest) for mask in masks)
    return result.model_copy(update={"peak": heatmaps.peak(finding), "regions": regions})


def region_of(mask: NDArray[np.bool_], chest: Chest | None) -> Region:
    """The mask is square, and stretched over the whole film."""
    outline = outline_of(mask, Crop())
    if chest is None:
        return Region(outline=outline)
    places = (np.arange(len(mask)) + 0.5) / len(mask)
    # Three times as fast as summing the booleans, and a film can have dozens of regions.
    by_column, by_row = (mask.view(np.uint8).sum(axis, np.uint16) for axis in (0, 1))
    on_left = by_column[places < chest.midline].sum() / by_column.sum()
    # A film is shown as if facing the patient.
    side: Literal["right", "left"] = "right" if on_left > 0.5 else "left"
    return Region(
        outline=outline,
        side=side if max(on_left, 1 - on_left) > _ONE_SIDED else None,
        zone=chest.zone_at(float(places @ by_row / by_row.sum())),
    )


def anatomy_of(chest: Chest) -> Anatomy:
    return Anatomy(
        right_lung=outline_of(chest.lung_on_left, chest.crop),
        left_lung=outline_of(chest.lung_on_right, chest.crop),
        heart=outline_of(chest.heart, chest.crop),
        heart_line=chest.heart_line,
        chest_line=chest.chest_line,
    )
