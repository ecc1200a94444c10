"""Alembic runs this, on the connection that `database.py` hands it."""

from alembic import context

from uqcxr.review.schema import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
