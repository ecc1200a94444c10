"""How the members' maps become a consensus, and which findings' outlines can be trusted."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from uqcxr.imaging.heatmaps import Heatmaps, regions_of
from uqcxr.uncertainty.stored import Array, Stored


class MapSettings(Stored):
    """Fitted to radiologists' boxes on val."""

    weights: Array
    """(member, finding)."""
    levels: Array
    """(finding,): a region is where the consensus exceeds this share of its peak."""
    boxed_films: tuple[int, ...]
    hit_shares: Array
    """(finding,): of the boxed films, cross-validated, the share whose peak was in a box."""
    outlined: tuple[str, ...]

    def weighted(self, heatmaps: Heatmaps) -> Heatmaps:
        return replace(heatmaps, weights=self.weights)

    def regions(self, heatmaps: Heatmaps, finding: str) -> list[NDArray[np.bool_]]:
        """Return masks over the whole film, strongest first, from heatmaps that are `weighted`."""
        return regions_of(
            heatmaps.consensus(finding), self.levels[heatmaps.findings.index(finding)]
        )
