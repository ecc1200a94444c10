import os
import signal
import socket
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from typer.testing import CliRunner

from tests.mirror import mirror, write_films
from tests.review.made_up import FlaggingAnalyzer, add, picture, sign, write_settings
from uqcxr import examples
from uqcxr.cli import app, demo
from uqcxr.paths import DEFAULT_BUNDLE, data_folder
from uqcxr.review.listing import CaseFilter, list_cases
from uqcxr.review.settings import Settings, site_settings
from uqcxr.review.store import open_store
from uqcxr.ui import shell

SETS = {"a.png": "examples|demo", "b.png": "demo", "c.png": "examples", "d.png": ""}
INSTALLED = ["chest.png", "leg.png"]


@pytest.fixture(autouse=True)
def asked(tmp_path, monkeypatch):
    films = {name: (picture(seed), SETS[name], "Mass") for seed, name in enumerate(SETS)}
    monkeypatch.setattr(examples, "_SOURCES", write_films(tmp_path / "mirror", films))
    for seed, (name, function) in enumerate(zip(INSTALLED, ("offline", "leg"), strict=True), 10):
        (tmp_path / name).write_bytes(picture(seed))
        film = examples.Example(tmp_path / name)
        monkeypatch.setattr(examples, f"{function}_example", lambda film=film: film)
    monkeypatch.setenv("UQCXR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(shell, "load_analyzer", FlaggingAnalyzer)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with mirror(tmp_path / "mirror") as (variables, paths), mock.patch.dict(os.environ, variables):
        yield paths


def run(*flags, meanwhile=lambda: None):
    """Run the command, and return what its server would have found."""
    found = SimpleNamespace()

    def serve(**_):
        cases = list_cases(open_store(), CaseFilter(state="all")).cases
        found.films = sorted(case.file for case in cases)
        found.signed = sum(case.is_signed for case in cases)
        found.folder, found.settings, found.variables = (
            data_folder(),
            site_settings(),
            {**os.environ},
        )
        meanwhile()
        open_store().database.engine.dispose()

    with mock.patch.dict(os.environ), mock.patch.object(demo, "serve", serve):
        result = CliRunner().invoke(app, ["demo", *flags], catch_exceptions=False)
    assert result.exit_code == 0
    found.said = result.stderr
    return found


def test_films_are_fetched_once_and_each_run_starts_afresh(asked):
    first = run(meanwhile=lambda: (sign(open_store(), 1), add(open_store(), 50)))
    second = run()
    assert first.films == second.films == ["a.png", "b.png", *INSTALLED]
    assert asked == ["/a.png", "/b.png"]
    assert second.signed == 0
    assert not list(first.folder.parent.iterdir())


def test_all_films_are_fetched_on_request_and_stay_out_of_the_worklist():
    assert run("--all").films == ["a.png", "b.png", *INSTALLED]
    assert examples.missing_examples("all") == []


def test_without_a_network_it_runs_on_the_installed_films_and_says_how_to_get_the_rest():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        os.environ["UQCXR_EXAMPLES_MIRROR"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        found = run()
    assert found.films == INSTALLED
    assert "2 films are not fetched yet: run `uqcxr demo`" in found.said


def test_offline_asks_for_nothing_and_leaves_out_a_damaged_film(asked):
    examples.fetch_examples(examples.nih_examples("demo"))
    (examples.examples_folder() / "a.png").write_bytes(picture(0)[:-9])
    asked.clear()
    assert run("--offline").films == ["b.png", *INSTALLED]
    assert asked == []


def test_nothing_of_a_site_is_read_or_changed(home):
    os.environ["UQCXR_DATABASE_URL"] = f"sqlite:///{home}/site.sqlite"
    add(open_store(), 50)
    write_settings('silent = true\nfolders = ["in"]\n[dicom]\nsend_to = ["PACS@127.0.0.1:4242"]')
    os.environ.update(UQCXR_FILMS=str(home), UQCXR_BUNDLE=str(home))

    def stored():
        files = (path for path in home.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files if path.parent.name != "examples"}

    before, found = stored(), run()
    assert stored() == before
    assert found.films == ["a.png", "b.png", *INSTALLED]
    assert found.settings == Settings()
    assert Path(found.variables["UQCXR_BUNDLE"]) == DEFAULT_BUNDLE
    assert "UQCXR_FILMS" not in found.variables


def test_a_demo_erases_what_a_killed_one_left_and_spares_one_that_runs(tmp_path):
    (killed := tmp_path / "cache/demos/killed/worklist").mkdir(parents=True)
    with demo._new_data_folder() as running:
        run("--offline")
        assert (running.is_dir(), killed.parent.exists()) == (True, False)
