import json
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn import metrics as oracle

from tests.evidence.made_up import (
    OWN_FINDINGS,
    outputs,
    own_tables,
    tables,
    write_bundle,
    write_reads,
    write_tables,
)
from uqcxr.bundle import PATIENTS
from uqcxr.cli import main
from uqcxr.evidence import runs
from uqcxr.evidence.loading import from_bundle
from uqcxr.findings import NIH_NAMES
from uqcxr.inference import scoring


@pytest.fixture
def uqcxr(monkeypatch, capsys):
    def run(*args, status=0):
        monkeypatch.setattr(sys, "argv", ["uqcxr", *map(str, args)])
        with pytest.raises(SystemExit) as ended:
            main()
        printed = capsys.readouterr()
        assert ended.value.code == status, printed.err
        return printed

    return run


@pytest.fixture
def bundle(tmp_path):
    return write_bundle(tmp_path / "bundle")


@pytest.fixture
def evaluated(uqcxr):
    def run(predictions, labels):
        options = "--predictions", predictions, "--labels", labels, "--samples=20", "--json"
        return json.loads(uqcxr("evaluate", *options).out)

    return run


def test_chexnets_metrics_equal_scikit_learns(evaluated, real_data):
    paths = real_data / "chexnet/predictions.csv.gz", real_data / "chexnet/labels.csv.gz"
    ours = evaluated(*paths)
    predictions, labels = (pd.read_csv(path, index_col=0) for path in paths)
    truth = labels["Finding Labels"].str.get_dummies().loc[predictions.index]
    measures = {
        "auroc": oracle.roc_auc_score,
        "auprc": oracle.average_precision_score,
        "brier": oracle.brier_score_loss,
        "nll": oracle.log_loss,
    }
    for metric, measure in measures.items():
        theirs = [measure(truth[each], predictions[f"prob_{each}"]) for each in NIH_NAMES]
        assert [ours["findings"][each][metric] for each in NIH_NAMES] == pytest.approx(theirs)
        assert ours["macro"][metric] == pytest.approx(np.mean(theirs))


def test_order_spelling_and_extension_change_nothing(evaluated, bundle, tmp_path):
    source = from_bundle(bundle)
    clean = evaluated(*write_tables(source, tmp_path))
    predictions, _ = tables(source)
    messy = predictions.assign(film=predictions["film"].str.replace(".png", ".JPG"))
    messy = messy.iloc[::-1, ::-1].rename(columns=lambda name: name.upper().replace("_", " "))
    messy.to_csv(tmp_path / "predictions.csv", index=False, sep=";")
    assert evaluated(tmp_path / "predictions.csv", tmp_path / "labels.csv") == clean


def test_members_give_the_uncertainty_and_no_positives_is_not_estimable(
    evaluated, bundle, tmp_path
):
    source = from_bundle(bundle)
    source = replace(source, films=source.films.assign(Hernia=0))
    ours = evaluated(*write_tables(source, tmp_path, members=True))
    macro, findings = ours["macro"], ours["findings"]
    assert macro["epistemic"] > 0
    assert macro["total"] == pytest.approx(macro["aleatoric"] + macro["epistemic"])
    assert findings["Hernia"]["auroc"] is None
    assert macro["auroc"] == pytest.approx(np.mean([findings[f]["auroc"] for f in NIH_NAMES[:-1]]))


def test_a_bundles_metrics_after_aggregating(uqcxr, bundle, tmp_path):
    write_reads(from_bundle(bundle), tmp_path)
    options = "--bundle", bundle.folder
    assert "uqcxr aggregate" in uqcxr("evaluate", *options, "--samples=20").out
    assert "out_of_scope" in uqcxr("aggregate", *options, "--data", tmp_path).err
    printed = uqcxr("evaluate", *options, "--samples=20").out
    for words in (
        *("Calibration slope", "Observed over expected", "ECE, equal mass", "MC dropout"),
        *("Present, called unlikely", "Pneumothoraces caught", "Peak inside the box", "Refused"),
        *("Mean absolute error", "40 to 49", "Open-i", "CheXNet's AUROC", "Radiologist B"),
        "The open questions",
    ):
        assert words in printed
    assert "Open-i" in printed.partition("== Other hospitals")[2].partition("==")[0]
    assert "Against CheXNet" in uqcxr("card", *options).out


def test_a_folder_with_training_patients_is_called_flattering(uqcxr, bundle, tmp_path, monkeypatch):
    scored, folder = outputs(40, 5), tmp_path / "site"
    scored.films.loc[:2, "patient"] = "trained-on"
    folder.mkdir()
    scored.films.drop(columns="split").to_csv(folder / "labels.csv", index=False)
    for film in scored.films["film"]:
        (folder / film).touch()
    monkeypatch.setattr(scoring, "score_dataset", lambda *_: scored)
    options = "--bundle", bundle.folder, "--data", folder, "--samples=20", "--save=site"
    assert "3 of the 40 films are of patients in the bundle's training" in (
        uqcxr("evaluate", *options).err
    )
    saved = runs.open_run("site")
    assert saved.film_folder == folder
    assert "flatter" in saved.cautions[0]


def test_a_test_film_that_is_also_in_train_is_named(uqcxr, bundle, tmp_path, monkeypatch):
    scored, folder, rng = outputs(40, 5), tmp_path / "site", np.random.default_rng(0)
    films = scored.films.assign(split="test")
    films = pd.concat([films, films[:1].assign(film="copy.png", patient="other", split="train")])
    folder.mkdir()
    films.to_csv(folder / "labels.csv", index=False)
    for film in scored.films["film"]:
        picture = Image.fromarray(rng.integers(256, size=(32, 32), dtype=np.uint8))
        picture.resize((256, 256)).save(folder / film, "PNG")
    picture.resize((200, 200)).save(folder / "copy.png")
    monkeypatch.setattr(scoring, "score_dataset", lambda *_: scored)
    options = "evaluate", "--bundle", bundle.folder, "--data", folder, "--samples=20"
    printed = uqcxr(*options, "--save=site")
    assert "near-duplicate in another split: 1 of 40" in printed.err
    assert f"{film} test copy.png train" in " ".join(printed.out.split())
    saved = runs.open_run("site")
    assert saved.unscored["film"].tolist() == saved.duplicates["copy"].tolist() == ["copy.png"]
    assert json.loads(uqcxr(*options, "--no-duplicates", "--json").out)["duplicates"] is None


def test_a_table_brings_its_own_findings_and_columns(evaluated, tmp_path):
    predictions, labels = own_tables()
    paths = tmp_path / "predictions.csv", tmp_path / "labels.csv"
    predictions.to_csv(paths[0], index=False)
    labels.to_csv(paths[1], index=False)
    ours = evaluated(*paths)
    assert tuple(ours["findings"]) == OWN_FINDINGS
    assert ours["findings"]["ET tube"]["auroc"] == pytest.approx(
        oracle.roc_auc_score(labels["ET tube"], predictions["ET tube"])
    )
    assert [ours["slices"][0][key] for key in ("finding", "column", "value")] == [
        "ET tube",
        "site",
        "C",
    ]
    assert any("training patients are unknown" in note for note in ours["notes"])
    assert "Jane Doe" not in json.dumps(ours)


def test_a_bundle_that_lists_no_training_patients_says_so(uqcxr, bundle):
    options = "evaluate", "--bundle", bundle.folder, "--split=openi", "--samples=20"
    assert "unknown" not in uqcxr(*options).err
    bundle.changed({PATIENTS: None})
    assert "training patients are unknown" in uqcxr(*options).err


def test_a_tables_escape_codes_do_not_reach_the_terminal(uqcxr, tmp_path):
    predictions, labels = own_tables()
    code, paths = "\x1b]0;title\x07", (tmp_path / "predictions.csv", tmp_path / "labels.csv")
    pd.concat(predictions.assign(member=code + each) for each in "ab").to_csv(paths[0], index=False)
    labels.assign(site=labels["site"] + code).to_csv(paths[1], index=False)
    printed = uqcxr("evaluate", "--predictions", paths[0], "--labels", paths[1], "--samples=20")
    assert "ET tube, site: C" in printed.out
    assert not {"\x1b", "\x07"} & set(printed.out + printed.err)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--predictions=a.csv"], "go together"),
        (["--predictions=a.csv", "--labels=b.csv"], "a.csv"),
        (["--report=labels.csv"], "ending .html"),
        (["--split=train"], "It has: openi, test, val"),
        (["--save=../x"], "cannot name a run"),
    ],
)
def test_a_wrong_call_names_its_cause(uqcxr, bundle, options, cause):
    assert cause in uqcxr("evaluate", "--bundle", bundle.folder, *options, status=2).err
