"""Opens the warehouse that a monitor names."""

from contextlib import ExitStack

import sqlalchemy as sa

from monitor_core.config.fields import Connections
from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Place
from monitor_core.errors import ConfigError
from monitor_core.sources.base import Warehouse
from monitor_core.sources.drivers.alchemy import Alchemy
from monitor_core.sources.drivers.bigquery import BigQuery
from monitor_core.sources.drivers.embedded import Embedded
from monitor_core.sources.drivers.mysql import MySQL
from monitor_core.sources.drivers.postgresql import PostgreSQL
from monitor_core.sources.drivers.snowflake import Snowflake
from monitor_core.sources.drivers.spark import Spark
from monitor_core.sources.drivers.trino import Trino
from monitor_core.sources.files.csv_types import Hints
from monitor_core.urls import database_url


class Warehouses(ExitStack):
    """A monitor's warehouse, and for a database source, the embedded one that reads a baseline's files."""

    def __init__(
        self, monitor: Monitor, connections: Connections | None = None, source: Warehouse | None = None
    ) -> None:
        super().__init__()
        self._monitor = monitor
        self.connections = connections
        self.source = self.enter_context(source or connect(monitor, connections))

    def holding(self, place: Place) -> Warehouse:
        if place.path and not isinstance(self.source, Embedded):
            return self.enter_context(_embedded(self._monitor))
        return self.source


def connect(monitor: Monitor, connections: Connections | None = None) -> Warehouse:
    if monitor.source.path:
        return _embedded(monitor)
    url = source_url(monitor, connections)
    backend, limit = url.get_backend_name(), monitor.source.timeout
    if backend == "duckdb":
        return _embedded(monitor, None if url.database == ":memory:" else url.database)
    if backend in ("postgresql", "postgres"):
        return PostgreSQL(url, monitor.timezone, limit, [monitor.source, monitor.labels, *monitor.baselines])
    if backend in ("mysql", "mariadb"):
        return MySQL(url, limit)
    if backend == "sc":
        return Spark(url, monitor.timezone, limit)
    if backend == "trino":
        return Trino(url, monitor.timezone, limit)
    if backend == "snowflake":
        return Snowflake(url, monitor.timezone, limit)
    return BigQuery(url, limit) if backend == "bigquery" else Alchemy(url, limit)


def _embedded(monitor: Monitor, database: str | None = None) -> Embedded:
    limit = monitor.source.timeout
    return Embedded(monitor.timezone, database, hints=Hints.of(monitor), limit=limit, memory_mb=monitor.memory_mb)


def source_url(monitor: Monitor, connections: Connections | None) -> sa.URL:
    source = monitor.source
    if source.connection and connections is None:
        raise ConfigError(
            f"source.connection: {source.connection!r} is an Airflow connection, and Airflow is not installed here. "
            "Install the 'airflow' extra, or give source.url."
        )
    text = connections(source.connection) if source.connection and connections else str(source.url)
    return database_url(text, "source.url")
