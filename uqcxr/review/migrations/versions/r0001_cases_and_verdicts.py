"""Cases, what each showed, its film, and append-only verdicts."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_SQLITE_GUARDS = (
    """CREATE TRIGGER verdicts_never_change BEFORE UPDATE ON verdicts
    BEGIN SELECT RAISE(ABORT, 'verdicts are append-only'); END""",
    """CREATE TRIGGER verdicts_go_only_with_their_case BEFORE DELETE ON verdicts
    WHEN EXISTS (SELECT 1 FROM cases WHERE id = OLD.case_id)
    BEGIN SELECT RAISE(ABORT, 'verdicts are append-only'); END""",
)
_POSTGRESQL_GUARDS = (
    """CREATE FUNCTION keep_verdict() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF TG_OP = 'UPDATE' OR EXISTS (SELECT 1 FROM cases WHERE id = OLD.case_id) THEN
            RAISE EXCEPTION 'verdicts are append-only';
        END IF;
        RETURN OLD;
    END $$""",
    """CREATE TRIGGER verdicts_are_append_only BEFORE UPDATE OR DELETE ON verdicts
    FOR EACH ROW EXECUTE FUNCTION keep_verdict()""",
)


def _case_id(*, primary_key: bool) -> sa.Column[int]:
    owner = sa.ForeignKey("cases.id", ondelete="CASCADE")
    return sa.Column(
        "case_id", sa.Integer, owner, primary_key=primary_key, index=not primary_key, nullable=False
    )


def upgrade() -> None:
    op.create_table(
        "cases",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("fingerprint", sa.Text, nullable=False, unique=True),
        sa.Column("sha256", sa.Text, index=True),
        sa.Column("file", sa.Text, nullable=False, index=True),
        sa.Column("is_dicom", sa.Boolean, nullable=False),
        sa.Column("received_at", sa.DateTime, nullable=False),
        sa.Column("bundle", sa.Text, nullable=False),
        sa.Column("expected_flag_rate", sa.Double),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("is_lateral", sa.Boolean, nullable=False),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("urgency", sa.Double, nullable=False),
        sa.Column("is_signed", sa.Boolean, nullable=False),
        sa.Column("patient_name", sa.Text),
        sa.Column("patient_id", sa.Text),
        sa.Column("accession", sa.Text),
        sa.Column("age_years", sa.Double),
        sa.Column("sex", sa.Text),
        sa.Column("study_date", sa.Date),
        sa.Column("view", sa.Text),
        sa.Column("patient_key", sa.Text, index=True),
        sa.Column("study_key", sa.Text, index=True),
        sa.Column("tags", sa.Text, nullable=False),
        sa.Column("search_text", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_cases_turn", "cases", ["is_signed", sa.text("urgency DESC"), "id", "queue"])
    op.create_table(
        "results",
        _case_id(primary_key=True),
        sa.Column("analysis", sa.Text, nullable=False),
        sa.Column("thumbnail", sa.LargeBinary),
    )
    op.create_table(
        "films",
        _case_id(primary_key=True),
        sa.Column("heatmaps", sa.LargeBinary),
        sa.Column("original", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "verdicts",
        sa.Column("id", sa.Integer, primary_key=True),
        _case_id(primary_key=False),
        sa.Column("token", sa.Text, nullable=False, unique=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("undoes", sa.Text, index=True),
        sa.Column("reader", sa.Text, nullable=False),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.Column("bundle", sa.Text, nullable=False),
        sa.Column("marks", sa.JSON, nullable=False),
        sa.Column("note", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    for guard in _SQLITE_GUARDS if op.get_bind().dialect.name == "sqlite" else _POSTGRESQL_GUARDS:
        op.execute(guard)
