"""The members' maps, their consensus and their disagreement."""

import json
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from uqcxr.findings import NIH_NAMES
from uqcxr.imaging.chest import Point, enlarged
from uqcxr.imaging.preprocessing import Crop

GRID = 64
"""Cells a side of every map. The grid is stretched over the whole film, whatever its shape."""
MOST_REGIONS = 3
# A dense member's map falls to a half where it is this far under its peak, in log-odds.
_HALVING = 1.5


@dataclass(frozen=True, eq=False)
class Heatmaps:
    """Maps of every finding, from 0 to 1, in the film's own coordinates.

    They say where, not how likely: each member's map is scaled to its own peak.
    """

    cams: tuple[NDArray[np.float32], ...]
    """A member's maps as it made them: (finding, row, column), NaN for a finding it lacks."""
    crops: tuple[Crop, ...]
    """The part of the film that each member saw."""
    findings: tuple[str, ...]
    weights: NDArray[np.float64] | None = None
    """(member, finding): each map's weight in the consensus. None for equal weights."""

    @cached_property
    def _on_film(self) -> NDArray[np.float32]:
        placed = np.stack([_place(*pair) for pair in zip(self.cams, self.crops, strict=True)])
        placed.setflags(write=False)
        return placed

    @cached_property
    def _consensus(self) -> NDArray[np.float32]:
        pairs = ((self.of_every_member(name), self._weights_for(name)) for name in self.findings)
        return np.stack([weighted_map(*pair) for pair in pairs])

    def of_every_member(self, finding: str) -> NDArray[np.float32]:
        """Return (member, GRID, GRID), NaN for a member that never learned the finding."""
        return self._on_film[:, self.findings.index(finding)]

    def members(self, finding: str) -> NDArray[np.float32]:
        """Return (member, GRID, GRID) for the members that learned the finding."""
        maps = self.of_every_member(finding)
        return np.asarray(maps[~np.isnan(maps[:, 0, 0])])

    def consensus(self, finding: str) -> NDArray[np.float32]:
        """Return the members' weighted mean, which is empty if none learned the finding."""
        return np.array(self._consensus[self.findings.index(finding)])

    def disagreement(self, finding: str) -> NDArray[np.float32]:
        """Return the members' weighted standard deviation, doubled so that its limit is 1."""
        squares = np.square(self.of_every_member(finding) - self.consensus(finding))
        return np.asarray(2 * np.sqrt(weighted_map(squares, self._weights_for(finding))))

    def mean_disagreement(self, finding: str) -> float:
        """Return the disagreement where the consensus is, or NaN if that is empty."""
        consensus = self.consensus(finding)
        total = float(consensus.sum())
        return float((self.disagreement(finding) * consensus).sum()) / total if total else np.nan

    def peak(self, finding: str) -> Point | None:
        """Return the consensus maximum as fractions of width and height, or None if it is empty."""
        return peak_of(self.consensus(finding))

    def _weights_for(self, finding: str) -> NDArray[np.float64]:
        if self.weights is None:
            return np.ones(len(self.cams))
        return self.weights[:, self.findings.index(finding)]

    def to_bytes(self) -> bytes:
        """Serialise as safetensors. Stored cases hold this, so `from_bytes` must always read it."""
        tensors: dict[str, NDArray[np.generic]] = {
            f"cams.{index}": cam.astype(np.float16) for index, cam in enumerate(self.cams)
        }
        tensors["regions"] = np.array([astuple(crop) for crop in self.crops])
        tensors["findings"] = np.frombuffer(json.dumps(self.findings).encode(), np.uint8)
        if self.weights is not None:
            tensors["weights"] = np.ascontiguousarray(self.weights)
        return safetensors.numpy.save(tensors)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Heatmaps":
        tensors = safetensors.numpy.load(data)
        crops = tuple(Crop(*row) for row in tensors["regions"].tolist())
        cams = tuple(tensors[f"cams.{index}"].astype(np.float32) for index in range(len(crops)))
        # Cases of the first release name no findings, since they could only have NIH's.
        names = json.loads(tensors["findings"].tobytes()) if "findings" in tensors else NIH_NAMES
        return cls(cams, crops, tuple(names), tensors.get("weights"))


def scaled_to_peak(class_maps: NDArray[np.float32], *, dense: bool) -> NDArray[np.float32]:
    """Bring a member's class maps, (finding, row, column), to between 0 and 1.

    Behind a pooled linear head, a logit's gradient is the head's row at every cell, so the head
    applied at every cell is Grad-CAM's weighted sum up to a constant, with no backward pass.
    A dense member's map is in log-odds already.
    """
    if dense:
        return np.asarray(np.exp2((class_maps - class_maps.max((1, 2), keepdims=True)) / _HALVING))
    evidence = np.maximum(class_maps, 0)
    evidence -= evidence.min((1, 2), keepdims=True)
    return np.asarray(evidence / np.maximum(evidence.max((1, 2), keepdims=True), 1e-12))


def weighted_map(
    maps: NDArray[np.float32], weights: Sequence[float] | NDArray[np.float64]
) -> NDArray[np.float32]:
    """Return the weighted mean of (member, row, column), leaving out members that are NaN."""
    known = ~np.isnan(maps[:, 0, 0])
    shares = np.asarray(weights, np.float32)[known]
    return np.asarray(np.einsum("m,mrc->rc", shares / max(shares.sum(), 1e-12), maps[known]))


def peak_of(cells: NDArray[np.float32]) -> Point | None:
    row, column = divmod(int(cells.argmax()), GRID)
    return ((column + 0.5) / GRID, (row + 0.5) / GRID) if cells[row, column] > 0 else None


def regions_of(cells: NDArray[np.float32], level: float) -> list[NDArray[np.bool_]]:
    """Return masks of the pieces of a map that lie above this share of its peak, highest first."""
    fine = enlarged(cells)
    # With a NumPy float64, each comparison would first widen the whole map.
    peak, level = float(fine.max()), float(level)
    count, pieces = cv2.connectedComponents((fine > level * peak).astype(np.uint8))
    # A piece that barely clears the level is a speck, and no second lesion.
    strong = np.flatnonzero(fine > (level + 0.25 * (1 - level)) * peak)
    heights = np.zeros(count, np.float32)
    np.maximum.at(heights, pieces.take(strong).astype(np.intp), fine.take(strong))
    highest = np.argsort(-heights)[:MOST_REGIONS].tolist()
    return [pieces == piece for piece in highest if heights[piece]]


def _place(cam: NDArray[np.float32], crop: Crop) -> NDArray[np.float32]:
    """Interpolate a member's maps onto the film's grid; what it did not see stays 0."""
    down = _interpolation(cam.shape[1], crop.top, crop.height)
    across = _interpolation(cam.shape[2], crop.left, crop.width)
    return np.asarray(down @ cam @ across.T)


@lru_cache(maxsize=32)
def _interpolation(cells: int, start: float, extent: float) -> NDArray[np.float32]:
    """Return (GRID, cells): linear interpolation between the centres of a member's cells."""
    seen = ((np.arange(GRID) + 0.5) / GRID - start) / extent
    position = np.clip(seen * cells - 0.5, 0, cells - 1)
    weights = np.maximum(1 - np.abs(position[:, None] - np.arange(cells)), 0)
    return np.asarray(weights * ((seen >= 0) & (seen <= 1))[:, None], np.float32)
