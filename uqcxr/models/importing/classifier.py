"""Any torch classifier as a graph that takes and gives what a member does."""

import math
import warnings
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from uqcxr.errors import BundleError
from uqcxr.imaging.preprocessing import Preprocessing
from uqcxr.models.graphs import openvino, outputs_on_probes, pack_graph
from uqcxr.models.importing.sources import Found
from uqcxr.models.member import Normalised
from uqcxr.models.probes import probes

# Of a cell's features. Small enough for a curved head to be straight, and large for bfloat16.
_STEP = 0.1


def probe_squares(view: Preprocessing) -> Tensor:
    return torch.from_numpy(probes(view.size)[:, None]).float()


def is_channels_first(last: Tensor) -> bool:
    return bool(last.shape[2] == last.shape[3])


def as_cells(last: Tensor) -> Tensor:
    """Return a feature map, or the tokens of the patches, as (film, channel, row, column)."""
    if last.ndim == 4:
        return last if is_channels_first(last) else last.permute(0, 3, 1, 2)
    side = math.isqrt(int(last.shape[1]))
    return last[:, -side * side :].transpose(1, 2).reshape(-1, last.shape[2], side, side)


def traced_graph(network: nn.Module, size: int) -> Any:
    """Return an OpenVINO model that holds its weights, so that it needs no library to run."""
    square = torch.zeros(1, 1, size, size)
    with warnings.catch_warnings(action="ignore"):
        traced = torch.jit.trace(network.eval(), square, check_trace=False)  # type: ignore[no-untyped-call]
        return openvino().convert_model(traced, example_input=square, input=[square.shape])


class Classifier(Normalised, ABC):
    """Gives features, class maps and logits for one grey square."""

    def __init__(self, model: nn.Module, view: Preprocessing) -> None:
        super().__init__(view)
        self.model: Any = model.eval().requires_grad_(False)
        self._view, self._has_features, self._has_maps = view, False, False

    @abstractmethod
    def read(self, pictures: Tensor) -> tuple[Any, Tensor]:
        """Return the last feature map or tokens as the model has them, and the logits."""

    @abstractmethod
    def classify(self, cells: Tensor, last: Tensor) -> Tensor:
        """Return the logits of rows of features. `last` shows the form that the head takes."""

    def own_logits(self, pictures: Tensor) -> Tensor:
        """Return what the model's own library would."""
        return self.read(pictures)[1]

    def forward(self, squares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        last, logits = self.read(self.normalised(squares))
        features = as_cells(last) if self._has_features else logits[:, :, None, None]
        if not self._has_maps:
            return features, logits[:, None, None, :], logits
        # Grad-CAM is the head's slope along each cell's features, which needs no backward pass.
        steps, pooled = _STEP * features[0].flatten(1).t(), features.mean((2, 3))
        slopes = self.classify(pooled + steps, last) - self.classify(pooled - steps, last)
        return features, slopes.t().reshape(1, -1, *features.shape[2:]), logits

    def as_found(self, architecture: str) -> Found:
        """Convert it, and refuse it unless the graph gives the model's own logits."""
        try:
            pictures = self.normalised(probe_squares(self._view))
            wanted, last = self.own_logits(pictures), self.read(pictures[:1])[0]
            self._has_features = isinstance(last, Tensor) and last.ndim in (3, 4)
            self._has_maps = self._has_features and self._pools_its_cells(last, wanted[:1])
            graph = traced_graph(self, self._view.size)
            logits = outputs_on_probes(graph, self._view.size)[2]
        except Exception as error:
            raise BundleError(
                f"{architecture} cannot be converted at {self._view.size} pixels: {error!s:.400}"
            ) from error
        if np.abs(logits - wanted.numpy()).max() > 1e-3 * max(wanted.abs().max().item(), 1):
            raise BundleError(f"Converted, {architecture} no longer gives its own outputs.")
        fields = {"kind": "graph", "backbone": architecture, "preprocessing": self._view}
        abilities = {"has_features": self._has_features, "has_maps": self._has_maps}
        return Found(fields | abilities, pack_graph(graph), logits)

    def _pools_its_cells(self, last: Tensor, logits: Tensor) -> bool:
        """A head that reads a class token, or attends, has no map that explains its logits."""
        cells = as_cells(last)
        try:
            of_mean = self.classify(cells.mean((2, 3)), last)
        except (RuntimeError, AttributeError, ValueError, IndexError, AssertionError):
            return False
        same = of_mean.shape == logits.shape and torch.allclose(of_mean, logits, 1e-4, 1e-5)
        return same and cells.shape[2] > 1
