"""A bundle of format 1, which the first release trained and calibrated on generated films.

The archive also holds one of those films, and what that release answered.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.generated import run
from uqcxr.bundle import Bundle
from uqcxr.findings import NIH_FINDINGS
from uqcxr.inference.analyzer import Analyzer
from uqcxr.inference.film_check import FilmCheck


@pytest.fixture
def bundle(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("first_release.zip"), tmp_path)
    return Bundle(tmp_path / "bundle")


@pytest.fixture
def then(bundle, tmp_path):
    return json.loads((tmp_path / "answers.json").read_text())


def test_it_opens_whole_with_its_id_and_the_numbers_of_its_stored_outputs(bundle, then):
    assert (bundle.manifest.format, bundle.findings) == (1, NIH_FINDINGS)
    assert bundle.id == then["answer"]["bundle"]
    assert all(bundle.read(name) for name in bundle.manifest.files)
    answers = bundle.fitted.assess_outputs(bundle.outputs("test"))
    for name, values in then["test"].items():
        np.testing.assert_allclose(np.nan_to_num(getattr(answers, name)), values, atol=1e-7)


def test_a_film_gets_its_answer_and_null_for_what_is_new(bundle, then, tmp_path, monkeypatch):
    # Today's check may take the disc that was drawn on it for a label that covers the lung.
    monkeypatch.setattr(FilmCheck, "finds", lambda *_: False)
    now, before = Analyzer(bundle, "torch").analyze(tmp_path / "film.png").to_dict(), then["answer"]
    assert now["age"] == pytest.approx(before["age"], abs=0.05)
    assert list(now["findings"]) == list(before["findings"])
    for name, result in before["findings"].items():
        assert (now["findings"][name] is None) == (result is None)
        for field, value in (result or {}).items():
            assert now["findings"][name][field] == pytest.approx(value, abs=1e-3), (name, field)
    new = now["abnormal"], now["anatomy"], now["ctr"], now["findings"]["Mass"]["regions"]
    assert new == (None,) * 4


def test_it_can_be_recalibrated_into_todays_format(bundle, tmp_path):
    run("calibrate", "--bundle", bundle.folder, "--out", tmp_path / "new")
    new = Bundle(tmp_path / "new")
    assert (new.manifest.format, new.fitted.calibration.method) == (2, "weighted")
    assert list(map(new.member_id, new.members)) == list(map(bundle.member_id, bundle.members))
