"""Calibrating a bundle, with simulated outputs standing in for the members and the gate."""

import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tests.bundle.disks import full_at_the_manifest
from tests.uncertainty.simulated import simulated_outputs
from uqcxr.bundle import GATE, PATIENTS, Bundle, weights_file
from uqcxr.calibration import run as calibration_run
from uqcxr.calibration.films import seen_in_training
from uqcxr.calibration.report import report
from uqcxr.datasets.folders import Dataset
from uqcxr.errors import UqcxrError
from uqcxr.findings import NIH_NAMES
from uqcxr.models.spec import MemberSpec

MEMBER = MemberSpec(name="only", backbone="densenet121")


def labelled(count, *, shift=0.0, **columns):
    """Return a dataset whose `path` column carries each film's simulated logits."""
    outputs = simulated_outputs(count, members=1, seed=count, shift=shift)
    films = outputs.films.assign(split="", path=list(outputs.logits[0])).assign(**columns)
    return Dataset(films, outputs.boxes)


def nih():
    patients = [index // 2 + 1 for index in range(600)]
    return labelled(
        600,
        film=[f"{patient:08}_{index % 2:03}.png" for index, patient in enumerate(patients)],
        patient=list(map(str, patients)),
        split=["train"] * 100 + ["val"] * 300 + ["test"] * 200,
    )


def site(count=300):
    """Another hospital, which numbers its patients from 1 too."""
    return labelled(count, shift=1, patient=[str(index // 2 + 1) for index in range(count)])


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    def score(ensemble, bundle, maps, dataset, progress):
        assert GATE in bundle
        outputs = simulated_outputs(len(dataset.films), members=1)
        outputs.logits[0] = dataset.films["path"].tolist()
        (member,) = bundle.members
        outputs.logits[..., ~np.isin(NIH_NAMES, member.findings)] = np.nan
        if not member.has_age:
            outputs.age_means[:] = outputs.age_sigmas[:] = np.nan
        return replace(outputs, films=dataset.films.drop(columns="path").reset_index(drop=True))

    monkeypatch.setattr(calibration_run, "score_with", score)
    monkeypatch.setattr(calibration_run, "Ensemble", lambda bundle: None)
    monkeypatch.setattr(calibration_run, "fit_maps", lambda *given, previous: None)
    monkeypatch.setattr(calibration_run, "fit_gate", lambda bundle, dataset, progress: b"gate")


@pytest.fixture
def raw(tmp_path):
    patients = nih().films.groupby("split")["patient"].unique().map(list).to_dict()
    files = {weights_file(MEMBER): b"weights", PATIENTS: json.dumps(patients).encode()}
    return Bundle.write(tmp_path / "bundle", [MEMBER], {}, files)


@pytest.fixture
def told():
    return []


@pytest.fixture
def calibrate(told):
    def run(bundle, data=None, *, external=None, out=None, **choices):
        told.clear()
        return calibration_run.calibrate_bundle(
            bundle, data=data, external=external or {}, choices=choices, out=out, tell=told.append
        )

    return run


@pytest.fixture
def calibrated(raw, calibrate):
    bundle = calibrate(raw, nih(), external={"other": site()}).bundle
    return bundle.changed({"aggregates/readers.json": b"{}"})


def test_the_first_calibration_leaves_out_training_patients_and_says_so(calibrated, told):
    assert calibrated.read(GATE) == b"gate"
    sizes = {name: len(calibrated.outputs(name).films) for name in calibrated.output_names}
    assert sizes == {"val": 300, "test": 200, "other": 300}
    assert calibrated.fitted.basis.films == 300
    assert told[0] == (
        "Left out of the data: 100 films of 50 patients in the bundle's training set."
    )
    assert told[1].startswith("Kept in other: 50 patients who share an ID")
    assert "uncalibrated" in report(calibrated, None)


def test_test_labels_do_not_reach_the_fit(calibrated, calibrate, tmp_path):
    data = nih()
    data.films.loc[data.films["split"] == "test", "Effusion"] = 1.0
    assert calibrate(calibrated, data, out=tmp_path / "new").bundle.fitted == calibrated.fitted


def test_a_site_gets_a_new_bundle_with_before_and_after(calibrated, calibrate, told, tmp_path):
    result = calibrate(calibrated, site(600), out=tmp_path / "site")
    assert Bundle(calibrated.folder).manifest == calibrated.manifest
    assert "aggregates/readers.json" not in result.bundle
    assert sys.platform == "win32" or not result.bundle.folder.stat().st_mode & 0o077
    val, test = (result.bundle.outputs(name).films for name in ("val", "test"))
    assert len(val) + len(test) == 600
    assert "30% of the patients are held out" in told[1]
    patient_of = site(600).films.set_index("film")["patient"]
    assert not set(patient_of[val["film"]]) & set(patient_of[test["film"]])
    assert not {*val["patient"], *test["patient"]} & set(patient_of)

    lines = report(result.bundle, result.previous).splitlines()
    before, after = map(float, next(x for x in lines if "over expected" in x).split()[-2:])
    assert before > 1.6 > 1.25 > after > 0.8
    assert "changed by -" in lines[-1]
    assert not seen_in_training(result.bundle, site().films).any()
    assert seen_in_training(result.bundle, nih().films).sum() == 100


def test_a_sites_extra_columns_and_other_findings_are_not_stored(calibrated, calibrate, tmp_path):
    data = site()
    data.films["note"], data.films["Fracture"] = "Jane Doe", 0.0
    stored = calibrate(calibrated, data, out=tmp_path / "site").bundle.outputs("val").films
    assert not {"note", "Fracture"} & set(stored)


def test_nihs_film_names_give_training_patients_away_under_other_ids(calibrated, calibrate):
    data = nih()
    data.films["patient"] = "MRN" + data.films["patient"]
    assert seen_in_training(calibrated, data.films).sum() == 100
    kept = calibrate(calibrated, data).bundle.outputs("val").films["patient"]
    assert not kept.str.contains("MRN").any()


def test_an_imported_member_is_told_what_it_cannot_show(calibrate, told, tmp_path):
    member = MEMBER.model_copy(update={"findings": NIH_NAMES[:-1], "has_age": False})
    imported = Bundle.write(tmp_path / "imported", [member], {}, {weights_file(member): b"weights"})
    text = report(calibrate(imported, labelled(600, Mass=np.nan)).bundle, None)
    assert "does not list the patients" in told[0]
    assert "With one member there is no spread" in text
    assert "no member has an age head" in text
    assert "no member learned them: hernia." in text
    assert "always called not excluded: mass. Their probabilities are unchecked." in text
    assert "is never called" not in text
    rows = {line.split()[0] for line in text.splitlines() if line}
    assert rows & {"Effusion", "Mass", "Hernia"} == {"Effusion"}


def test_a_full_disk_leaves_the_bundle_as_it_was(calibrated, calibrate, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full_at_the_manifest)
        with pytest.raises(UqcxrError, match=r"Cannot write to .*bundle: No space"):
            calibrate(calibrated, miss_rate=0.2)
    assert Bundle(calibrated.folder).fitted == calibrated.fitted
    assert calibrate(calibrated, miss_rate=0.2).bundle.fitted.settings.miss_rate == 0.2


def test_for_weights_not_known_to_be_from_nih_a_matching_id_is_enough(raw):
    assert seen_in_training(raw, site().films).sum() == 100


@pytest.mark.parametrize(
    ("splits", "sizes"),
    [(("train", "test"), {"val": 200, "test": 100}), (("val", "val"), {"val": 300})],
)
def test_a_sites_own_splits_are_kept(calibrated, calibrate, tmp_path, splits, sizes):
    data = site()
    data.films["split"] = [splits[0]] * 200 + [splits[1]] * 100
    bundle = calibrate(calibrated, data, out=tmp_path / "site").bundle
    kept = {name: len(bundle.outputs(name).films) for name in bundle.output_names}
    assert kept == sizes | {"other": 300}
    assert ("No patient is held out" in report(bundle, None)) == ("test" not in sizes)


def test_rates_and_prevalences_change_without_films_and_are_remembered(calibrated, calibrate):
    assert "aggregates/readers.json" in calibrate(calibrated).bundle
    bundle = calibrate(calibrated, miss_rate=0.01, prevalences={"Mass": 0.3}).bundle
    assert "aggregates/readers.json" not in bundle
    result = calibrate(bundle, review_budget=0.1, miss_rate=None)
    assert result.bundle.fitted.settings.model_dump() == {
        "miss_rate": 0.01,
        "false_alarm_rate": 0.02,
        "review_budget": 0.1,
        "prevalences": {"Mass": 0.3},
        "left_out": (),
    }
    text = report(result.bundle, result.previous)
    assert "reweighted to your prevalences" in text
    assert "Hernia is never called unlikely" in text
    assert not calibrate(result.bundle, nih()).bundle.fitted.settings.prevalences


def test_a_kill_at_any_write_leaves_a_whole_bundle_and_a_rerun_finishes(
    calibrated, calibrate, tmp_path, monkeypatch
):
    """A copy of the folder before each rename or removal is what `kill -9` would leave."""
    left = []

    def after_a_copy(step):
        def run(*arguments, **options):
            left.append(shutil.copytree(calibrated.folder, tmp_path / f"killed-{len(left)}"))
            return step(*arguments, **options)

        return run

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink"):
            patch.setattr(Path, name, after_a_copy(getattr(Path, name)))
        finished = calibrate(calibrated, nih(), miss_rate=0.2).bundle
    bundles = [Bundle(folder) for folder in left]
    assert {bundle.id for bundle in bundles} == {calibrated.id, finished.id}
    assert all(bundle.read(name) for bundle in bundles for name in bundle.manifest.files)
    for bundle in (bundles[len(bundles) // 2], bundles[-1]):
        assert calibrate(bundle, nih(), miss_rate=0.2).bundle.manifest == finished.manifest


def test_nothing_of_value_is_overwritten_unasked(calibrated, calibrate, tmp_path, monkeypatch):
    other = Bundle.write(tmp_path / "other", [MEMBER], {}, {weights_file(MEMBER): b"precious"})
    with pytest.raises(UqcxrError, match="holds a bundle of other weights"):
        calibrate(calibrated, out=other.folder)
    with pytest.raises(UqcxrError, match=r"calibrated on other films.*--out"):
        calibrate(calibrated, site())
    monkeypatch.setattr(calibration_run, "DEFAULT_BUNDLE", calibrated.folder)
    with pytest.raises(UqcxrError, match=r"shipped bundle.*--out"):
        calibrate(calibrated, miss_rate=0.2)
    assert Bundle(calibrated.folder).manifest == calibrated.manifest
    assert Bundle(other.folder).read(weights_file(MEMBER)) == b"precious"


def test_wrong_requests_are_refused_before_any_film_is_scored(raw, calibrate, monkeypatch):
    monkeypatch.delattr(calibration_run, "score_with")
    only_train, straddling = nih(), nih()
    straddling.films.loc[100, "split"] = "test"
    for request, message in [
        ({}, "holds no outputs to refit on"),
        ({"data": nih(), "miss_rate": 10}, "Cannot use 10 for the miss rate"),
        ({"data": nih(), "review_budget": float("nan")}, "for the review budget"),
        ({"data": nih(), "external": {"../test": site()}}, "cannot be named"),
        ({"data": nih(), "out": raw.folder / "manifest.json"}, "Cannot write to"),
        ({"data": replace(only_train, films=only_train.films[:100])}, "Every patient of the data"),
        ({"data": straddling}, "in two splits"),
        ({"data": labelled(99, Mass=0.0), "prevalences": {"Mass": 0.1}}, "cannot be moved"),
        ({"data": labelled(4)}, "Too few patients"),
    ]:
        with pytest.raises(UqcxrError, match=message):
            calibrate(raw, **request)
