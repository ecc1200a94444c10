"""Connections to SQLite or PostgreSQL: private, durable, migrated, and with plain errors."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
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
        self._migrate()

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

    def erase_deleted(self) -> None:
        """Empty SQLite's log, which still holds the pages that a deletion overwrote."""
        if self._is_sqlite:
            with self._explained(), self.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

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
        # SQLite gives its log the mode of this file. Closing a descriptor of a database that is
        # in use would drop this process's locks on it, so an existing one is left alone.
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise StoreError(
            f"The worklist cannot be kept in {path.parent}: {error.strerror}. "
            "Set UQCXR_HOME to a folder that you can write to."
        ) from error
    # Without an isolation level the driver begins no transaction, and `Database` does.
    options = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
    engine = sa.create_engine(url, connect_args=options, hide_parameters=True)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        _switch_to_wal(connection)
        for pragma in ("synchronous=FULL", "foreign_keys=1", "secure_delete=1"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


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
