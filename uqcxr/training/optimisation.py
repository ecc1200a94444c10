"""Which weights move, and how fast."""

from fnmatch import fnmatchcase
from typing import Any

import torch
from timm.optim.muon import Muon
from torch import nn
from torch.optim import Optimizer, lr_scheduler

from uqcxr.errors import TrainingError
from uqcxr.models.member import Member
from uqcxr.training.recipe import Training


def freeze(backbone: nn.Module, patterns: tuple[str, ...]) -> list[nn.Module]:
    """Stop the gradients of the layers whose names match, and return those layers."""
    layers = dict(backbone.named_modules())
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in layers):
            raise TrainingError(
                f"{type(backbone).__name__} has no layer like {pattern!r} to freeze."
            )
    matching = [name for name in layers if any(fnmatchcase(name, p) for p in patterns)]
    return [layers[name].requires_grad_(False) for name in matching]


def make_optimiser(member: Member, training: Training) -> Optimizer:
    moving = {name: each for name, each in member.named_parameters() if each.requires_grad}
    # The pyramid starts from nothing, so it learns faster than what is pretrained.
    new = [moving.pop(name) for name in list(moving) if name.startswith("pyramid.")]
    rate, decay = training.learning_rate, training.weight_decay
    pyramid = [{"params": new, "lr": training.pyramid_learning_rate, "use_fallback": True}]
    groups: list[dict[str, Any]] = pyramid if new else []
    if training.optimiser == "adamw":
        groups.append({"params": list(moving.values())})
        return torch.optim.AdamW(groups, lr=rate, weight_decay=decay, fused=True)
    # Muon orthogonalises the convolutions' updates, and leaves the rest to AdamW.
    groups += [
        {"params": [each for each in moving.values() if each.ndim == 4], "weight_decay": decay},
        {"params": [each for each in moving.values() if each.ndim != 4], "use_fallback": True},
    ]
    return Muon(groups, lr=rate, nesterov=True, momentum=0.9, fallback_lr_scale=2)


def make_schedule(optimiser: Optimizer, training: Training, steps: int) -> lr_scheduler.LRScheduler:
    if training.schedule == "one_cycle":
        return one_cycle(optimiser, steps)
    patience = training.plateau_patience
    return lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.1, patience=patience, threshold=0)


def one_cycle(optimiser: Optimizer, steps: int) -> lr_scheduler.LRScheduler:
    warm_up = max(steps // 20, 1)
    return lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
    )
