"""Connections to SQLite or PostgreSQL: private, durable, migrated, and with plain errors."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from uqcxr.errors import StoreError
from uqcxr.paths import data_folder

LOCK_WAIT_SECONDS = 10.0
_WRITERS_LOCK = 0x7571637872
_CREATION_SECONDS = 1.0
_ERASE_RETRY_SECONDS = 1.0
# Rewriting a larger file would hold up the first start for minutes.
_LARGEST_REWRITE = 4 * 2**30

_LOCKED = "is locked by another program. Close that program and try again"
_FULL = "cannot grow, because the disk is full. Free some space and try again"
_READ_ONLY = "is read-only. Make it and its folder writable, or set UQCXR_HOME to another folder"
_DAMAGED = "is damaged, or is not a worklist. Restore it from a backup"
# By SQLite's primary result code, or by PostgreSQL's SQLSTATE.
_FAULTS: dict[int | str, str] = {
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: "could not be read or written. The disk may be full or failing",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    "55P03": _LOCKED,
    "53100": _FULL,
    "25006": "is read-only. Point UQCXR_DATABASE_URL at the primary server",
}


def database_url() -> sa.URL:
    """Return UQCXR_DATABASE_URL, or else the SQLite file in the data folder."""
    stated = os.environ.get("UQCXR_DATABASE_URL")
    if not stated:
        return sa.URL.create("sqlite", database=str(data_folder() / "worklist" / "cases.sqlite"))
    # The message must not repeat the value, which may hold a password.
    malformed = StoreError(
        "UQCXR_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE "
        "or sqlite:///FILE."
    )
    try:
        url = sa.make_url(stated)
    except (sa.exc.ArgumentError, ValueError):
        raise malformed from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise malformed


def migrations() -> Config:
    config = Config()
    config.set_main_option("script_location", "uqcxr.review:migrations")
    return config


class Database:
    """An open database at the newest schema, usable from any thread."""

    def __init__(self, url: sa.URL) -> None:
        self._is_sqlite = url.drivername == "sqlite"
        self.place = str(url.database if self._is_sqlite else url.set(query={}))
        self.engine = _sqlite_engine(url) if self._is_sqlite else _postgresql_engine(url)
        self._erasing = threading.Lock()
        self._migrate()
        if self._is_sqlite:
            # Neither is needed to use the worklist, which may be locked or read-only.
            with suppress(StoreError):
                self._make_shrinkable()
                self._empty_log()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Yield one consistent view, which never waits for a writer."""
        with self._explained(), self.engine.connect() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Yield a transaction that is on disk when the block ends. Writers take turns."""
        with self._explained(), self.engine.begin() as connection:
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'")
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_WRITERS_LOCK)))
            yield connection

    def copy_to(self, path: Path) -> None:
        """Write one moment of the database to an empty file, while others go on writing."""
        if not self._is_sqlite:
            raise StoreError("The worklist is in PostgreSQL. Back it up with pg_dump.")
        with self.engine.connect() as connection:
            try:
                connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
            except sa.exc.DBAPIError as error:
                raise StoreError(f"The backup was not written: {error.orig}.") from None

    def erase_deleted(self) -> None:
        """Clear deleted rows from SQLite's file and log, as soon as nothing reads them."""
        if self._is_sqlite and not self._empty_log():
            threading.Thread(target=self._empty_log_later, daemon=True).start()

    def _empty_log_later(self) -> None:
        with self._erasing, suppress(StoreError):
            while not self._empty_log():
                time.sleep(_ERASE_RETRY_SECONDS)

    def _empty_log(self) -> bool:
        with self._explained(), self.engine.connect() as connection:
            # Writers wait while this does, so it must not wait long.
            connection.exec_driver_sql("PRAGMA busy_timeout=200")
            try:
                return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout={LOCK_WAIT_SECONDS * 1000:.0f}")

    def _make_shrinkable(self) -> None:
        """Rewrite a file of the first release, which kept the space of deleted rows, once."""
        path = Path(self.place)
        size = path.stat().st_size
        with self._explained(), self.engine.connect() as connection:
            if connection.exec_driver_sql("PRAGMA auto_vacuum").scalar():
                return
            if size <= min(_LARGEST_REWRITE, shutil.disk_usage(path.parent).free / 3):
                connection.exec_driver_sql("PRAGMA auto_vacuum=FULL")
                connection.exec_driver_sql("VACUUM")

    def _migrate(self) -> None:
        config = migrations()
        known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
        with self.reading() as connection:
            found = MigrationContext.configure(connection).get_current_revision()
        if found not in (None, *known):
            raise StoreError(
                f"The worklist at {self.place} was written by a newer uqcxr. Upgrade uqcxr."
            )
        if found != known[0]:
            with self.writing() as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            code = getattr(error.orig, "sqlstate", None)
            fault = _FAULTS.get(code or getattr(error.orig, "sqlite_errorcode", 0) & 0xFF)
            # A driver's further lines may quote a row, and so a patient.
            first_line = str(error.orig).partition("\n")[0].rstrip(".")
            fault = fault or f"cannot be used: {first_line}"
            raise StoreError(f"The worklist at {self.place} {fault}.") from None


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    path = Path(str(url.database))
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            _create(path)
    except OSError as error:
        raise StoreError(
            f"The worklist cannot be kept in {path.parent}: {error.strerror}. "
            "Set UQCXR_HOME to a folder that you can write to."
        ) from error
    _refuse_if_emptied(path)
    # Without an isolation level the driver begins no transaction, and `Database` does.
    options = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=options, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        _switch_to_wal(connection)
        connection.text_factory = lambda text: text.decode(errors="replace")
        for pragma in ("synchronous=FULL", "foreign_keys=1", "secure_delete=1"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _create(path: Path) -> None:
    """Write an empty database, so that a file of 0 bytes can only be one that lost its content."""
    with closing(sqlite3.connect(":memory:")) as empty:
        empty.execute("PRAGMA auto_vacuum=FULL")
        content = empty.serialize()
    try:
        # SQLite gives its log the mode of this file.
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
    except FileExistsError:
        return
    except OSError:
        path.unlink(missing_ok=True)
        raise


def _refuse_if_emptied(path: Path) -> None:
    """SQLite would take such a file for a new database, and delete its log."""
    deadline = time.monotonic() + _CREATION_SECONDS
    while path.stat().st_size == 0:
        if time.monotonic() > deadline:
            raise StoreError(
                f"The worklist at {path} is an empty file, so its cases are lost. Restore it from "
                "a backup, or delete the file to begin a new worklist."
            )
        time.sleep(0.02)


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    # The switch upgrades a read lock, which SQLite refuses at once, whatever the timeout, while
    # another program is making the same switch.
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(0.01)


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    options = {"connect_timeout": 10, "client_encoding": "utf8"}
    return sa.create_engine(url, connect_args=options, hide_parameters=True, pool_pre_ping=True)
