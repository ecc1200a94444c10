import pytest
from sklearn import metrics as oracle

from tests.evidence.made_up import own_tables
from uqcxr.plots.notebook import evaluate


def test_dataframes_give_tables_and_figures_wherever_the_films_are_named():
    predictions, labels = own_tables(600)
    result = evaluate(predictions.set_index("film").rename_axis(None), labels.sample(frac=1))
    (ours,) = result.tables["findings"].query("name == 'ET tube' and metric == 'auroc'")["value"]
    assert ours == pytest.approx(oracle.roc_auc_score(labels["ET tube"], predictions["ET tube"]))
    assert len(result.figures["ROC"].data) == 4
    indexed = evaluate(predictions, labels.set_index("film"))
    assert indexed.to_dict()["findings"]["ET tube"]["auroc"] == pytest.approx(ours)
