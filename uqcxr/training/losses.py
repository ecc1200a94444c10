"""Training losses. Labels run from 0 to 1, and NaN is left out."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional


def focal(logits: Tensor, labels: Tensor, *, gamma: float = 2.0) -> Tensor:
    """Return each film's focal loss (Lin et al., 2017) with alpha 1, averaged over findings."""
    cross_entropy = functional.binary_cross_entropy_with_logits(
        logits, labels.nan_to_num(), reduction="none"
    )
    wrongness = -torch.expm1(-cross_entropy)
    return (wrongness**gamma * cross_entropy * ~labels.isnan()).mean(-1)


def zlpr(logits: Tensor, labels: Tensor) -> Tensor:
    """Return each film's ZLPR loss (Su et al., 2022)."""

    def softplus_sum(scores: Tensor, shares: Tensor) -> Tensor:
        return functional.pad(scores + shares.nan_to_num().log(), (0, 1)).logsumexp(-1)

    return softplus_sum(-logits, labels) + softplus_sum(logits, 1 - labels)


FINDING_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "focal": focal,
    "zlpr": zlpr,
    "cross_entropy": partial(focal, gamma=0.0),
}


def gaussian_nll(mean: Tensor, log_variance: Tensor, target: Tensor) -> Tensor:
    """Return each film's negative log-likelihood, less its constant; 0 where the target is NaN."""
    squared_error = (mean - target.nan_to_num()) ** 2
    return 0.5 * (log_variance + squared_error * torch.exp(-log_variance)) * ~target.isnan()


def box_hint(class_maps: Tensor, boxes: Tensor) -> Tensor:
    """Return each box's cross-entropy between the softmax of its class map and the box's area.

    Maps are (box, row, column); boxes are (box, 4) as left, top, right and bottom from 0 to 1.
    """

    def overlap(cells: int, start: Tensor, end: Tensor) -> Tensor:
        edges = torch.linspace(0, 1, cells + 1, device=boxes.device)
        covered = torch.minimum(edges[1:], end[:, None]) - torch.maximum(edges[:-1], start[:, None])
        return covered.clamp(min=0)

    rows = overlap(class_maps.shape[1], boxes[:, 1], boxes[:, 3])
    columns = overlap(class_maps.shape[2], boxes[:, 0], boxes[:, 2])
    area = (rows[:, :, None] * columns[:, None, :]).flatten(1)
    target = area / area.sum(1, keepdim=True).clamp(min=1e-12)
    return functional.cross_entropy(class_maps.flatten(1), target, reduction="none")
