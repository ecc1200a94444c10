"""The members' Grad-CAM maps, their consensus and their disagreement."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from uqcxr.findings import FINDINGS
from uqcxr.imaging.preprocessing import Crop

GRID = 64
"""Cells a side of every map. The grid is stretched over the whole film, whatever its shape."""


@dataclass(frozen=True, eq=False)
class Heatmaps:
    """Maps of all 14 findings, from 0 to 1, in the film's own coordinates.

    They say where, not how likely: each member's map is scaled to its own peak.
    """

    cams: tuple[NDArray[np.float32], ...]
    """A member's maps as it made them: (finding, row, column), NaN for a finding it lacks."""
    regions: tuple[Crop, ...]
    """The part of the film that each member saw."""

    @cached_property
    def _on_film(self) -> NDArray[np.float32]:
        placed = np.stack([_place(*pair) for pair in zip(self.cams, self.regions, strict=True)])
        placed.setflags(write=False)
        return placed

    def members(self, finding: str) -> NDArray[np.float32]:
        """Return (member, GRID, GRID) for the members that learned the finding."""
        index = FINDINGS.index(finding)
        return self._on_film[[not np.isnan(cam[index, 0, 0]) for cam in self.cams], index]

    def consensus(self, finding: str) -> NDArray[np.float32]:
        """Return the mean of the members' maps, which is empty if none learned the finding."""
        maps = self.members(finding)
        return np.asarray(maps.sum(0) / max(len(maps), 1))

    def disagreement(self, finding: str) -> NDArray[np.float32]:
        """Return the members' standard deviation, doubled so that its limit is 1."""
        maps = self.members(finding)
        return np.asarray(2 * maps.std(0) if len(maps) else maps.sum(0))

    def mean_disagreement(self, finding: str) -> float:
        """Return the disagreement where the consensus is, or NaN if that is empty."""
        consensus = self.consensus(finding)
        total = float(consensus.sum())
        return float((self.disagreement(finding) * consensus).sum()) / total if total else np.nan

    def peak(self, finding: str) -> tuple[float, float] | None:
        """Return the consensus maximum as fractions of width and height, or None if it is empty."""
        consensus = self.consensus(finding)
        row, column = divmod(int(consensus.argmax()), GRID)
        return ((column + 0.5) / GRID, (row + 0.5) / GRID) if consensus[row, column] > 0 else None

    def to_bytes(self) -> bytes:
        """Serialise as safetensors. Stored cases hold this, so `from_bytes` must always read it."""
        tensors = {f"cams.{index}": cam for index, cam in enumerate(self.cams)}
        regions = np.array([astuple(region) for region in self.regions])
        return safetensors.numpy.save({**tensors, "regions": regions})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Heatmaps":
        tensors = safetensors.numpy.load(data)
        regions = tuple(Crop(*row) for row in tensors["regions"].tolist())
        return cls(tuple(tensors[f"cams.{index}"] for index in range(len(regions))), regions)

    @classmethod
    def from_class_maps(
        cls, class_maps: Sequence[NDArray[np.float32]], regions: Sequence[Crop]
    ) -> "Heatmaps":
        """Finish Grad-CAM from each member's head applied at every cell of its feature map.

        Behind a pooled linear head, a logit's gradient is the head's row at every cell, so that
        product is Grad-CAM's weighted sum up to a constant, with no backward pass.
        """
        cams = []
        for class_map in class_maps:
            evidence = np.maximum(class_map, 0)
            evidence -= evidence.min((1, 2), keepdims=True)
            cams.append(evidence / np.maximum(evidence.max((1, 2), keepdims=True), 1e-12))
        return cls(tuple(cams), tuple(regions))


def _place(cam: NDArray[np.float32], region: Crop) -> NDArray[np.float32]:
    """Interpolate a member's maps onto the film's grid; what it did not see stays 0."""
    down = _interpolation(cam.shape[1], region.top, region.height)
    across = _interpolation(cam.shape[2], region.left, region.width)
    return np.asarray(down @ cam @ across.T)


def _interpolation(cells: int, start: float, extent: float) -> NDArray[np.float32]:
    """Return (GRID, cells): linear interpolation between the centres of a member's cells."""
    seen = ((np.arange(GRID) + 0.5) / GRID - start) / extent
    position = np.clip(seen * cells - 0.5, 0, cells - 1)
    weights = np.maximum(1 - np.abs(position[:, None] - np.arange(cells)), 0)
    return np.asarray(weights * ((seen >= 0) & (seen <= 1))[:, None], np.float32)
