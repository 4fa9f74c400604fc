"""Alembic migrations. A new store is created from the tables directly; a test holds the two ways equal."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection

from monitor_core.store.migrations.contents import upgrade_contents


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: Connection, revision: str | None = None) -> None:
    """Apply what is missing since that revision, inside the caller's transaction."""
    command.upgrade(configuration(connection), "head")
    # Contents are mended by the product's own code, which knows only the newest tables.
    if revision == "0001":
        upgrade_contents(connection)
