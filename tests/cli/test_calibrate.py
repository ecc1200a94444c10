"""The command itself, on the shipped bundle."""

import pandas as pd
import pytest
from typer.testing import CliRunner

import uqcxr
from uqcxr.bundle import Bundle
from uqcxr.cli import app
from uqcxr.errors import CalibrationError
from uqcxr.examples import offline_example


def run(*arguments):
    return CliRunner().invoke(app, ["calibrate", *map(str, arguments)], catch_exceptions=False)


def test_the_shipped_bundle_needs_an_out():
    with pytest.raises(CalibrationError, match="--out DIR"):
        run("--miss-rate", 0.05)


def test_an_external_set_needs_a_name():
    result = run("--external", "films")
    assert result.exit_code == 2
    assert "NAME=FOLDER" in result.stderr


def test_prevalences_and_rates_reach_the_answer_for_a_film(tmp_path):
    (tmp_path / "site.csv").write_text("finding,prevalence\neffusion,0.4\n")
    result = run(
        "--prevalences", tmp_path / "site.csv", "--miss-rate", 0.2, "--out", tmp_path / "b"
    )
    assert "20% of true findings called unlikely" in result.stdout
    assert "reweighted to your prevalences" in result.stdout
    before, after = (
        uqcxr.load(folder).analyze(offline_example().path).findings
        for folder in (None, tmp_path / "b")
    )
    assert after["Effusion"].probability > before["Effusion"].probability
    assert after["Mass"].probability == pytest.approx(before["Mass"].probability, abs=0.01)
    assert after["Mass"].negative_below > before["Mass"].negative_below


def test_real_films_make_a_sites_bundle(real_data, tmp_path):
    labels = pd.read_csv(real_data / "nih" / "labels.csv").drop_duplicates("Patient ID")
    labels = labels.groupby("split").head(12).query("split != 'test'").drop(columns="split")
    (tmp_path / "site").mkdir()
    labels.to_csv(tmp_path / "site" / "labels.csv", index=False)
    for name in labels["Image Index"]:
        (tmp_path / "site" / name).write_bytes((real_data / "nih" / "images" / name).read_bytes())
    result = run("--data", tmp_path / "site", "--out", tmp_path / "b")
    assert "12 films of 12 patients who were in the bundle's training set" in result.stderr
    assert result.stdout.count("is never called suspected") == 14
    assert "before" in result.stdout
    bundle = Bundle(tmp_path / "b")
    assert sum(len(bundle.outputs(name).films) for name in ("val", "test")) == 12
