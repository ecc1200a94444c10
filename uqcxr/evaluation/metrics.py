"""Weighted figures of merit for (film, finding) arrays."""

import numpy as np
from numpy.typing import NDArray


def auroc(
    labels: NDArray[np.floating], scores: NDArray[np.floating], weights: NDArray[np.floating]
) -> NDArray[np.float64]:
    """Each finding's weighted AUROC, NaN where a class is missing. NaN labels are left out."""
    areas = np.full(labels.shape[1], np.nan)
    for finding, (label, score) in enumerate(zip(labels.T, scores.T, strict=True)):
        known = np.isfinite(label) & np.isfinite(score)
        _, rank = np.unique(score[known], return_inverse=True)
        positive = np.bincount(rank, weights[known] * label[known])
        negative = np.bincount(rank, weights[known] * (1 - label[known]))
        if pairs := positive.sum() * negative.sum():
            areas[finding] = positive @ (np.cumsum(negative) - negative / 2) / pairs
    return areas
