"""Purging, backing up, the access log and the status command."""

import csv
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
from typer.testing import CliRunner

from tests.review.made_up import add, analysis_of, dicom, sign, unflagged_seeds
from uqcxr.cli import app
from uqcxr.errors import ExportError
from uqcxr.review import access_log
from uqcxr.review.database import Database
from uqcxr.review.exports import files
from uqcxr.review.labelling import site_verdicts
from uqcxr.review.retention import purge
from uqcxr.review.store import Store

LONG_AGO = datetime.now(UTC) - timedelta(31)


def uqcxr(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def test_a_purge_keeps_results_and_verdicts_and_gives_the_space_back(
    store, backend, home, tmp_path
):
    data = dicom(1, side=2048)
    old, new = store.add(analysis_of(data), data, received_at=LONG_AGO).case_id, add(store, 2)
    sign(store, old, Effusion="present"), sign(store, new)
    list(files.write_dataset(store, tmp_path / "before"))

    assert list(purge(store, 30)) == [old]

    case = store.case(old)
    assert (store.original(old), case.thumbnail, bool(store.original(new))) == (None, None, True)
    assert case.reasons == ["Suspected effusion (60%)"]
    assert "was purged" in case.notices[-1]
    assert site_verdicts(store).films["Effusion"].tolist() == [1, 0]
    assert files.pdf_file(store, case)
    with pytest.raises(ExportError, match="purged"):
        files.dicom_files(store, case)
    written = [len(list(files.write_dataset(store, tmp_path / it))) for it in ("before", "after")]
    assert written == [2, 1]
    if backend == "sqlite":
        assert sum(path.stat().st_size for path in (home / "worklist").iterdir()) < len(data) / 4


def test_nothing_is_purged_unless_asked(sqlite_store):
    add(sqlite_store, 1, received_at=LONG_AGO)
    assert uqcxr("purge").exit_code == 2
    assert "Purged 0 films" in uqcxr("purge", "--days", 40).output
    assert "Kept 1 that still await" in uqcxr("purge", "--days", 30).output
    assert uqcxr("purge", "--days", 30, "--unread").output.endswith("Purged 1 film.\n")


def test_a_purge_leaves_the_films_that_a_reader_still_needs(store):
    old, study = {"received_at": LONG_AGO}, {"patient_id": "P1", "study_uid": "1.2"}
    flagged, lateral = add(store, 1, **old, **study), add(store, 2, lateral=True, **old, **study)
    manual, untold = add(store, 3, lateral=True, **old), add(store, 4, **old)
    audit, unflagged = (
        add(store, unflagged_seeds(queue, 1)[0], priority=0, **old)
        for queue in ("audit", "unflagged")
    )
    sign(store, untold, Pneumothorax="present")

    assert list(purge(store, 30)) == [unflagged]
    sign(store, flagged)
    assert list(purge(store, 30)) == [flagged, lateral]
    assert list(purge(store, 30, unread=True)) == [manual, untold, audit]


def test_a_backup_made_during_a_write_opens_whole(sqlite_store, tmp_path):
    sign(sqlite_store, add(sqlite_store, 1), Mass="present")
    with sqlite_store.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM cases")
        sqlite_store.database.copy_to(tmp_path / "during.sqlite")
        connection.rollback()
    assert uqcxr("backup", tmp_path / "after.sqlite").exit_code == 0
    assert isinstance(uqcxr("backup", tmp_path / "after.sqlite").exception, ExportError)
    assert (tmp_path / "after.sqlite").stat().st_mode & 0o077 == 0
    for name in ("during", "after"):
        restored = Store(Database(sa.make_url(f"sqlite:///{tmp_path / name}.sqlite")))
        assert restored.history(1) == sqlite_store.history(1)
        assert restored.original(1) == sqlite_store.original(1)


def test_the_access_log_outlives_its_cases(store, tmp_path):
    add(store, 1)
    for who in ("=A", "=A", "B"):
        access_log.log_opened(store, who, 1)
    uqcxr("export", "pdf", tmp_path)
    access_log.delete_logged(store, "B", 1)
    uqcxr("export", "access", tmp_path / "log.csv")
    rows = list(csv.DictReader((tmp_path / "log.csv").read_text("utf-8-sig").splitlines()))
    assert "local account" in rows.pop(2)["who"]
    assert [(row["who"], row["what"], row["case"]) for row in rows] == [
        ("'=A", "opened", "1"),
        ("B", "opened", "1"),
        ("B", "deleted", "1"),
    ]


def test_the_status_command_fails_on_a_warning(sqlite_store):
    sqlite_store.warn("folder", "A folder has gone.")
    result = uqcxr("status")
    assert result.exit_code == 1
    assert "Last film received: none yet" in result.output
    assert "A folder has gone." in result.output


@pytest.mark.parametrize("words", ["status", "backup {}", "purge --days 1", "reroute OLD --drop"])
def test_upkeep_in_the_wrong_data_folder_is_refused_and_makes_nothing(words, home, tmp_path):
    error = uqcxr(*words.format(tmp_path / "copy.sqlite").split()).exception
    assert f"no worklist at {home}" in str(error)
    assert not list(tmp_path.rglob("*.sqlite"))
