"""A window as a query that Great Expectations can run in the warehouse, on a connection of its own."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from monitor_core.config.fields import Connections
from monitor_core.sources.connecting import source_url
from monitor_core.sources.drivers.postgresql import timeout_milliseconds
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.windows import Window

# Great Expectations has SQLAlchemy compile the text twice, which doubles a % and takes :name for a parameter.
_SPOILT = re.compile(r"%|(?<![:\w]):\w")
# Its SQL checks fail on DuckDB, and Spark Connect has no SQLAlchemy dialect.
_NO_SQL = ("duckdb", "spark")


class Query(NamedTuple):
    url: str
    options: dict[str, Any]
    text: str


def window_query(log: Log, fields: Sequence[Field], window: Window, connections: Connections | None) -> Query | None:
    """None where it would not work, as on DuckDB, or would not give exactly the window's rows."""
    monitor, warehouse = log.monitor, log.warehouse
    if warehouse.dialect in _NO_SQL or (log.timestamps and log.timestamps.is_text):
        return None
    if monitor.labels.missing_means is not None and log.label in fields:
        return None
    names = ", ".join(f"c{at} AS {warehouse.quote(field.name)}" for at, field in enumerate(fields)) or "c0"
    rows = log.select([field.sql for field in fields] or ["1"], [window], labels=log.label in fields)
    if _SPOILT.search(text := f"SELECT {names} FROM ({rows}) driftline_window"):
        return None
    url, options = source_url(monitor, connections), dict[str, Any]()
    if warehouse.dialect == "postgres":
        given = " ".join(url.normalized_query.get("options", ()))
        settings = f"{given} -c default_transaction_read_only=on -c TimeZone={monitor.timezone}"
        settings += f" -c statement_timeout={timeout_milliseconds(monitor.source.timeout)}"
        url, options = url.set(drivername="postgresql+psycopg"), {"connect_args": {"options": settings}}
    elif warehouse.dialect == "sqlite":
        options = {"pool_events": [(lambda connection, _: connection.execute("PRAGMA query_only = ON"), "connect")]}
    return Query(sa.URL.render_as_string(url, hide_password=False), options, text)
