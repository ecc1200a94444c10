"""The command itself, on the shipped bundle."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests import generated
from uqcxr.bundle import Bundle
from uqcxr.calibration import budget
from uqcxr.errors import CalibrationError
from uqcxr.inference.ensemble import Ensemble, Scores, assess


def run(*arguments):
    return generated.run("calibrate", *arguments)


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
    run("--out", tmp_path / "a")
    before, after = (
        bundle.fitted.assess_outputs(bundle.outputs("val")).findings(0)
        for bundle in map(Bundle, (tmp_path / "a", tmp_path / "b"))
    )
    assert after["Effusion"].probability > before["Effusion"].probability
    assert after["Mass"].probability == before["Mass"].probability
    assert after["Mass"].negative_below > before["Mass"].negative_below


def test_a_site_chooses_what_is_urgent_and_what_is_left_out(tmp_path):
    result = run("--urgent", "mass, pleural effusion", "--leave-out", "hernia", "--out", tmp_path)
    assert "Left out on request: hernia." in result.stdout
    run("--bundle", tmp_path, "--miss-rate", 0.2)
    bundle = Bundle(tmp_path)
    assert [each.name for each in bundle.findings if each.tier == "critical"] == [
        "Effusion",
        "Mass",
    ]
    answers = bundle.fitted.assess_outputs(bundle.outputs("val"))
    urgent = answers.calls[:, np.isin(bundle.finding_names, ["Effusion", "Mass"])]
    np.testing.assert_array_equal(answers.tiers == "critical", (urgent == 1).any(1))
    assert answers.findings(0)["Hernia"] is None


def test_the_budget_is_set_on_unlabelled_films(tmp_path, monkeypatch):
    """Each film is given the scores of a val film that was not flagged."""
    films, shipped = generated.write_data(tmp_path / "films", train=60), Bundle()
    (films / "broken.png").write_bytes(b"")
    val = shipped.outputs("val")
    answers = shipped.fitted.assess_outputs(val)
    urgent = answers.flagging.signals.is_urgent
    rows = np.flatnonzero(~answers.flagged & (answers.calls[:, urgent] == 0).any(1))[:60]
    scores = [
        Scores(
            val.logits[:, i],
            np.nan * val.age_means[:, i],
            val.age_means[:, i],
            val.age_sigmas[:, i],
            np.nan,
            False,
            None,
        )
        for i in rows
    ]

    def read(_, film):
        return SimpleNamespace(scores=scores[int(Path(film.name).stem)])

    monkeypatch.setattr(Ensemble, "__init__", lambda *_: None)
    monkeypatch.setattr(Ensemble, "read", read)
    monkeypatch.setattr(budget, "objection_to", lambda raw: (None, None))
    words = ["--unlabelled", films, "--review-budget", 0.26, "--out", tmp_path / "b"]
    with pytest.raises(CalibrationError, match=r"at least 100 frontal films.* holds 60\."):
        run(*words)
    monkeypatch.setattr(budget, "LEAST_FILMS", 60)
    run(*words)
    assert assess(Bundle(tmp_path / "b").fitted, scores).flagged.sum() == 15


def test_labelled_films_make_a_sites_bundle_without_training_patients(tmp_path):
    site = generated.write_data(tmp_path / "site", val=10, test=3)
    labels, seen = pd.read_csv(site / "labels.csv"), f"{Bundle().patients['train'][0]:0>8}_000.png"
    (site / "000.png").rename(site / seen)
    labels.replace("000.png", seen).to_csv(site / "labels.csv", index=False)
    result = run("--data", site, "--out", tmp_path / "b")
    assert "1 film of 1 patient in the bundle's training set" in result.stderr
    assert "Mass is never called unlikely" in result.stdout
    assert "before" in result.stdout
    bundle = Bundle(tmp_path / "b")
    assert [len(bundle.outputs(name).films) for name in ("val", "test")] == [9, 3]
