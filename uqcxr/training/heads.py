"""Fitting small heads to a frozen encoder's features, all in the same passes over the disk."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from rich.progress import Progress
from torch import Tensor, nn

from uqcxr.training.losses import cross_entropy, gaussian_nll, mask_hint
from uqcxr.training.optimisation import one_cycle
from uqcxr.training.prepared import PreparedFilms
from uqcxr.training.recipe import Frozen
from uqcxr.training.records import val_figures
from uqcxr.training.targets import Targets

_FILMS_FOR_THE_SCALE = 256
_Scales = dict[str, tuple[Tensor, Tensor]]


class TrainableHead(nn.Module):
    """`models.heads.Head` for a batch, on features in standard units."""

    def __init__(self, channels: int, whole: int, prior: Tensor, recipe: Frozen) -> None:
        super().__init__()
        self.hidden = nn.Linear(channels, recipe.width)
        self.maps = nn.Linear(recipe.width, len(prior))
        self.whole = nn.Linear(whole, len(prior) + 2)
        self.dropout = nn.Dropout(recipe.dropout)
        with torch.no_grad():
            self.maps.bias.copy_(prior)
            self.whole.weight.mul_(0.1)

    def forward(self, cells: Tensor, whole: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return maps, logits and age, from cells that are (film, row, column, channel)."""
        maps = self.maps(self.dropout(self.hidden(cells).relu())).permute(0, 3, 1, 2)
        local = maps.flatten(2).logsumexp(2) - math.log(maps.shape[2] * maps.shape[3])
        overall = self.whole(self.dropout(whole))
        return maps, local + overall[:, :-2], overall[:, -2:]

    def packed(self, scales: _Scales) -> bytes:
        """Return the weights with the features' centres and spreads folded in."""
        weights = self.state_dict()
        for layer, part in (("hidden", "cells"), ("whole", "whole")):
            centre, spread = scales[part]
            weights[f"{layer}.weight"] = weight = weights[f"{layer}.weight"] / spread
            weights[f"{layer}.bias"] = weights[f"{layer}.bias"] - weight @ centre
        return safetensors.torch.save(weights)


@dataclass
class FittedHead:
    seed: int
    weights: bytes = b""
    """Those of the epoch with the least loss on val."""
    history: list[dict[str, Any]] = field(default_factory=list)


def fit_heads(
    recipe: Frozen,
    features: NDArray[Any],
    films: PreparedFilms,
    targets: Targets,
    progress: Progress,
) -> list[FittedHead]:
    """Each head has its own start and its own bootstrap weights of the patients, so they differ."""
    rng = np.random.default_rng(recipe.seed)
    torch.manual_seed(recipe.seed)
    train, val = targets.usable(films.rows("train")), films.rows("val")
    scales = _scales(features[np.sort(rng.permutation(train)[:_FILMS_FOR_THE_SCALE])])
    labels, ages = torch.from_numpy(targets.labels), torch.from_numpy(films.standard_ages)
    prior = ((labels[train].nansum(0) + 0.5) / ((labels[train] >= 0).sum(0) + 1)).logit()
    sizes = len(scales["cells"][0]), len(scales["whole"][0])
    heads = [TrainableHead(*sizes, prior, recipe) for _ in range(recipe.heads)]
    fitted = [FittedHead(recipe.seed + index) for index in range(recipe.heads)]
    patients = films.table["patient"].factorize()[0]
    counts = torch.tensor(rng.exponential(size=(len(heads), patients.max() + 1))[:, patients])

    batches = -(-len(train) // recipe.batch_size)
    together = nn.ModuleList(heads)
    # The layer on the whole film is so wide that each step moves its outputs far.
    groups = [
        {"params": each, "lr": recipe.learning_rate * (0.1 if ".whole." in name else 1)}
        for name, each in together.named_parameters()
    ]
    optimiser = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
    schedule = one_cycle(optimiser, recipe.epochs * batches)
    task = progress.add_task("Training the heads", total=recipe.epochs * batches)
    for epoch in range(1, recipe.epochs + 1):
        together.train()
        for rows in np.array_split(rng.permutation(train), batches):
            inputs = _standard(features[rows], scales)
            masks = torch.from_numpy(np.stack([films.box_masks(row) for row in rows])).float()
            hinted = masks.flatten(2).amax(2) > 0
            for head, count in zip(heads, counts[:, rows].float(), strict=True):
                maps, logits, age = head(*inputs)
                losses = cross_entropy(logits, labels[rows]) * logits.shape[1]
                losses = losses + recipe.age_weight * gaussian_nll(age[:, 0], age[:, 1], ages[rows])
                hints = recipe.box_weight * mask_hint(maps[hinted], masks[hinted])
                ((count @ losses + hints.sum()) / len(rows)).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
            progress.advance(task)
        together.eval()
        for head, kept, outputs in zip(
            heads, fitted, _outputs(heads, features, val, scales), strict=True
        ):
            figures = val_figures(f"head-{kept.seed}", outputs, films, cross_entropy)
            if all(figures["val_loss"] < earlier["val_loss"] for earlier in kept.history):
                kept.weights = head.packed(scales)
            kept.history.append({"epoch": epoch, **figures})
        areas = [kept.history[-1]["val_auroc"] or math.nan for kept in fitted]
        progress.print(f"epoch {epoch}: the heads' mean val_auroc {np.mean(areas):.3f}")
    progress.remove_task(task)
    return fitted


def _parts(records: NDArray[Any]) -> dict[str, Tensor]:
    cells, whole = (torch.from_numpy(records[part].copy()).float() for part in ("cells", "whole"))
    return {"cells": cells.permute(0, 2, 3, 1), "whole": whole}


def _scales(records: NDArray[Any]) -> _Scales:
    rows = {name: part.flatten(0, -2) for name, part in _parts(records).items()}
    return {name: (each.mean(0), each.std(0, correction=0) + 1e-3) for name, each in rows.items()}


def _standard(records: NDArray[Any], scales: _Scales) -> list[Tensor]:
    parts = _parts(records).items()
    return [((part - scales[name][0]) / scales[name][1]).contiguous() for name, part in parts]


@torch.no_grad()
def _outputs(
    heads: list[TrainableHead], features: NDArray[Any], rows: NDArray[np.intp], scales: _Scales
) -> Tensor:
    """Return (head, film, output): the logits, followed by the age."""
    chunks = []
    for chunk in np.array_split(rows, -(-len(rows) // 64)):
        inputs = _standard(features[chunk], scales)
        chunks.append(torch.stack([torch.cat(head(*inputs)[1:], 1)[:, :-1] for head in heads]))
    return torch.cat(chunks, 1)
