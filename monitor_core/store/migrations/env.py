"""Alembic runs this file for each command."""

from alembic import context

from monitor_core.store.database import VERSION_TABLE
from monitor_core.store.schema import metadata

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
