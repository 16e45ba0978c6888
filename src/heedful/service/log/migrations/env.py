"""Alembic's entry point. The connection, and its transaction, are the caller's."""

from alembic import context

context.configure(context.config.attributes["connection"], version_table="heedful_version")
context.run_migrations()
