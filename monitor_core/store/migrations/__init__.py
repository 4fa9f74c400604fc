"""Alembic migrations. A new store is created from the tables directly; a test holds the two ways equal."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection


def configuration(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(connection: Connection) -> None:
    """Apply what is missing, inside the caller's transaction."""
    command.upgrade(configuration(connection), "head")
