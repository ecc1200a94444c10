import pandas as pd
import pytest

from uqcxr.datasets.folders import Dataset
from uqcxr.errors import TrainingError
from uqcxr.training.splits import Splitting, assign_splits, sample_patients


def dataset(splits):
    films = pd.DataFrame({"patient": [str(row // 2) for row in range(len(splits))]})
    return Dataset(films.assign(split=splits), pd.DataFrame())


def patients(data):
    return data.films.groupby("split")["patient"].nunique().to_dict()


def test_the_papers_shares_are_of_patients():
    settings = Splitting(test_share=0.02, val_share=0.052, keep_given=False)
    divided = assign_splits(dataset(["test"] * 2000), settings)
    assert patients(divided) == {"test": 20, "val": 51, "train": 929}


def test_val_is_carved_from_train_where_only_test_is_given():
    divided = assign_splits(dataset(["train"] * 200 + ["test"] * 20), Splitting())
    assert patients(divided) == {"test": 10, "val": 10, "train": 90}
    assert set(divided.films["split"][200:]) == {"test"}


def test_a_patient_in_two_splits_is_named():
    with pytest.raises(TrainingError, match=r"two splits.*: 1$"):
        assign_splits(dataset(["train", "train", "train", "val"]), Splitting())


def test_a_trial_keeps_some_of_each_split():
    data = dataset(["train"] * 196 + ["val"] * 2 + ["test"] * 2)
    assert patients(sample_patients(data, 10, seed=0)) == {"train": 10, "val": 1, "test": 1}
