"""Which films make up each batch. A batch depends on the seed and the step alone."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from uqcxr.imaging.preprocessing import resize
from uqcxr.models.spec import AGE_CENTRE, AGE_SCALE
from uqcxr.training.augmentation import augment, retexture
from uqcxr.training.prepared import PreparedFilms
from uqcxr.training.recipe import Sampling, Training


def draw_rates(
    films: PreparedFilms, rows: NDArray[np.intp], settings: Sampling
) -> NDArray[np.float64]:
    """Return how often each of the rows is drawn in an epoch; the mean is 1."""
    present = films.labels[rows] == 1
    prevalence = np.maximum(present.mean(0), 1 / len(rows))
    boost = np.minimum(prevalence**-settings.rarity_power, settings.largest_boost)
    rates = np.maximum((present * boost).max(1), 1.0)
    rates *= np.where(films.coarse[rows], settings.coarse_factor, 1)
    rates *= np.where(np.isfinite(films.boxes[rows]).any((1, 2)), settings.boxed_factor, 1)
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

    def __init__(self, films: PreparedFilms, training: Training, seed: int, share: Share) -> None:
        self.films, self.training, self.seed, self.share = films, training, seed, share
        self.rows = films.rows("train")
        self.rates = draw_rates(films, self.rows, training.sampling)
        self.labels = films.labels
        self.ages = (films.table["age"].to_numpy(np.float32) - AGE_CENTRE) / AGE_SCALE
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
        rows = drawn[slots]
        changes = self.training.augmentation
        squares, boxes = [], []
        for slot, row in zip(slots, rows, strict=True):
            rng = np.random.default_rng((self.seed, step, slot))
            square, moved = augment(self.films.squares[row], self.films.boxes[row], changes, rng)
            squares.append(retexture(resize(square, size, size), changes, rng)[None])
            boxes.append(moved)
        return {
            "squares": torch.from_numpy(np.stack(squares)),
            "boxes": torch.from_numpy(np.stack(boxes)),
            "labels": torch.from_numpy(self.labels[rows]),
            "ages": torch.from_numpy(self.ages[rows]),
            "coarse": torch.from_numpy(self.films.coarse[rows]),
        }


@lru_cache(maxsize=1)
def _epoch_order(batches: Batches, epoch: int) -> NDArray[np.intp]:
    """Draw systematically: each film comes up its rate's whole number of times, or once more."""
    rng = np.random.default_rng((batches.seed, epoch))
    shuffled = rng.permutation(len(batches.rows))
    reach = np.cumsum(batches.rates[shuffled])
    drawn = np.searchsorted(reach[:-1], np.arange(len(reach)) + rng.random())
    return rng.permutation(batches.rows[shuffled[drawn]])
