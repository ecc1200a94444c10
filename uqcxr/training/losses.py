"""Training losses. Labels run from 0 to 1, and NaN is left out."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional


def focal(
    logits: Tensor, labels: Tensor, weights: Tensor | float = 1, *, gamma: float = 2
) -> Tensor:
    """Return each film's focal loss (Lin et al., 2017) with alpha 1, averaged over findings."""
    cross_entropy = functional.binary_cross_entropy_with_logits(
        logits, labels.nan_to_num(), reduction="none"
    )
    wrongness = -torch.expm1(-cross_entropy)
    return (wrongness**gamma * cross_entropy * weights * ~labels.isnan()).mean(-1)


def zlpr(logits: Tensor, labels: Tensor, weights: Tensor | float = 1) -> Tensor:
    """Return each film's ZLPR loss (Su et al., 2022)."""

    def softplus_sum(scores: Tensor, shares: Tensor) -> Tensor:
        return functional.pad(scores + (weights * shares.nan_to_num()).log(), (0, 1)).logsumexp(-1)

    return softplus_sum(-logits, labels) + softplus_sum(logits, 1 - labels)


cross_entropy = partial(focal, gamma=0)

FINDING_LOSSES: dict[str, Callable[..., Tensor]] = {
    "focal": focal,
    "zlpr": zlpr,
    "cross_entropy": cross_entropy,
}


def gaussian_nll(mean: Tensor, log_variance: Tensor, target: Tensor) -> Tensor:
    """Return each film's negative log-likelihood, less its constant; 0 where the target is NaN."""
    squared_error = (mean - target.nan_to_num()) ** 2
    return 0.5 * (log_variance + squared_error * torch.exp(-log_variance)) * ~target.isnan()


def mask_hint(class_maps: Tensor, masks: Tensor) -> Tensor:
    """Return the cross-entropy between the softmax of each class map and its mask's area.

    Both are (hint, row, column), over the same square at any resolution.
    """
    area = functional.adaptive_avg_pool2d(masks[:, None], tuple(class_maps.shape[1:])).flatten(1)  # type: ignore[arg-type]
    target = area / area.sum(1, keepdim=True).clamp(min=1e-12)
    return functional.cross_entropy(class_maps.flatten(1), target, reduction="none")
