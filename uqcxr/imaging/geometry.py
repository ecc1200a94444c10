"""How a file's pixels become the upright film, and back."""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Array = TypeVar("_Array", bound=NDArray[Any])


class Orientation(NamedTuple):
    """A change to a picture. None of them mirrors it, since a heart may lie on the right."""

    quarter_turns: int = 0
    """Anticlockwise."""
    inverted: bool = False

    def apply(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        """Turn a film's pixels, and swap black and white if it is inverted."""
        return self.turn(1 - pixels if self.inverted else pixels)

    def turn(self, array: _Array) -> _Array:
        """Turn a (height, width, ...) array, such as a map or a mask, and keep its values."""
        return np.ascontiguousarray(np.rot90(array, self.quarter_turns))  # type: ignore[return-value]

    def move(self, points: ArrayLike) -> NDArray[np.float64]:
        """Return where `turn` takes (..., 2) points: x and y as fractions of width and height."""
        x, y = np.moveaxis(np.asarray(points, np.float64), -1, 0)
        for _ in range(self.quarter_turns % 4):
            x, y = y, 1 - x
        return np.stack([x, y], axis=-1)

    def inverse(self) -> "Orientation":
        return Orientation(-self.quarter_turns % 4, self.inverted)

    def then(self, other: "Orientation") -> "Orientation":
        turns = (self.quarter_turns + other.quarter_turns) % 4
        return Orientation(turns, self.inverted != other.inverted)


UPRIGHT = Orientation()
ORIENTATIONS = tuple(Orientation(turns, swap) for swap in (False, True) for turns in range(4))
