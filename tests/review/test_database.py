import csv
import gzip
import io
import os
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, time
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from tests.review.made_up import add, dicom, sign
from uqcxr.errors import StoreError
from uqcxr.findings import NIH_FINDINGS, NIH_NAMES
from uqcxr.review import database
from uqcxr.review.cases import first_read, standing
from uqcxr.review.comparison import earlier_films, same_study
from uqcxr.review.database import Database, database_url, migrations
from uqcxr.review.exports.spreadsheets import write_cases, write_history
from uqcxr.review.listing import CaseFilter, case_ids
from uqcxr.review.schema import metadata
from uqcxr.review.store import Store, open_store
from uqcxr.review.summary import read_figures

# Written once by the first release, with the two tables beside it, and never to be made again.
FIRST_RELEASE = Path(__file__).with_name("first_release.sqlite.gz")

SIGNS_FOR_EVER = """
import itertools
from uqcxr.review.cases import Action
from uqcxr.review.store import open_store
for token in map(str, itertools.count()):
    open_store().record(Action(token=token, case_id=1, kind="signed", reader="A", note=token))
    print(token, flush=True)
"""


def test_the_migrations_build_the_schema(store):
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_new_database_can_be_opened_twice(backend):
    with ThreadPoolExecutor(2) as pool:
        first, second = (Store(it) for it in pool.map(Database, [database_url()] * 2))
    assert second.case(add(first, 1)).queue == "flagged"


def test_a_new_file_that_another_program_is_setting_up_is_waited_for(tmp_path, monkeypatch):
    url = sa.make_url(f"sqlite:///{tmp_path / 'new.sqlite'}")
    other = sqlite3.connect(url.database, isolation_level=None, check_same_thread=False)
    other.execute("VACUUM")
    other.execute("BEGIN IMMEDIATE")
    with monkeypatch.context() as impatient:
        impatient.setattr(database, "LOCK_WAIT_SECONDS", 0.05)
        with pytest.raises(StoreError, match="locked by another program"):
            Database(url)

    threading.Timer(0.2, other.close).start()
    store = Store(Database(url))

    assert store.case(add(store, 1)).queue == "flagged"


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old.sqlite").write_bytes(gzip.decompress(FIRST_RELEASE.read_bytes()))
    return tmp_path / "old.sqlite"


@pytest.fixture
def open_old(old, backend, monkeypatch):
    def opened():
        if backend == "sqlite":
            monkeypatch.setenv("UQCXR_DATABASE_URL", f"sqlite:///{old}")
        else:
            _copy_at_first_revision(old, database_url())
        return open_store()

    return opened


def test_a_worklist_of_the_first_release_gives_the_tables_that_it_gave_then(open_old):
    store = open_old()
    for name, write in (("cases", write_cases), ("history", write_history)):
        write(store, out := io.StringIO(newline=""))
        text = FIRST_RELEASE.with_name(f"first_release_{name}.csv").read_text("utf-8-sig")
        then, now = (list(csv.reader(it.splitlines())) for it in (text, out.getvalue()))
        assert [row[: len(then[0])] for row in now] == then


def test_a_worklist_of_the_first_release_opens(open_old, backend):
    store = open_old()

    analysis, history = store.analysis(2), store.history(2)
    assert analysis.findings["Effusion"].probability == 0.6
    assert analysis.flags == ["suspected effusion (60%)"]
    assert analysis.heatmaps.peak("Effusion") == pytest.approx((0.37, 0.37), abs=0.02)
    assert analysis.film.pixels.shape == (128, 128)
    assert first_read(history, "A").marks == {"Effusion": "absent"}
    assert [(it.reader, it.note) for it in standing(history)] == [("A", "Small, on the left.")]
    assert [it.id for it in earlier_films(store, store.case(2))] == [1]
    assert [it.id for it in same_study(store, store.case(2))] == [3]
    assert case_ids(store, CaseFilter()) == [1, 4]
    assert (analysis.tier, standing(history)[0].report) == (None, None)
    assert read_figures(store).agreement.set_index("finding").loc["Effusion", "confirmed"] == 1
    assert store.findings_of(store.case(2)) == NIH_FINDINGS
    assert store.history(2)[0].findings == NIH_NAMES
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert backend != "sqlite" or connection.exec_driver_sql("PRAGMA auto_vacuum").scalar()


def test_old_cases_gain_the_issuer_birth_date_and_time_of_their_files(old, open_old):
    with closing(sqlite3.connect(old)) as connection, connection:
        for case_id, issuer in ((1, "North"), (2, "South"), (3, "North")):
            tags = {
                "IssuerOfPatientID": issuer,
                "PatientBirthDate": "19500102",
                "StudyTime": "0630",
            }
            change = "UPDATE films SET original = ? WHERE case_id = ?"
            connection.execute(change, (dicom(case_id, 600, **tags), case_id))
        connection.execute("UPDATE cases SET is_dicom = 1")

    store = open_old()

    details = store.case(2).details
    assert (details.issuer, details.birth_date) == ("South", date(1950, 1, 2))
    assert details.study_time == time(6, 30)
    assert earlier_films(store, store.case(2)) == same_study(store, store.case(2)) == []
    assert store.case(3).queue == "manual"


def _copy_at_first_revision(file, url):
    old, tables, config = sa.create_engine(f"sqlite:///{file}"), sa.MetaData(), migrations()
    tables.reflect(old, only=lambda name, _: name != "alembic_version")
    with old.connect() as source, sa.create_engine(url).begin() as target:
        config.attributes["connection"] = target
        command.upgrade(config, "0001")
        for table in tables.sorted_tables:
            rows = [row._asdict() for row in source.execute(table.select())]
            target.execute(sa.Table(table.name, sa.MetaData(), autoload_with=target).insert(), rows)


def test_a_worklist_of_a_later_release_is_left_alone(store):
    with store.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer uqcxr"):
        Database(database_url())


def test_every_acknowledged_verdict_survives_a_kill(store):
    add(store, 1)
    with subprocess.Popen([sys.executable, "-c", SIGNS_FOR_EVER], stdout=subprocess.PIPE) as signer:
        acknowledged = [signer.stdout.readline() for _ in range(25)]
        signer.send_signal(signal.SIGKILL)
        acknowledged += signer.stdout.readlines()
    kept = {verdict.token for verdict in Store(Database(database_url())).history(1)}
    assert {line.decode().strip() for line in acknowledged} <= kept
    assert len(kept) >= 25


def test_a_locked_database_can_be_read_and_says_why_it_cannot_be_written(backend, monkeypatch):
    monkeypatch.setattr(database, "LOCK_WAIT_SECONDS", 0.1)
    store = open_store()
    case_id = add(store, 1)
    with Database(database_url()).writing():
        assert case_ids(store, CaseFilter()) == [case_id]
        with pytest.raises(StoreError, match="locked by another program"):
            sign(store, case_id)
    sign(store, case_id)
    assert store.case(case_id).is_signed


def _on_each_connection(store, pragma):
    store.database.engine.dispose()

    def run(connection, _):
        connection.execute(f"PRAGMA {pragma}")

    sa.event.listen(store.database.engine, "connect", run)


def test_a_full_disk_loses_nothing_and_leaves_no_half_case(sqlite_store):
    sign(sqlite_store, add(sqlite_store, 1))
    _on_each_connection(sqlite_store, "max_page_count=1")
    with pytest.raises(StoreError, match="disk is full"):
        add(sqlite_store, 2)
    reopened = Store(Database(database_url()))
    assert case_ids(reopened, CaseFilter(state="all")) == [1]
    assert reopened.case(1).is_signed
    assert reopened.analysis(add(reopened, 2)).film is not None


def test_a_read_only_database_says_so(sqlite_store):
    _on_each_connection(sqlite_store, "query_only=1")
    with pytest.raises(StoreError, match="read-only"):
        add(sqlite_store, 1)


def test_a_data_folder_that_cannot_be_made_says_so(home):
    home.touch()
    with pytest.raises(StoreError, match="UQCXR_HOME"):
        open_store()


def test_a_damaged_file_is_named_and_left_as_it_is(tmp_path, monkeypatch):
    file = tmp_path / "notes.txt"
    file.write_text("Not a database. " * 100)
    monkeypatch.setenv("UQCXR_DATABASE_URL", f"sqlite:///{file}")
    with pytest.raises(StoreError, match=r"notes\.txt is damaged"):
        open_store()
    assert file.read_text() == "Not a database. " * 100


def test_an_emptied_file_is_no_new_worklist(home, monkeypatch):
    monkeypatch.setattr(database, "_CREATION_SECONDS", 0)
    (home / "worklist").mkdir(parents=True)
    (home / "worklist" / "cases.sqlite").touch()
    (home / "worklist" / "cases.sqlite-wal").write_text("the last changes")
    with pytest.raises(StoreError, match="empty file"):
        open_store()
    assert sorted(path.stat().st_size for path in (home / "worklist").iterdir()) == [0, 16]


def test_only_its_user_can_read_the_worklist(home):
    before = os.umask(0)
    try:
        add(open_store(), 1)
    finally:
        os.umask(before)
    kept = [home / "worklist", *(home / "worklist").iterdir()]
    assert len(kept) == 4
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in kept)
    assert sqlite3.connect(database_url().database).execute("PRAGMA journal_mode").fetchone() == (
        "wal",
    )


@pytest.mark.parametrize(
    "url", ["mysql://me:hunter2@/db", "me:hunter2", "postgresql://me:hunter2@/db?host={}"]
)
def test_a_bad_address_is_explained_without_its_password(url, tmp_path, monkeypatch):
    monkeypatch.setenv("UQCXR_DATABASE_URL", url.format(tmp_path))
    with pytest.raises(StoreError) as raised:
        open_store()
    assert "hunter2" not in str(raised.value)
