"""Tiers, reports and open critical findings; sending, purging and the access log."""

import json
from contextlib import suppress

import sqlalchemy as sa
from alembic import op

from uqcxr.imaging.film import FilmDetails
from uqcxr.review.identity import search_text
from uqcxr.review.migrations.headers import stored_details

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in ("tier", "calls", "study_uid"):
        op.add_column("cases", sa.Column(name, sa.Text))
    for name in ("open_since", "purged_at"):
        op.add_column("cases", sa.Column(name, sa.DateTime))
    op.create_index("ix_cases_counts", "cases", ["is_signed", "queue", "tier", "open_since"])
    for name in ("observations", "report"):
        op.add_column("verdicts", sa.Column(name, sa.JSON))
    owner = sa.ForeignKey("cases.id", ondelete="CASCADE")
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("case_id", sa.Integer, owner, nullable=False, index=True),
        sa.Column("destination", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("token", sa.Text),
        sa.Column("state", sa.Text, nullable=False, index=True),
        sa.Column("queued_at", sa.DateTime, nullable=False),
        sa.Column("due_at", sa.DateTime, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("error", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "accesses",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False),
        sa.Column("who", sa.Text, nullable=False),
        sa.Column("what", sa.Text, nullable=False),
        sa.Column("case_id", sa.Integer, index=True),
    )
    _fill(op.get_bind())


def _fill(connection: sa.Connection) -> None:
    headers = dict(stored_details(connection))
    listed = sa.text("SELECT id, file, patient_name, patient_id, accession FROM cases")
    stored = sa.text("SELECT analysis FROM results WHERE case_id = :id")
    update = sa.text(
        "UPDATE cases SET calls = :calls, study_uid = :uid, search_text = :words WHERE id = :id"
    )
    for case_id, file, name, patient_id, accession in connection.execute(listed).all():
        stated = FilmDetails(patient_name=name, patient_id=patient_id, accession=accession)
        details, calls = headers.get(case_id, stated), None
        # A damaged result has no calls, and must not stop the others from opening.
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            results = json.loads(connection.scalar(stored, {"id": case_id}))["findings"].values()
            calls = "".join(result["call"][0] if result else "-" for result in results)
        words = search_text(details, file)
        connection.execute(
            update, {"id": case_id, "calls": calls, "uid": details.study_uid, "words": words}
        )
