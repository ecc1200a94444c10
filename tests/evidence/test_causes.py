from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as oracle

from tests.evidence.made_up import own_tables, source_of
from uqcxr.evidence import causes, mistakes
from uqcxr.evidence.source import CLUSTER, Scored, Source


@pytest.mark.parametrize("seed", range(3))
def test_a_planted_slice_comes_first_and_shuffled_columns_yield_none(seed):
    predictions, labels = own_tables(seed=seed)
    first = causes.slices(source_of(predictions, labels)).iloc[0]
    assert first[["finding", "column", "value"]].tolist() == ["ET tube", "site", "C"]
    assert first["auroc_low"] < first["auroc"] < first["auroc_high"] < first["others"]

    rng = np.random.default_rng(seed)
    columns = ("view", "site", "drain", "dose")
    shuffled = {f"{each} {n}": rng.permutation(labels[each]) for each in columns for n in range(5)}
    source = source_of(predictions, labels.drop(columns=list(columns)).assign(**shuffled))
    assert len(causes.tested_slices(source)) == 180
    assert causes.slices(source).empty


def test_a_column_that_predicts_a_finding_is_the_first_shortcut():
    predictions, labels = own_tables()
    table = causes.shortcuts(source_of(predictions, labels))
    first, ap = table.iloc[0], labels["view"] == "AP"
    truth, scores = labels["Edema"], predictions["Edema"]
    assert first[["finding", "column", "value"]].tolist() == ["Edema", "view", "AP"]
    assert first[["alone", "overall", "auroc"]].tolist() == pytest.approx(
        [
            oracle.roc_auc_score(*pair)
            for pair in ((truth, ap), (truth, scores), (truth[ap], scores[ap]))
        ]
    )
    assert (table["alone"][2:] < 0.56).all()


def test_a_bad_cluster_of_features_is_a_slice(source):
    outputs, apart = source.scored.outputs, np.arange(len(source.films)) < 400
    logits = outputs.logits.copy()
    logits[:, apart, 0] = logits[:, apart, 0][:, ::-1] - 2 * outputs.labels[apart, 0]
    features = outputs.features + 50 * apart[:, None]
    scored = Scored(replace(outputs, logits=logits, features=features), source.scored.fitted)
    planted = Source.from_scored(scored, title="Planted")
    first = causes.slices(planted).iloc[0]
    assert first[["finding", "column"]].tolist() == ["Atelectasis", CLUSTER]
    assert apart[planted.groupings[CLUSTER] == first["value"]].all()


def test_an_extra_column_is_a_subgroup():
    predictions, labels = own_tables()
    table = mistakes.by_subgroup(source_of(predictions, labels), "Mass", "drain")
    rows = labels["drain"] == 1
    (ours,) = table.query("name == '1' and metric == 'auroc'")["value"]
    assert ours == pytest.approx(
        oracle.roc_auc_score(labels["Mass"][rows], predictions["Mass"][rows])
    )
