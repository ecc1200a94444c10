"""What a run records of a member: the terms it began on, the data it saw and what it learned."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from torch import Tensor

from uqcxr.datasets.folders import Dataset
from uqcxr.errors import TrainingError
from uqcxr.evaluation.metrics import auroc
from uqcxr.models.spec import AGE_CENTRE, AGE_SCALE, MemberSpec
from uqcxr.paths import replacing
from uqcxr.training.prepared import PreparedFilms


def check_splits(dataset: Dataset) -> None:
    counts = dataset.films["split"].value_counts()
    if counts.get("train", 0) < 2 or "val" not in counts:
        raise TrainingError("Training needs at least two films in train and one in val.")


def check_unchanged(recipe: BaseModel, dataset: Dataset, record: Path, *, begun: bool) -> None:
    """Refuse to finish, or to pass as finished, what began on other terms than these."""
    terms = {
        "recipe": json.loads(recipe.model_dump_json(exclude_defaults=True)),
        "data": labels_digest(dataset),
    }
    if not (begun and record.exists()):
        with replacing(record) as temporary:
            temporary.write_text(json.dumps(terms))
    elif changed := [k for k, v in json.loads(record.read_text()).items() if v != terms[k]]:
        raise TrainingError(
            f"The {' and '.join(changed)} changed since {record.stem} began in "
            f"{record.parent.parent}. Give another --out."
        )


def labels_digest(dataset: Dataset) -> str:
    rows = dataset.films[["film", "split", *dataset.finding_names]].to_csv(index=False)
    return hashlib.sha256(rows.encode()).hexdigest()


def val_figures(
    name: str, outputs: Tensor, films: PreparedFilms, loss: Callable[[Tensor, Tensor], Tensor]
) -> dict[str, Any]:
    """Score a member's outputs on val, which are each film's logits followed by its age."""
    if not outputs.isfinite().all():
        raise TrainingError(f"{name} diverged. Lower its learning_rate.")
    rows = films.rows("val")
    table, labels = films.table.iloc[rows], films.labels[rows]
    weights, logits = table["weight"].to_numpy(float), outputs[:, :-1]
    ages = AGE_CENTRE + AGE_SCALE * outputs[:, -1].numpy()
    return {
        "val_loss": float(np.average(loss(logits, torch.from_numpy(labels)), weights=weights)),
        "val_auroc": _known_mean(auroc(labels, logits.numpy(), weights)),
        "val_age_error": _known_mean(np.abs(ages - table["age"].to_numpy(float))),
    }


def _known_mean(values: NDArray[np.float64]) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None


def as_learned(spec: MemberSpec, films: PreparedFilms, *, has_abnormal: bool) -> MemberSpec:
    """Claim only what the training films had examples of."""
    train = films.table.iloc[films.rows("train")]
    return spec.model_copy(
        update={
            "findings": tuple(name for name in spec.outputs if (train[name] == 1).any()),
            "has_age": spec.has_age and bool(train["age"].notna().any()),
            "has_abnormal": has_abnormal,
        }
    )


def describe(films: PreparedFilms) -> dict[str, Any]:
    """Say what the weights saw, for the model card."""
    splits = films.table.groupby("split")
    train = films.rows("train")
    sides = np.percentile(films.sides[train], [0, 50, 100]).astype(int).tolist()
    return {
        "films": splits.size().to_dict(),
        "patients": splits["patient"].nunique().to_dict(),
        "train_pixels": dict(zip(("least", "median", "most"), sides, strict=True)),
        "train_boxes": sum(len(films.boxes.get(row, ())) for row in train.tolist()),
    }
