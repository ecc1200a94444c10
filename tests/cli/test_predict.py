import json
import os
import subprocess
import sys
import zipfile

import pytest
from typer.testing import CliRunner

from tests.review.made_up import analysis_of, picture, with_regions
from uqcxr.cli import app
from uqcxr.examples import offline_example

CHEST = offline_example().path
LEG = CHEST.with_name("RG3_UNCI.dcm")
FIELDS = {"probability", "low", "high", "call", "total", "aleatoric", "epistemic", "peak"}


@pytest.fixture
def predict(analyzer, monkeypatch):
    monkeypatch.setattr("uqcxr.inference.analyzer.Analyzer", lambda bundle: analyzer)
    return lambda *words: CliRunner().invoke(app, ["predict", *map(str, words)])


def objects(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def command(*words, **env):
    run = [sys.executable, "-m", "uqcxr", *words]
    return subprocess.run(run, capture_output=True, text=True, env=os.environ | env)


def test_the_answers_follow_the_contract(analyzer):
    films = [CHEST]
    result = command("predict", *films, "--json")
    assert result.returncode == 0, result.stderr
    answers = objects(result)
    assert [answer["file"] for answer in answers] == list(map(str, films))
    for answer in answers:
        assert (answer["status"], answer["reason"]) == ("ok", None)
        assert tuple(answer["findings"]) == analyzer.bundle.finding_names
        assert all(finding.keys() >= FIELDS for finding in answer["findings"].values())
        assert answer["age"]["low"] < answer["age"]["mean"] < answer["age"]["high"]
        assert all(isinstance(flag, str) for flag in answer["flags"])
    assert answers[0] == analyzer.analyze(films[0], name=str(films[0])).to_dict()


def test_each_input_gets_a_line_and_a_bad_one_stops_nothing(predict, tmp_path):
    with zipfile.ZipFile(tmp_path / "films.zip", "w") as archive:
        archive.writestr("a.png", b"")
        archive.write(LEG, "b.dcm")
        archive.write(CHEST, "c.dcm")
    result = predict(tmp_path / "films.zip", tmp_path / "lost.png", "--json")
    answers = objects(result)
    assert result.exit_code == 1
    assert [answer["status"] for answer in answers] == ["error", "refused", "ok", "error"]
    assert [bool(answer["reason"]) for answer in answers] == [True, True, False, True]
    assert [bool(answer["findings"]) for answer in answers] == [False, False, True, False]


def test_force_scores_what_would_be_refused(predict):
    result = predict(LEG, "--force", "--json")
    assert (result.exit_code, objects(result)[0]["status"]) == (0, "ok")


def test_in_words_the_tier_comes_first_with_each_side(predict, analyzer, monkeypatch):
    mass = with_regions(analysis_of(picture(1), finding="Mass"), "Mass", "right")
    monkeypatch.setattr(analyzer, "analyze_all", lambda *_, **__: [mass])
    _, tier, first, *_ = predict(CHEST).stdout.splitlines()
    assert tier == "  Actionable: right mass"
    assert first.endswith("(right)")


def test_in_words_a_name_cannot_steer_the_terminal(predict, tmp_path):
    (path := tmp_path / "a\x1b[2Jb.dcm").symlink_to(CHEST)
    result = predict(path)
    assert r"a\x1b[2Jb.dcm" in result.stdout
    assert "Pleural thickening" in result.stdout


def test_a_name_that_the_output_cannot_encode_is_escaped(tmp_path):
    (path := tmp_path / "Łdź.dcm").symlink_to(CHEST)
    result = command("predict", path, PYTHONIOENCODING="cp1252")
    assert result.returncode == 0, result.stderr
    assert "\\u0141d\\u017a.dcm" in result.stdout


@pytest.mark.parametrize("words", [[], [CHEST, "--bundle", "nowhere"]])
def test_a_wrong_call_exits_with_2_and_no_traceback(words):
    result = command("predict", *words)
    assert (result.returncode, result.stdout) == (2, "")
    assert "Traceback" not in result.stderr
