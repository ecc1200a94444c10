"""Which weights move, and how fast."""

from fnmatch import fnmatchcase

import torch
from timm.optim.muon import Muon
from torch import nn
from torch.optim import Optimizer, lr_scheduler

from uqcxr.errors import TrainingError
from uqcxr.models.member import Member
from uqcxr.training.recipe import Training


def frozen_layers(member: Member, patterns: tuple[str, ...]) -> list[nn.Module]:
    layers = dict(member.backbone.named_modules())
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in layers):
            raise TrainingError(f"{member.spec.backbone} has no layer like {pattern!r} to freeze.")
    return [layers[name] for name in layers if any(fnmatchcase(name, p) for p in patterns)]


def make_optimiser(member: Member, training: Training) -> Optimizer:
    moving = [weights for weights in member.parameters() if weights.requires_grad]
    rate, decay = training.learning_rate, training.weight_decay
    if training.optimiser == "adamw":
        return torch.optim.AdamW(moving, lr=rate, weight_decay=decay, fused=True)
    # Muon orthogonalises the convolutions' updates, and leaves the rest to AdamW.
    groups = [
        {"params": [weights for weights in moving if weights.ndim == 4], "weight_decay": decay},
        {"params": [weights for weights in moving if weights.ndim != 4], "use_fallback": True},
    ]
    return Muon(groups, lr=rate, nesterov=True, momentum=0.9, fallback_lr_scale=2)


def make_schedule(optimiser: Optimizer, training: Training, steps: int) -> lr_scheduler.LRScheduler:
    if training.schedule == "plateau":
        return lr_scheduler.ReduceLROnPlateau(optimiser, factor=0.1, patience=0, threshold=0)
    warm_up = max(steps // 20, 1)
    return lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))
    )
