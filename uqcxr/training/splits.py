"""Dividing films by patient."""

from dataclasses import replace

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from uqcxr.datasets.folders import Dataset
from uqcxr.errors import TrainingError


class Splitting(BaseModel):
    """How patients are divided where the data do not say."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    test_share: float = Field(default=0.1, ge=0, lt=1)
    val_share: float = Field(default=0.1, gt=0, lt=1)
    """Of the patients who are not in test."""
    keep_given: bool = True
    """False divides the patients afresh, even where the data come with splits."""
    seed: int = 42


def assign_splits(dataset: Dataset, settings: Splitting) -> Dataset:
    """Give every film a split, such that no patient is in two."""
    films = dataset.films.copy()
    if not settings.keep_given:
        films["split"] = ""
    given = films[films["split"] != ""].groupby("patient")["split"]
    if len(shared := given.nunique().loc[lambda count: count > 1]):
        raise TrainingError(
            f"{len(shared)} of the patients are in two splits, which would flatter every figure. "
            f"Put each in one: {', '.join(shared.index[:10])}"
        )
    split_of = dict.fromkeys(sorted(films["patient"]), "train") | given.first().to_dict()
    rng = np.random.default_rng(settings.seed)
    for split, share in (("test", settings.test_share), ("val", settings.val_share)):
        if share == 0 or split in split_of.values() or (split == "test" and given.ngroups):
            continue
        pool = [patient for patient, place in split_of.items() if place == "train"]
        drawn = rng.permutation(len(pool))[: max(round(share * len(pool)), 1)]
        split_of |= {pool[index]: split for index in drawn}
    films["split"] = films["patient"].map(split_of)
    return replace(dataset, films=films)


def sample_patients(dataset: Dataset, count: int, seed: int) -> Dataset:
    """Keep about `count` patients, in the splits' own proportions and at least one of each."""
    patients = dataset.films.drop_duplicates("patient").sample(frac=1, random_state=seed)
    by_split = patients.groupby("split")["patient"]
    kept = patients["patient"][
        by_split.cumcount() < by_split.transform("size") * count / len(patients)
    ]
    films = dataset.films[dataset.films["patient"].isin(kept)]
    return replace(dataset, films=films.reset_index(drop=True))
