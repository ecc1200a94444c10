import numpy as np
import pandas as pd
from scipy.special import expit

from uqcxr.datasets.folders import Dataset
from uqcxr.findings import NIH_NAMES, finding_named
from uqcxr.training.targets import Teaching, make_targets

nan = np.nan


def test_second_opinions_amend_trains_labels_and_no_others():
    # split, mass, pneumothorax; then abnormal, confirmed and unusable; then the three targets
    rows = [
        ("train", 1, 0, 0, 0, False, nan, 0, 0),
        ("train", 0, 1, 1, 0, False, 0, 0.4, 1),
        ("train", 0, 0, nan, 1, False, 0, 1, 0.9),
        ("train", 0, 1, nan, nan, True, 0, 1, 0.9),
        ("train", 0, 0, nan, 0, False, 0, 0, nan),
        ("val", 1, 1, 0, 0, False, 1, 1, 0),
    ]
    table = pd.DataFrame(rows, index=list("abcdef"))
    names = ["Mass", "Pneumothorax"]
    films = table[[0, 1, 2]].set_axis(["split", *names], axis=1).rename_axis("film").reset_index()
    opinions = table[[3, 4, 5]].set_axis(["abnormal", "pneumothorax", "unusable"], axis=1)
    dataset = Dataset(films, pd.DataFrame(), tuple(map(finding_named, names)), opinions[::-1])

    targets = make_targets(dataset, second_opinions=True)
    np.testing.assert_allclose(np.c_[targets.labels, targets.abnormal], table[[6, 7, 8]])
    assert targets.usable(np.arange(5)).tolist() == [0, 1, 2, 4]
    assert make_targets(dataset, second_opinions=True, kept_on_normal=("Mass",)).labels[0, 0] == 1
    np.testing.assert_array_equal(make_targets(dataset).labels, films[names])


def test_trains_labels_move_to_the_true_chances_whatever_the_teachers_scales():
    rng = np.random.default_rng(0)
    truth = rng.normal(-2, 1.5, (3000, 14))
    labels = 1.0 * (rng.random(truth.shape) < expit(truth))
    labels[0, 2] = nan
    films = pd.DataFrame(labels, columns=NIH_NAMES).assign(
        split=["train"] * 100 + ["val"] * 2900, weight=1, patient=range(3000)
    )
    teaching = Teaching(np.stack([0.4 * truth + 1, 2 * truth]), 0.25, untaught=NIH_NAMES[:1])

    soft = make_targets(Dataset(films, pd.DataFrame()), teaching=teaching).labels
    expected = 0.75 * labels + 0.25 * expit(truth)
    np.testing.assert_allclose(soft[:100, 1:], expected[:100, 1:], atol=0.02)
    np.testing.assert_array_equal(soft[100:], labels[100:])
    np.testing.assert_array_equal(soft[:, 0], labels[:, 0])
