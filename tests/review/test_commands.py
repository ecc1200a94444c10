"""`uqcxr ingest` and `uqcxr export`, with the faults that can befall them."""

import csv
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.review.made_up import FlaggingAnalyzer, add, analysis_of, dicom, picture, sign
from uqcxr.cli import main
from uqcxr.review.exports.files import saving
from uqcxr.review.listing import CaseFilter, case_ids

# Runs a command, and sends itself a signal after the third call of a function.
INTERRUPTED = """
import itertools, os, pkgutil, signal, sys
from uqcxr.review import settings
from tests.review.made_up import FlaggingAnalyzer
from uqcxr.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.site_analyzer = lambda _: FlaggingAnalyzer()
owner, name, sent = pkgutil.resolve_name(sys.argv.pop(1)), sys.argv.pop(1), int(sys.argv.pop(1))
work, calls = getattr(owner, name), itertools.count(1)
def interrupted(*args):
    done = work(*args)
    if next(calls) == 3:
        os.kill(os.getpid(), sent)
    return done
setattr(owner, name, interrupted)
main()
"""


@pytest.fixture
def command(monkeypatch, capsys):
    """Run the command line here, and return its exit status and what it said."""
    monkeypatch.setattr("uqcxr.review.settings.site_analyzer", lambda _: FlaggingAnalyzer())

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["uqcxr", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run


def interrupted(*words):
    program = [sys.executable, "-c", INTERRUPTED, *map(str, words)]
    return subprocess.run(program, cwd=Path(__file__).parents[2], capture_output=True, text=True)


@contextmanager
def disk_full_at(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    for seed in range(6):
        (tmp_path / "inbox" / f"Jane Doe {seed}.png").write_bytes(picture(seed))
    return tmp_path / "inbox"


def whole_cases(store):
    return sum(store.analysis(it).film is not None for it in case_ids(store, CaseFilter()))


def test_ingest_counts_what_it_did_and_names_no_patient(sqlite_store, command, inbox):
    (inbox / "Jane Doe.dcm").write_bytes(dicom(9)[:-2000])
    status, said = command("ingest", inbox)
    assert status == 0
    assert "7 files: 6 flagged, 1 to read manually." in said
    assert "Case 7, not analysed" in said
    assert "Doe" not in said
    assert "7 files: 7 already there." in command("ingest", inbox)[1]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_an_ingest_stopped_inside_a_case_keeps_whole_cases_and_resumes(
    sqlite_store, command, inbox, sent
):
    stopped = interrupted("uqcxr.review.incomplete", "drop_beginnings", int(sent), "ingest", inbox)
    assert stopped.returncode == (130 if sent == signal.SIGINT else -sent)
    assert ("the same command goes on" in stopped.stderr) == (sent == signal.SIGINT)
    assert "Traceback" not in stopped.stderr
    assert whole_cases(sqlite_store) == len(case_ids(sqlite_store, CaseFilter())) == 2

    assert "4 flagged, 2 already there" in command("ingest", inbox)[1]
    assert whole_cases(sqlite_store) == 6


def test_an_ingest_onto_a_full_disk_says_so_and_resumes(sqlite_store, command, inbox, home):
    with disk_full_at((home / "worklist" / "cases.sqlite-wal").stat().st_size + 200_000):
        status, said = command("ingest", inbox)
    assert status == 2
    assert "The disk may be full" in said
    assert 0 < whole_cases(sqlite_store) < 6
    assert command("ingest", inbox)[0] == 0
    assert whole_cases(sqlite_store) == 6


def test_watching_takes_what_arrives_until_ctrl_c(sqlite_store, command, inbox, monkeypatch):
    def sleep(_):
        (inbox / "late.png").write_bytes(picture(7))
        monkeypatch.setattr(time, "sleep", stop_when_all_are_in)

    def stop_when_all_are_in(_):
        if len(case_ids(sqlite_store, CaseFilter())) == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr("uqcxr.review.watching.SETTLE_SECONDS", 0)
    monkeypatch.setattr(time, "sleep", sleep)
    status, said = command("ingest", "--watch", inbox)
    assert status == 0
    assert "6 files: 6 flagged." in said
    assert "1 file: 1 flagged." in said


def test_watching_says_when_its_folder_goes_and_returns(sqlite_store, command, inbox, monkeypatch):
    away = inbox.with_name("away")
    steps = [lambda: inbox.rename(away), lambda: None, lambda: away.rename(inbox)]

    def sleep(_):
        if not steps:
            raise KeyboardInterrupt
        steps.pop(0)()

    monkeypatch.setattr("uqcxr.review.watching.SETTLE_SECONDS", 1e9)
    monkeypatch.setattr(time, "sleep", sleep)
    said = command("ingest", "--watch", inbox)[1]
    assert said.count("No films can arrive") == said.count("is back") == 1


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE results SET analysis = '{' WHERE case_id = 1",
        "UPDATE verdicts SET marks = '{' WHERE case_id = 1",
    ],
)
def test_an_export_goes_on_past_a_damaged_row_and_names_it(sqlite_store, command, tmp_path, damage):
    for seed in (1, 2):
        sign(sqlite_store, add(sqlite_store, seed))
    with sqlite_store.database.writing() as connection:
        connection.exec_driver_sql("DROP TRIGGER verdicts_never_change")
        connection.exec_driver_sql(damage)
    for form, place in (("csv", "cases.csv"), ("dataset", "site")):
        status, said = command("export", form, tmp_path / place)
        assert (status, "case 1: Its record" in said) == (1, True)
    rows = csv.DictReader((tmp_path / "cases.csv").read_text().splitlines())
    assert [row["Mass"] for row in rows] == ["", "0"]
    assert [path.name for path in (tmp_path / "site" / "images").iterdir()] == ["case-000002.png"]
    assert command("export", "history", tmp_path / "history.csv")[0] == ("marks" in damage)


def test_each_export_writes_private_files(sqlite_store, command, tmp_path):
    data, out = dicom(1), tmp_path / "out"
    sign(sqlite_store, sqlite_store.add(analysis_of(data), data).case_id, Effusion="present")
    add(sqlite_store, 2)
    for words in (
        ("csv", out / "cases.csv"),
        ("history", out / "history.csv"),
        ("pdf", out, "--case", 2),
        ("dicom", out),
        ("dataset", out),
    ):
        assert command("export", *words)[0] == 0
    written = sorted(path for path in out.rglob("*") if path.is_file())
    assert [path.name for path in written] == [
        "case-000001-heatmap-effusion.dcm",
        "case-000001-report.dcm",
        "case-000002.pdf",
        "cases.csv",
        "history.csv",
        "case-000001.dcm",
        "labels.csv",
    ]
    assert {path.stat().st_mode & 0o777 for path in written} == {0o600}
    assert "There is no case 9" in command("export", "pdf", out, "--case", 9)[1]
    assert "case 2: Only a DICOM film" in command("export", "dicom", out, "--case", 2)[1]


@pytest.mark.parametrize("fault", [signal.SIGINT, signal.SIGKILL, "full disk"])
def test_a_stopped_export_leaves_the_earlier_file_whole(sqlite_store, command, tmp_path, fault):
    file = tmp_path / "out" / "cases.csv"
    add(sqlite_store, 0)
    command("export", "csv", file)
    earlier = file.read_bytes()
    for seed in range(1, 6):
        add(sqlite_store, seed)

    if fault == "full disk":
        with disk_full_at(len(earlier)):
            status, said = command("export", "csv", file)
        assert status == 2
        assert "cases.csv cannot be written" in said
    else:
        stopped = interrupted(
            "uqcxr.review.labelling:Labelled", "row", int(fault), "export", "csv", file
        )
        assert stopped.returncode in (130, -signal.SIGKILL)
        assert ("Stopped." in stopped.stderr) == (fault == signal.SIGINT)
        assert "Traceback" not in stopped.stderr

    assert file.read_bytes() == earlier
    assert len(list(file.parent.iterdir())) == 1 + (fault == signal.SIGKILL)
    assert command("export", "csv", file)[0] == 0
    assert len(list(csv.DictReader(file.read_text().splitlines()))) == 6
    assert list(file.parent.iterdir()) == [file]


@pytest.mark.parametrize("form", ["pdf", "dataset"])
def test_the_rerun_of_a_killed_export_leaves_no_unfinished_file(
    sqlite_store, command, tmp_path, form
):
    out = tmp_path / "out"
    for seed in range(3):
        sign(sqlite_store, add(sqlite_store, seed))
    interrupted("pathlib:Path", "write_bytes", int(signal.SIGKILL), "export", form, out)
    assert len(list(out.rglob(".*case-000003*"))) == 1
    sqlite_store.delete(3)
    assert command("export", form, out)[0] == 0
    assert list(out.rglob("*case-000003*")) == []


def test_an_export_spares_a_file_that_another_is_writing(sqlite_store, command, tmp_path):
    with saving(tmp_path / "cases.csv") as temporary:
        temporary.write_text("whole")
        assert command("export", "history", tmp_path / "history.csv")[0] == 0
    assert (tmp_path / "cases.csv").read_text() == "whole"
