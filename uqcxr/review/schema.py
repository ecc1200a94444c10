"""The worklist's tables. Every change here needs a migration, which a test checks."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa


def storable(text: str) -> str:
    """Replace what a file name or a DICOM tag may hold and a database may not."""
    return text.encode(errors="replace").decode().replace("\0", " ")


class _Text(sa.TypeDecorator[str]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and storable(value)


class _Parsed(sa.TypeDecorator[Any]):
    """A value that SQLite keeps as text. A damaged one reads as None, so that other rows open."""

    def result_processor(self, dialect: sa.Dialect, coltype: Any) -> Any:
        parse = super().result_processor(dialect, coltype)

        def parse_or_none(value: Any) -> Any:
            try:
                return parse(value) if parse else value
            except (ValueError, TypeError):
                return None

        return parse_or_none


class _Day(_Parsed):
    impl = sa.Date
    cache_ok = True


class _Time(_Parsed):
    impl = sa.Time
    cache_ok = True


class _Json(_Parsed):
    impl = sa.JSON
    cache_ok = True


class _Moment(_Parsed):
    """UTC without a zone in the database, since SQLite has none, and with one in Python."""

    impl = sa.DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _case_id(*, primary_key: bool) -> sa.Column[int]:
    owner = sa.ForeignKey("cases.id", ondelete="CASCADE")
    return sa.Column(
        "case_id", sa.Integer, owner, primary_key=primary_key, index=not primary_key, nullable=False
    )


# Rows stay narrow, so that a search can scan them all. What is large is in the next two tables.
cases = sa.Table(
    "cases",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("fingerprint", _Text, nullable=False, unique=True),
    sa.Column("sha256", _Text, index=True),
    sa.Column("file", _Text, nullable=False, index=True),
    sa.Column("is_dicom", sa.Boolean, nullable=False),
    sa.Column("received_at", _Moment, nullable=False),
    sa.Column("bundle", _Text, nullable=False),
    sa.Column("expected_flag_rate", sa.Double),
    sa.Column("status", _Text, nullable=False),
    sa.Column("is_lateral", sa.Boolean, nullable=False),
    sa.Column("queue", _Text, nullable=False),
    sa.Column("urgency", sa.Double, nullable=False),
    sa.Column("is_signed", sa.Boolean, nullable=False),
    sa.Column("patient_name", _Text),
    sa.Column("patient_id", _Text),
    sa.Column("accession", _Text),
    sa.Column("age_years", sa.Double),
    sa.Column("sex", _Text),
    sa.Column("study_date", _Day),
    sa.Column("view", _Text),
    sa.Column("patient_key", _Text, index=True),
    sa.Column("study_key", _Text, index=True),
    sa.Column("tags", _Text, nullable=False),
    sa.Column("search_text", _Text, nullable=False),
    sa.Column("issuer", _Text),
    sa.Column("birth_date", _Day),
    sa.Column("study_time", _Time),
    sa.Column("tier", _Text),
    # Each call's first letter, or "-", in the order of the bundle's findings.
    sa.Column("calls", _Text),
    sa.Column("study_uid", _Text),
    sa.Column("open_since", _Moment),
    sa.Column("purged_at", _Moment),
    # A link to a deleted case must never open another patient's.
    sqlite_autoincrement=True,
)
sa.Index("ix_cases_turn", cases.c.is_signed, cases.c.urgency.desc(), cases.c.id, cases.c.queue)
sa.Index("ix_cases_counts", *cases.c["is_signed", "queue", "tier", "open_since"])

# What the case showed when it arrived. `analysis`, never updated, is `results.Analysis` as JSON: a
# change to that class that the JSON of an earlier release does not fit needs a migration too.
results = sa.Table(
    "results",
    metadata,
    _case_id(primary_key=True),
    sa.Column("analysis", _Text, nullable=False),
    sa.Column("thumbnail", sa.LargeBinary),
)

# Once a film is purged, it has no row, or `original` is only the header that its reports need.
films = sa.Table(
    "films",
    metadata,
    _case_id(primary_key=True),
    sa.Column("heatmaps", sa.LargeBinary),
    sa.Column("original", sa.LargeBinary, nullable=False),
)

# Triggers refuse to change a row, or to delete it while its case exists.
actions = sa.Table(
    "verdicts",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _case_id(primary_key=False),
    sa.Column("token", _Text, nullable=False, unique=True),
    sa.Column("kind", _Text, nullable=False),
    sa.Column("undoes", _Text, index=True),
    sa.Column("reader", _Text, nullable=False),
    sa.Column("recorded_at", _Moment, nullable=False),
    sa.Column("bundle", _Text, nullable=False),
    sa.Column("marks", _Json, nullable=False),
    sa.Column("note", _Text, nullable=False),
    # Null in the first release's rows, which were done when recorded and offered NIH's findings.
    sa.Column("acted_at", _Moment),
    sa.Column("findings", _Json),
    sa.Column("observations", _Json),
    sa.Column("report", _Json),
    sqlite_autoincrement=True,
)

# The findings of each bundle that scored a case, so that the case outlives the bundle.
bundles = sa.Table(
    "bundles",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("bundle", _Text, nullable=False, unique=True),
    sa.Column("findings", _Json, nullable=False),
)

# Hashes of a deleted case's file and film, by which a watcher leaves them out.
deletions = sa.Table(
    "deletions",
    metadata,
    sa.Column("key", _Text, primary_key=True),
    sa.Column("case_id", sa.Integer, primary_key=True),
)

# For a case whose file failed, how to know that file when it is whole: see `incomplete.py`.
awaited_files = sa.Table(
    "awaited_files",
    metadata,
    _case_id(primary_key=True),
    sa.Column("name_key", _Text, nullable=False, index=True),
    sa.Column("disc_index", _Text),
    sa.Column("length", sa.BigInteger, nullable=False),
    sa.Column("proof", _Text),
)

# Files that a watcher need not read again: a hash of the path, and its size and times.
watched_files = sa.Table(
    "watched_files",
    metadata,
    sa.Column("key", _Text, primary_key=True),
    sa.Column("stamp", _Text, nullable=False),
)

# One DICOM object for one destination, by its AE title. `token` names the action that a
# report follows. `state` is "waiting", "sent" or "needless".
deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    _case_id(primary_key=False),
    sa.Column("destination", _Text, nullable=False),
    sa.Column("kind", _Text, nullable=False),
    sa.Column("token", _Text),
    sa.Column("state", _Text, nullable=False, index=True),
    sa.Column("queued_at", _Moment, nullable=False),
    sa.Column("due_at", _Moment, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("error", _Text),
    sqlite_autoincrement=True,
)

accesses = sa.Table(
    "accesses",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", _Moment, nullable=False),
    sa.Column("who", _Text, nullable=False),
    sa.Column("what", _Text, nullable=False),
    sa.Column("case_id", sa.Integer, index=True),
)

# What a process without a page, such as a watcher, has to tell the readers.
warnings = sa.Table(
    "warnings",
    metadata,
    sa.Column("subject", _Text, primary_key=True),
    sa.Column("text", _Text, nullable=False),
    sa.Column("repeated_at", _Moment, nullable=False),
)
