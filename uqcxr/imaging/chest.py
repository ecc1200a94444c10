"""The lungs and the heart as masks, and what follows from their shapes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from uqcxr.imaging.preprocessing import Crop

Point = tuple[float, float]
"""Fractions of the upright film's width and height."""
Zone = Literal["upper", "middle", "lower"]

_SIDE = 256
_ZONES: tuple[Zone, ...] = ("upper", "middle", "lower")
# A margin in shares of the lungs' size: above, below (for the diaphragm) and at each side.
_MARGINS = 0.1, 0.16, 0.07
_LEAST_CROP = 0.6


def outline_of(mask: NDArray[np.bool_], crop: Crop) -> tuple[Point, ...]:
    """Return the edge of a mask's largest piece. The mask is stretched over `crop`."""
    edges, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    edge = max(edges, key=cv2.contourArea)
    corners = cv2.approxPolyDP(edge, 0.7, closed=True)[:, 0]
    if len(corners) < 3:  # A dot or a line encloses nothing, so take the edge of its pixels.
        x, y, width, height = cv2.boundingRect(edge)
        corners = np.add([[0, 0], [width, 0], [width, height], [0, height]], (x - 0.5, y - 0.5))
    places = (corners + 0.5) / mask.shape[::-1] * (crop.width, crop.height) + (crop.left, crop.top)
    return tuple((x, y) for x, y in places.round(4).tolist())


def bounds_of(mask: NDArray[np.bool_], crop: Crop) -> Crop:
    """Return the least rectangle round a mask that is stretched over `crop`."""
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    rows, columns = mask.shape
    return crop.part(Crop(x / columns, y / rows, width / columns, height / rows))


def corners_of(mask: NDArray[np.bool_]) -> tuple[float, float, float, float]:
    """Return the left, top, right and bottom of a mask that is stretched over the whole film."""
    box = bounds_of(mask, Crop())
    return box.left, box.top, box.left + box.width, box.top + box.height


def largest_piece(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    # The background counts as one.
    return np.asarray(pieces == np.bincount(pieces[mask]).argmax()) if count > 2 else mask


def enlarged(log_odds: NDArray[np.float32]) -> NDArray[np.float32]:
    """Interpolate a coarse map, so that its level lines are smooth."""
    return np.asarray(cv2.resize(log_odds, (_SIDE, _SIDE)), np.float32)


@dataclass(frozen=True, eq=False)
class Chest:
    """Masks that are stretched over `crop`. Left and right are the picture's."""

    lung_on_left: NDArray[np.bool_]
    lung_on_right: NDArray[np.bool_]
    heart: NDArray[np.bool_]
    crop: Crop

    @classmethod
    def from_log_odds(cls, maps: NDArray[np.float32], crop: Crop) -> "Chest | None":
        """Return the chest that three maps show, or None if it is implausible."""
        fine = [enlarged(each) for each in maps]
        masks = [largest_piece(each > 0) for each in fine]
        # What is surely inside, of all that may be: low for a vague edge or a second piece.
        sureness = [
            np.count_nonzero(mask & (each > 1)) / (np.count_nonzero(each > -1) or 1)
            for mask, each in zip(masks, fine, strict=True)
        ]
        chest = cls(masks[0], masks[1], masks[2], crop)
        return chest if min(sureness) > 0.6 and chest._has_usual_shape() else None

    @cached_property
    def lungs(self) -> Crop:
        return bounds_of(self.lung_on_left | self.lung_on_right, self.crop)

    @property
    def lungs_with_margin(self) -> Crop:
        """Never small, since an opaque lung is outlined too small."""
        lungs, (above, below, beside) = self.lungs, _MARGINS
        width = max(lungs.width * (1 + 2 * beside), _LEAST_CROP * self.crop.width)
        height = max(lungs.height * (1 + above + below), _LEAST_CROP * self.crop.height)
        left = lungs.left + (lungs.width - width) / 2
        return Crop(left, lungs.top - above * lungs.height, width, height)

    @property
    def heart_line(self) -> tuple[Point, Point]:
        return self._width_line(self.heart)

    @property
    def chest_line(self) -> tuple[Point, Point]:
        return self._width_line(self.lung_on_left | self.lung_on_right)

    @property
    def cardiothoracic_ratio(self) -> float:
        return bounds_of(self.heart, self.crop).width / self.lungs.width

    @property
    def midline(self) -> float:
        return self.lungs.left + self.lungs.width / 2

    def zone_at(self, y: float) -> Zone:
        """Return the third of the lungs' height that a place is in."""
        return _ZONES[int(np.clip(3 * (y - self.lungs.top) / self.lungs.height, 0, 2))]

    def _width_line(self, mask: NDArray[np.bool_]) -> tuple[Point, Point]:
        """Return a level line from edge to edge, at the height where the mask is widest."""
        spans = (mask.shape[1] - mask[:, ::-1].argmax(1) - mask.argmax(1)) * mask.any(1)
        y = round(self.crop.top + self.crop.height * (int(spans.argmax()) + 0.5) / len(mask), 4)
        bounds = bounds_of(mask, self.crop)
        return (round(bounds.left, 4), y), (round(bounds.left + bounds.width, 4), y)

    def _has_usual_shape(self) -> bool:
        masks = self.lung_on_left, self.lung_on_right, self.heart
        left, right, heart = (bounds_of(mask, self.crop) for mask in masks)
        middles = [each.left + each.width / 2 for each in (left, heart, right)]
        areas = sorted(mask.mean() for mask in masks[:2])
        return bool(
            middles == sorted(middles)
            and areas[0] > max(0.25 * areas[1], 0.015)
            and heart.top + heart.height / 2 > self.lungs.top + 0.4 * self.lungs.height
            and 0.28 < self.cardiothoracic_ratio < 0.82
        )
