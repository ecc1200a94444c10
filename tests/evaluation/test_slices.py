import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle

from uqcxr.evaluation.bootstrap import Resamples
from uqcxr.evaluation.metrics import auroc
from uqcxr.evaluation.slices import against_other_groups, group_areas
from uqcxr.evaluation.subgroups import clusters, groupings
from uqcxr.uncertainty.sample import Sample


def films(seed, count=1500, groups=3):
    """A patient's films are alike in label and score, and scores often tie."""
    rng = np.random.default_rng(seed)
    patients = rng.integers(count // 4, size=count)
    labels = ((rng.random(count) < 0.2)[patients] ^ (rng.random(count) < 0.03)).astype(float)
    scores = (1.5 * labels + rng.normal(size=count)[patients] + rng.normal(0, 0.5, count)).round(1)
    sample = Sample(labels, rng.uniform(0.3, 2, count), patients)
    return sample, scores, rng.integers(groups, size=count)[patients]


@pytest.mark.parametrize("seed", range(3))
def test_areas_are_scikit_learns_and_their_errors_the_patient_bootstraps(seed):
    sample, scores, groups = films(seed)
    areas = group_areas(sample, scores, groups, 4)
    resamples = Resamples(sample.patients, sample.weights)
    for group in range(3):
        rows = groups == group
        expected = oracle.roc_auc_score(
            sample.labels[rows], scores[rows], sample_weight=sample.weights[rows]
        )
        draws = auroc(np.where(rows, sample.labels, np.nan)[:, None], scores[:, None], resamples)
        assert areas.auroc[group] == pytest.approx(expected)
        assert np.sqrt(areas.covariance[group, group]) == pytest.approx(draws.std(), rel=0.12)
    assert np.isnan(areas.auroc[3])


def test_groups_that_differ_by_chance_alone_have_honest_p_values():
    tables = [against_other_groups(group_areas(*films(seed, groups=5), 5)) for seed in range(200)]
    chances = pd.concat(tables)["p"]
    assert len(chances) > 900
    assert 0.01 < (chances < 0.05).mean() <= 0.05
    assert (chances < 0.005).mean() <= 0.005


def test_a_measurement_is_cut_in_quarters_and_rare_values_are_pooled():
    numbers = np.arange(100)
    table = pd.DataFrame({"patient": numbers, "sex": "", "view": "", "age": np.nan}).assign(
        dose=numbers.astype(str),
        drain=["1", "1.0", "0", ""] * 25,
        site=["A"] * 97 + ["B"] * 3,
        name=[f"Doe {number}" for number in numbers],
    )
    found = groupings(table, ["dose", "drain", "site", "name"])
    assert {name: each.value_counts().to_dict() for name, each in found.items()} == {
        "dose": dict.fromkeys(("up to 24", "over 24 to 49", "over 49 to 74", "over 74"), 25),
        "drain": {"1": 50, "0": 25, "(blank)": 25},
        "site": {"A": 97, "(others)": 3},
    }


def test_clusters_are_numbered_from_the_largest():
    far = np.arange(300) < 100
    features = np.random.default_rng(0).normal(size=(300, 4)) + 20 * far[:, None]
    assert list(clusters(features)) == np.where(far, "2", "1").tolist()
