"""Fixed pictures on which two forms of one model must agree."""

import numpy as np
from numpy.typing import NDArray

from uqcxr.imaging.preprocessing import resize


def probes(size: int) -> NDArray[np.uint8]:
    """Return (4, size, size): clouds from coarse to fine, in shades that differ."""
    rng = np.random.default_rng(0)
    clouds = [rng.integers(16 * cells, 256, (cells, cells), np.uint8) for cells in (2, 3, 5, 9)]
    return np.stack([resize(each, size, size) for each in clouds])
