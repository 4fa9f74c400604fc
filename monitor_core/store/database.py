"""Opens the store, brings its tables up to date, and hands out transactions."""

import math
import os
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError

from monitor_core.errors import ConfigError, DataError, UnavailableError, require
from monitor_core.store.schema import metadata
from monitor_core.store.schema.runs import MEASUREMENTS_VIEW, RESULTS_VIEW
from monitor_core.urls import database_url

DEFAULT_FILE = "driftline.db"
VERSION_TABLE = "driftline_version"
# Every migration, oldest first. Listing them here spares an ordinary run the import of Alembic.
REVISIONS = ("0001", "0002", "0003")

_LOCK_SECONDS = 300
_POLL_SECONDS = 0.05
IDLE_SECONDS = 60
"""After so long without a word from a writer, PostgreSQL ends its transaction and frees its lock."""
LONG_SECONDS = 3600
_version = sa.Table(VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


def store_url(given: str | os.PathLike[str] | None = None) -> sa.URL:
    """The store's URL: the one given, else DRIFTLINE_STORE, else a SQLite file in the working folder."""
    text = os.fspath(given or os.environ.get("DRIFTLINE_STORE") or DEFAULT_FILE)
    if "://" not in text:
        return sa.URL.create("sqlite", database=str(Path(text).expanduser().absolute()))
    url = database_url(text, "The store's URL")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise ConfigError(f"The store must be SQLite or PostgreSQL, not {url.get_backend_name()}.")
    return url


class Store:
    """An open store whose tables are current. Without `migrate` it is left as it is found."""

    def __init__(self, url: str | os.PathLike[str] | None = None, *, migrate: bool = True) -> None:
        self.url = store_url(url)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._engine = _sqlite(self.url) if self.is_sqlite else _postgresql(self.url)
        try:
            if migrate:
                self._migrate()
        except BaseException:
            self.close()
            raise

    @classmethod
    def existing(cls, url: str | os.PathLike[str] | None = None) -> Self:
        """For readers, to whom a mistyped path must not look like an empty store."""
        place = store_url(url)
        if place.get_backend_name() == "sqlite" and not Path(place.database or "").is_file():
            raise ConfigError(f"There is no store at {place.database}. Name one with --store, or run a monitor first.")
        return cls(url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent view of the store."""
        with self._connection() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
            )
            yield connection

    @contextmanager
    def writing(self, monitor: str, *, idle: float = IDLE_SECONDS, is_long: bool = False) -> Iterator[sa.Connection]:
        """One transaction, all or nothing, during which nobody else writes for this monitor.

        The writer may pause for `idle` seconds. With `is_long` a statement may pass over the whole store.
        """
        with self._connection() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                self._lock(connection, monitor, idle, LONG_SECONDS if is_long else None)
            yield connection
            connection.commit()

    def overwrite_deleted(self) -> None:
        """SQLite leaves deleted rows in the file's free pages. It cannot be rebuilt while others use it."""
        if self.is_sqlite:
            with suppress(UnavailableError), self._connection() as connection:
                connection.exec_driver_sql("VACUUM")

    def _lock(self, connection: sa.Connection, monitor: str, idle: float, patience: float | None) -> None:
        """By polling, since a server that waits for a lock cannot be told from one that has gone silent."""
        driver: Any = connection.connection.driver_connection
        driver.patience = patience or driver.patience
        limits = {"idle_in_transaction_session_timeout": idle, "statement_timeout": driver.patience + IDLE_SECONDS}
        for name, seconds in limits.items():
            connection.exec_driver_sql(f"SET LOCAL {name} = {math.ceil(seconds * 1000)}")
        lock = sa.select(sa.func.pg_try_advisory_xact_lock(zlib.crc32(f"driftline/{monitor}".encode())))
        give_up = time.monotonic() + _LOCK_SECONDS
        while not connection.scalar(lock):
            if time.monotonic() > give_up:
                raise UnavailableError(
                    f"Cannot use the store {self.url}: another run has held its lock for {_LOCK_SECONDS} s."
                )
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise UnavailableError(f"Cannot use the store {self.url}: {error.orig}") from None
        except self._engine.dialect.loaded_dbapi.Error as error:
            # Measurements go straight through the driver.
            raise UnavailableError(f"Cannot use the store {self.url}: {error}") from None

    def _migrate(self) -> None:
        with self.reading() as connection:
            if self.revision(connection) == REVISIONS[-1]:
                return
        with self.writing("", idle=LONG_SECONDS, is_long=True) as connection:
            revision = self.revision(connection)
            if revision is None:
                metadata.create_all(connection, checkfirst=False)
                connection.exec_driver_sql(MEASUREMENTS_VIEW)
                connection.exec_driver_sql(RESULTS_VIEW)
                _version.create(connection)
                connection.execute(_version.insert().values(version_num=REVISIONS[-1]))
            elif revision != REVISIONS[-1]:
                from monitor_core.store.migrations import upgrade

                upgrade(connection, revision)
        if revision not in (None, REVISIONS[-1]):
            self.overwrite_deleted()

    def revision(self, connection: sa.Connection) -> str | None:
        if not sa.inspect(connection).has_table(VERSION_TABLE):
            return None
        revision: str = connection.execute(_version.select()).scalar_one()
        if revision not in REVISIONS:
            raise DataError(
                f"The store {self.url} has format {revision}, from a newer Driftline; this one reads up to "
                f"{REVISIONS[-1]}. Upgrade Driftline."
            )
        return revision


def _sqlite(url: sa.URL) -> sa.Engine:
    # With no isolation level the driver starts no transaction itself, so BEGIN IMMEDIATE and DDL stay ours.
    engine = sa.create_engine(url, connect_args={"timeout": _LOCK_SECONDS, "isolation_level": None})
    sa.event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA foreign_keys = ON"))
    return engine


def _postgresql(url: sa.URL) -> sa.Engine:
    require("psycopg", extra="postgres")
    from monitor_core.store.postgresql import engine

    return engine(url)
