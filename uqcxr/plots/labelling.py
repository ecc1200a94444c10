"""Placing points' labels so that they cover neither each other nor a point."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from uqcxr.uncertainty.stored import Floats

_LETTER, _LINE, _GAP = 6.3, 15, 2
_DISTANCES = (0, 10, 22, 36, 54, 76, 100)
_ANGLES = np.radians([0, 180, 90, 270, 35, 145, 215, 325, 65, 115, 245, 295])


def label_offsets(
    points: Floats, radii: Floats, labels: Sequence[str], frame: tuple[float, float]
) -> Floats:
    """Return how far each label's centre lies from its point. All is in pixels, (point, 2).

    The most crowded points choose first, each the nearest place that is free and in the frame.
    """
    taken = [(point, np.full(2, radius)) for point, radius in zip(points, radii, strict=True)]
    crowding = (1 / (1 + np.linalg.norm(points[:, None] - points, axis=-1))).sum(1)
    offsets = np.zeros(points.shape)
    ways = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
    for index in np.argsort(-crowding):
        half = label_size(labels[index]) / 2 + _GAP
        steps = np.array([way * (half + radii[index] + d) for d, way in product(_DISTANCES, ways)])
        centres = points[index] + steps
        covered = sum(
            (half + reach - np.abs(centres - centre)).clip(min=0).prod(1) for centre, reach in taken
        )
        outside = (np.abs(centres - np.divide(frame, 2)) + half - np.divide(frame, 2)).clip(min=0)
        offsets[index] = steps[np.argmin(covered + 100 * outside.sum(1))]
        taken.append((points[index] + offsets[index], half))
    return offsets


def label_size(label: str) -> Floats:
    return np.array([_LETTER * len(label), _LINE])
