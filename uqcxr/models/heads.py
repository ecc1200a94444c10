"""A small head on a frozen encoder's features, as it is served. `training.heads` fits it."""

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from uqcxr.models.spec import MemberOutputs


class Head:
    """A map from each patch token, pooled by log-mean-exp, plus a line on the whole film."""

    def __init__(self, packed: bytes) -> None:
        self._weights = safetensors.numpy.load(packed)

    def __call__(self, cells: NDArray[np.float32], whole: NDArray[np.float32]) -> MemberOutputs:
        """`cells` are (channel, row, column), and `whole` describes the film in one vector."""
        hidden = np.maximum(self._linear("hidden", cells.reshape(len(cells), -1).T), 0)
        maps, overall = self._linear("maps", hidden).T, self._linear("whole", whole[None])[0]
        local = np.logaddexp.reduce(maps, 1) - np.float32(np.log(maps.shape[1]))
        class_maps = maps.reshape(-1, *cells.shape[1:])
        return MemberOutputs(cells, class_maps, local + overall[:-2], overall[-2:])

    def _linear(self, layer: str, rows: NDArray[np.float32]) -> NDArray[np.float32]:
        weight, bias = self._weights[f"{layer}.weight"], self._weights[f"{layer}.bias"]
        return np.asarray(rows @ weight.T + bias)
