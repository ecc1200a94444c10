import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.evidence.made_up import OWN_FINDINGS, own_tables, source_of, write_tables
from uqcxr.errors import RunError
from uqcxr.evaluation.bootstrap import Resamples
from uqcxr.evidence import causes, decisions, runs, scores
from uqcxr.evidence.loading import from_predictions


@pytest.mark.parametrize("scored", [True, False])
def test_a_saved_run_gives_the_same_metrics(source, tmp_path, scored):
    saved = source if scored else from_predictions(*write_tables(source, tmp_path, members=True))
    runs.save_run(saved, "May 2.0")
    opened = runs.open_run("May 2.0")
    assert runs.saved_runs() == ["May 2.0"]
    assert opened.member_names == saved.member_names
    assert np.array_equal(opened.calls, saved.calls)
    pd.testing.assert_frame_equal(*(scores.by_finding(s, "f1", "total") for s in (opened, saved)))


def test_a_run_keeps_its_own_findings_and_extra_columns():
    saved = source_of(*own_tables(300))
    runs.save_run(saved, "own")
    assert runs.open_run("own").findings == OWN_FINDINGS
    pd.testing.assert_frame_equal(runs.open_run("own").films, saved.films, check_dtype=False)


def test_a_run_brings_its_slow_tables_along(monkeypatch):
    saved = replace(source_of(*own_tables()), samples=None)
    runs.save_run(saved, "own")
    opened = runs.open_run("own")
    with monkeypatch.context() as patch:
        patch.delattr(Resamples, "counts")
        patch.delattr(causes, "group_areas")
        for table in (causes.slices, causes.shortcuts, decisions.call_rates, scores.brier_gains):
            pd.testing.assert_frame_equal(table(opened), table(saved), check_dtype=False)
    monkeypatch.setattr(runs, "_TABLES_FILE", "tables-of-a-later-release.json")
    pd.testing.assert_frame_equal(
        *(scores.by_finding(s, "auprc") for s in (opened, runs.open_run("own")))
    )


def test_a_run_is_never_written_over(source):
    before = runs.save_run(source, "kept").read_bytes()
    with pytest.raises(RunError, match="exists"):
        runs.save_run(source.external[0], "kept")
    assert runs.run_path("kept").read_bytes() == before


@pytest.mark.parametrize("name", ["", "../up", ".hidden", "a/b", "x" * 65])
def test_a_name_cannot_leave_the_folder(name):
    with pytest.raises(RunError, match="cannot name a run"):
        runs.run_path(name)


def test_damaged_and_newer_runs_say_so(source):
    path = runs.save_run(source, "run")
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(RunError, match="damaged"):
        runs.open_run("run")
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("run.json", '{"format": 99}')
    with pytest.raises(RunError, match="newer uqcxr"):
        runs.open_run("run")


def test_a_run_from_the_first_release_still_opens():
    runs.run_path("old").parent.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("first_release.zip"), runs.run_path("old"))
    opened = runs.open_run("old")
    assert opened.films["sex"].tolist() == [""] * 4
    assert opened.films["Effusion"].tolist() == [1, 0, 1, 0]
    assert opened.probability[:, 2].tolist() == pytest.approx([0.8, 0.5, 0.3, 0.1])
