"""How a file's pixels become the upright film."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Orientation(NamedTuple):
    """A change to a picture. None of them mirrors it, since a heart may lie on the right."""

    quarter_turns: int = 0
    inverted: bool = False

    def apply(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        turned = np.rot90(pixels, self.quarter_turns)
        return np.ascontiguousarray(1 - turned if self.inverted else turned)


UPRIGHT = Orientation()
ORIENTATIONS = tuple(Orientation(turns, swap) for swap in (False, True) for turns in range(4))
