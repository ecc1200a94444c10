import nbformat
import pytest
from nbclient import NotebookClient
from sklearn import metrics as oracle

from tests.evidence.made_up import own_tables
from uqcxr.paths import APP_FOLDER
from uqcxr.plots.notebook import evaluate


def test_the_example_notebook_runs_and_finds_the_slice_that_it_plants(tmp_path):
    notebook = nbformat.read(APP_FOLDER / "docs/example.ipynb", as_version=4)
    assert not [cell for cell in notebook.cells if cell.get("outputs")]
    NotebookClient(notebook, timeout=None, startup_timeout=300).execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output["data"] for output in outputs if "data" in output]
    assert "<img" in shown[0]["text/html"]
    assert any("application/vnd.plotly.v1+json" in each for each in shown)
    assert shown[-1]["text/plain"].split()[7:10] == ["Effusion", "site", "C"]


def test_dataframes_give_tables_and_figures_wherever_the_films_are_named():
    predictions, labels = own_tables(600)
    result = evaluate(predictions.set_index("film").rename_axis(None), labels.sample(frac=1))
    (ours,) = result.tables["findings"].query("name == 'ET tube' and metric == 'auroc'")["value"]
    assert ours == pytest.approx(oracle.roc_auc_score(labels["ET tube"], predictions["ET tube"]))
    assert len(result.figures["ROC"].data) == 4
    indexed = evaluate(predictions, labels.set_index("film"))
    assert indexed.to_dict()["findings"]["ET tube"]["auroc"] == pytest.approx(ours)
