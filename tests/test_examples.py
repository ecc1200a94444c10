import socket
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from tests.mirror import mirror, write_films
from uqcxr import examples
from uqcxr.bundle import Bundle
from uqcxr.cli import app
from uqcxr.errors import DownloadError
from uqcxr.imaging.decoding import read_film
from uqcxr.results import TIERS

FILMS = {"a.png": b"first", "b.png": b"second"}


@pytest.fixture
def asked(tmp_path, monkeypatch):
    films = {name: (data, "examples", "Mass") for name, data in FILMS.items()}
    sources = write_films(tmp_path, films | {"c.png": (b"third", "demo", "Mass")})
    monkeypatch.setattr(examples, "_SOURCES", sources)
    with mirror(tmp_path) as (variables, paths):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield paths


def kept():
    return {path.name: path.read_bytes() for path in examples.examples_folder().iterdir()}


def test_the_built_in_example_is_a_pa_chest_film():
    details = read_film(examples.offline_example().path).details
    assert details.view == "PA"


def test_twelve_nih_films_are_listed_with_their_hashes():
    assert [len(each.sha256) for each in examples.missing_examples()] == [64] * 12


def test_all_340_are_test_films_with_the_labels_that_the_evidence_has():
    outputs = Bundle().outputs("test")
    labels = {
        Path(film).stem: {
            name for name, value in zip(outputs.findings, row, strict=True) if value == 1
        }
        for film, row in zip(outputs.films["film"], outputs.labels, strict=True)
    }
    listed = {each.path.stem: set(each.labels) for each in examples.nih_examples("all")}
    assert len(listed) == 340
    assert listed == {name: labels[name] for name in listed}


def test_the_demo_s_films_span_the_tiers_and_hold_two_misses():
    """After a change to the shipped model, choose them again from its stored outputs."""
    bundle, chosen = Bundle(), {each.path.stem for each in examples.nih_examples("demo")}
    outputs = bundle.outputs("test")
    outputs = outputs.take(np.array([Path(film).stem in chosen for film in outputs.films["film"]]))
    assessment = bundle.fitted.assess_outputs(outputs)
    assert set(assessment.tiers) == set(TIERS)
    assert ((outputs.labels == 1).any(1) & ~assessment.flagged).sum() == 2


def test_the_command_fetches_lists_and_credits_the_films(asked):
    result = CliRunner().invoke(app, ["examples"])
    assert result.stdout.splitlines() == [str(each.path) for each in examples.available_examples()]
    assert (result.exit_code, kept(), examples.missing_examples()) == (0, FILMS, [])
    assert "NIH Clinical Center" in result.stderr


def test_listing_fetches_nothing(asked):
    result = CliRunner().invoke(app, ["examples", "--offline"])
    assert result.stdout == f"{examples.offline_example().path}\n"
    assert asked == []


def test_only_what_is_missing_or_damaged_is_fetched_again(asked):
    examples.fetch_examples()
    (examples.examples_folder() / "b.png").write_bytes(b"sec")
    examples.fetch_examples()
    assert kept() == FILMS
    assert asked == ["/a.png", "/b.png", "/b.png"]


@pytest.mark.parametrize(("sent", "cause"), [(b"<html>", "wrong SHA-256"), (None, "404")])
def test_a_wrong_answer_is_not_kept_and_stops_no_other_film(asked, tmp_path, sent, cause):
    (tmp_path / "a.png").write_bytes(sent) if sent else (tmp_path / "a.png").unlink()
    with pytest.raises(DownloadError, match=f"a.png.*{cause}"):
        examples.fetch_examples()
    assert kept() == {"b.png": b"second"}


def test_being_offline_is_said_plainly(asked, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("UQCXR_EXAMPLES_MIRROR", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        result = CliRunner().invoke(app, ["examples"])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "offline" in result.stderr


def test_a_data_folder_that_cannot_be_written_is_named(asked, home):
    home.write_text("a file in the folder's place")
    with pytest.raises(DownloadError, match="cannot be written"):
        examples.fetch_examples()
