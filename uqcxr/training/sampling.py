"""Which films make up each batch. A batch depends on the seed and the step alone."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uqcxr.imaging.preprocessing import resize
from uqcxr.training.augmentation import augment, retexture
from uqcxr.training.lesions import Kind, choose_kind, with_lesion
from uqcxr.training.prepared import MASK_SIDE, PreparedFilms
from uqcxr.training.recipe import Sampling, Training
from uqcxr.training.targets import Targets

_LEAST_LUNG_CELLS = 150


def draw_rates(
    films: PreparedFilms, targets: Targets, rows: NDArray[np.intp], settings: Sampling
) -> NDArray[np.float64]:
    """Return how often each of the rows is drawn in an epoch; the mean is 1."""
    present = (films.labels[rows] == 1) & ~np.isnan(targets.labels[rows])
    prevalence = np.maximum(present.mean(0), 1 / len(rows))
    boost = np.minimum(prevalence**-settings.rarity_power, settings.largest_boost)
    rates = np.maximum((present * boost).max(1), 1.0)
    rates *= np.where(films.coarse[rows], settings.coarse_factor, 1)
    rates *= np.where(np.isin(rows, list(films.boxes)), settings.boxed_factor, 1)
    rates *= np.where(targets.abnormal[rows] == 0, settings.normal_factor, 1)
    patients = films.table["patient"].iloc[rows]
    rates *= patients.map(patients.value_counts()).to_numpy(float) ** -settings.patient_power
    return np.asarray(rates / rates.mean())


@dataclass(frozen=True)
class Share:
    """One process's part of every batch."""

    index: int = 0
    processes: int = 1


class Batches(torch.utils.data.Dataset[dict[str, Tensor]]):
    """The batch of each step, so that a resumed run sees what an unbroken one would."""

    def __init__(
        self, films: PreparedFilms, targets: Targets, training: Training, seed: int, share: Share
    ) -> None:
        self.films, self.targets, self.training = films, targets, training
        self.seed, self.share, self.coarse = seed, share, films.coarse
        self.rows = targets.usable(films.rows("train"))
        self.rates = draw_rates(films, targets, self.rows, training.sampling)
        self.ages = films.standard_ages
        self.steps_per_epoch = max(len(self.rows) // training.batch_size, 1)
        self.steps = max(round(training.epochs * self.steps_per_epoch), 1)

    def __len__(self) -> int:
        return self.steps

    def size_at(self, step: int) -> int:
        sizes = (*self.training.early_sizes, self.films.squares.shape[1])
        return int(sizes[step * len(sizes) // self.steps])

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        epoch, position = divmod(step, self.steps_per_epoch)
        batch_size, size = self.training.batch_size, self.size_at(step)
        drawn = _epoch_order(self, epoch)[position * batch_size :][:batch_size]
        slots = range(self.share.index, len(drawn), self.share.processes)
        examples = [
            self._example(drawn[slot], size, np.random.default_rng((self.seed, step, slot)))
            for slot in slots
        ]
        return {
            name: torch.from_numpy(np.stack([each[name] for each in examples]))
            for name in examples[0]
        }

    def _example(self, row: int, size: int, rng: np.random.Generator) -> dict[str, Any]:
        films, changes = self.films, self.training.augmentation
        square, labels = films.squares[row], self.targets.labels[row].copy()
        weights, abnormal = np.ones_like(labels), self.targets.abnormal[row]
        masks = films.box_masks(row)

        if kind := self._lesion_for(row, rng):
            square, mask = with_lesion(square, films.lungs[row], kind, rng)
            # Drawn sharp into a coarse film, a lesion would give itself away.
            if self.coarse[row]:
                change = square.astype(np.float32) - films.squares[row]
                blurred = cv2.GaussianBlur(change, (0, 0), len(square) / 320)
                square = np.rint(films.squares[row] + blurred).clip(0, 255).astype(np.uint8)
            finding = films.findings.index(kind.finding)
            labels[np.isin(films.findings, kind.lookalikes)] = np.nan
            labels[finding], weights[finding] = 1, self.training.lesions.weight
            masks[finding] = np.rint(255 * resize(mask, MASK_SIDE, MASK_SIDE).clip(0, 1))
            abnormal = np.float32(np.nan)

        square, masks = augment(square, masks, changes, rng)
        return {
            "squares": retexture(resize(square, size, size), changes, rng)[None],
            "masks": masks,
            "labels": labels,
            "weights": weights,
            "abnormal": abnormal,
            "ages": self.ages[row],
            "coarse": self.coarse[row],
        }

    def _lesion_for(self, row: int, rng: np.random.Generator) -> Kind | None:
        """Choose a synthetic lesion, unless the film has a box, no lung masks or the like of it."""
        films, kind = self.films, choose_kind(self.training.lesions, rng)
        if kind is None or kind.finding not in films.findings or row in films.boxes:
            return None
        alike = np.isin(films.findings, [kind.finding, *kind.lookalikes[:1]])
        areas = np.bincount(films.lungs[row].ravel(), minlength=3)[1:]
        lacks_it = (self.targets.labels[row, alike] < 0.3).all()
        return kind if lacks_it and areas.min() > _LEAST_LUNG_CELLS else None


@lru_cache(maxsize=1)
def _epoch_order(batches: Batches, epoch: int) -> NDArray[np.intp]:
    """Draw systematically: each film comes up its rate's whole number of times, or once more."""
    rng = np.random.default_rng((batches.seed, epoch))
    shuffled = rng.permutation(len(batches.rows))
    reach = np.cumsum(batches.rates[shuffled])
    drawn = np.searchsorted(reach[:-1], np.arange(len(reach)) + rng.random())
    return rng.permutation(batches.rows[shuffled[drawn]])
