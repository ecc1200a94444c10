import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from uqcxr.review.store import open_store


@pytest.fixture(scope="session")
def postgresql():
    """A throwaway server, reached through a socket in its own folder."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"))
    pg_ctl = debian[-1] if debian else shutil.which("pg_ctl")
    if pg_ctl is None:
        pytest.skip("needs PostgreSQL: apt-get install postgresql")
    # PostgreSQL refuses to run as root, and pytest's own folders are closed to other users.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="uqcxr-pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def control(*words):
            command = [pg_ctl, "--silent", "--pgdata", f"{folder}/data", *words]
            subprocess.run(command, user=user, cwd=folder, check=True, timeout=120)

        control("initdb", "-o", "--username=uqcxr --auth=trust -E UTF8 --no-locale --no-sync")
        control("start", "--log", f"{folder}/log", "-o", f"-h '' -k {folder} -F")
        try:
            yield sa.make_url(f"postgresql+psycopg://uqcxr@/postgres?host={folder}")
        finally:
            control("stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", "postgresql"])
def backend(request, monkeypatch):
    """Point the product at a new, empty database of each kind in turn."""
    if request.param == "postgresql":
        server, name = request.getfixturevalue("postgresql"), f"test_{secrets.token_hex(4)}"
        engine = sa.create_engine(server, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with engine.connect() as connection:
            connection.exec_driver_sql(f"CREATE DATABASE {name}")
        url = server.set(drivername="postgresql", database=name)
        monkeypatch.setenv("UQCXR_DATABASE_URL", str(url))
    return request.param


@pytest.fixture
def store(backend):
    opened = open_store()
    yield opened
    opened.database.engine.dispose()


@pytest.fixture
def sqlite_store():
    opened = open_store()
    yield opened
    opened.database.engine.dispose()
