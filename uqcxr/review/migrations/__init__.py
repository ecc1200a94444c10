"""Alembic's history of the worklist. A released revision is never edited."""
