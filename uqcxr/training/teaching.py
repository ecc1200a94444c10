"""Soft labels: what earlier members make of the training films, mixed into their noisy labels."""

import numpy as np
from numpy.typing import NDArray

from uqcxr.training.prepared import PreparedFilms
from uqcxr.uncertainty.decomposition import sigmoid
from uqcxr.uncertainty.sample import Sample
from uqcxr.uncertainty.scaling import choose_shrinkage, fit_scaling


def soft_labels(
    films: PreparedFilms, teachers: NDArray[np.float32], share: float
) -> NDArray[np.float32]:
    """Move train's labels this share of the way to the teachers' mean, calibrated on val.

    Their logits are (member, film, finding). Other splits, and unknown labels, stay as they are.
    """
    labels, train, val = films.labels.astype(np.float64), films.rows("train"), films.rows("val")
    table, logits = films.table.iloc[val], teachers.astype(np.float64)
    sample = Sample(labels[val], table["weight"].to_numpy(float), table["patient"].factorize()[0])
    scaling = fit_scaling(logits[:, val], sample, choose_shrinkage(logits[:, val], sample))
    taught = sigmoid(scaling.apply(logits[:, train])).mean(0)
    labels[train] += share * np.nan_to_num(taught - labels[train])
    return labels.astype(np.float32)
