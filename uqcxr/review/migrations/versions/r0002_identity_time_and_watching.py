"""Issuers, birth dates and times; each bundle's findings; and what ingest must remember."""

import sqlalchemy as sa
from alembic import op

from uqcxr.findings import NIH_FINDINGS
from uqcxr.review.identity import patient_key, study_key
from uqcxr.review.migrations.headers import stored_details

revision = "0002"
down_revision = "0001"

_BACK_TO_THE_QUEUE = """
    UPDATE cases SET queue = 'manual', urgency = -1 WHERE queue = 'joined' AND NOT EXISTS (
        SELECT 1 FROM cases frontal
        WHERE frontal.study_key = cases.study_key AND frontal.status = 'ok'
    )"""


def upgrade() -> None:
    op.add_column("cases", sa.Column("issuer", sa.Text))
    op.add_column("cases", sa.Column("birth_date", sa.Date))
    op.add_column("cases", sa.Column("study_time", sa.Time))
    op.add_column("verdicts", sa.Column("acted_at", sa.DateTime))
    op.add_column("verdicts", sa.Column("findings", sa.JSON))
    bundles = op.create_table(
        "bundles",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("bundle", sa.Text, nullable=False, unique=True),
        sa.Column("findings", sa.JSON, nullable=False),
    )
    op.create_table(
        "deletions",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("case_id", sa.Integer, primary_key=True),
    )
    owner = sa.ForeignKey("cases.id", ondelete="CASCADE")
    op.create_table(
        "awaited_files",
        sa.Column("case_id", sa.Integer, owner, primary_key=True),
        sa.Column("name_key", sa.Text, nullable=False, index=True),
        sa.Column("disc_index", sa.Text),
        sa.Column("length", sa.BigInteger, nullable=False),
        sa.Column("proof", sa.Text),
    )
    op.create_table(
        "watched_files",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("stamp", sa.Text, nullable=False),
    )
    op.create_table(
        "warnings",
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("repeated_at", sa.DateTime, nullable=False),
    )
    connection = op.get_bind()
    used = sa.text("SELECT DISTINCT bundle FROM cases ORDER BY bundle")
    findings = [finding.model_dump(mode="json") for finding in NIH_FINDINGS]
    op.bulk_insert(
        bundles, [{"bundle": it, "findings": findings} for it in connection.scalars(used)]
    )
    _fill_details(connection)


def _fill_details(connection: sa.Connection) -> None:
    """Read the new columns from the stored files, so that old cases link as new ones do."""
    cases = sa.Table("cases", sa.MetaData(), autoload_with=connection)
    for case_id, details in stored_details(connection):
        read = ("patient_name", "patient_id", "issuer", "birth_date", "study_time")
        keys = {"patient_key": patient_key(details), "study_key": study_key(details)}
        values = {name: getattr(details, name) for name in read} | keys
        connection.execute(cases.update().filter_by(id=case_id).values(values))
    connection.exec_driver_sql(_BACK_TO_THE_QUEUE)
