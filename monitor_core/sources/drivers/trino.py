"""Trino through its own client."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import pyarrow as pa
from sqlalchemy import URL

from monitor_core.deadlines import Sockets, deadline
from monitor_core.errors import ConfigError, DataError, UnavailableError, require
from monitor_core.sources.base import ColumnType, without_values
from monitor_core.sources.drivers.distributed import Distributed
from monitor_core.sources.value_types import plain_type

_BATCH_ROWS = 20_000
_ARROW = {
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), pa.int64()),
    **dict.fromkeys(("varchar", "char"), pa.string()),
    "real": pa.float32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
    "unknown": pa.null(),
}
_CASTS = {"decimal": ColumnType("number", "DOUBLE"), **dict.fromkeys(("uuid", "char"), ColumnType("text", "VARCHAR"))}


class Trino(Distributed):
    dialect = "trino"

    def __init__(self, url: URL, timezone: str, limit: timedelta) -> None:
        super().__init__()
        self._shown, self._limit = url.set(query={}).render_as_string(), limit
        self._errors = require("trino.exceptions", extra="trino")
        try:
            _, options = require("trino.sqlalchemy.dialect", extra="trino").TrinoDialect().create_connect_args(url)
        except ValueError as error:
            raise ConfigError(f"source.url: {error}. Write it like trino://user@host:8080/catalog/schema.") from None
        if "auth" in options:
            options.setdefault("http_scheme", "https")
        defaults = {"user": "driftline", "source": "driftline"}
        self._connection = require("trino.dbapi", extra="trino").connect(**defaults | options, timezone=timezone)
        self._sockets = Sockets(self._connection.port)

    def close(self) -> None:
        self._connection.close()

    def as_of_now(self, table: str) -> str:
        # Iceberg refuses a time that is not in the past.
        now = self.fetch("SELECT CURRENT_TIMESTAMP - INTERVAL '0.001' SECOND").column(0)[0].as_py()
        return f"FOR TIMESTAMP AS OF {self.time_literal(now)}"

    def describe(self, relation: str) -> dict[str, ColumnType]:
        cursor = self._connection.cursor()
        with self._talking(cursor):
            cursor.execute(f"SELECT * FROM {relation} AS log LIMIT 0").fetchall()
            kinds = {column.name: _kind(column.type_code) for column in cursor.description}
        return {
            name: _CASTS.get(kind) or ColumnType(plain_type(_ARROW[kind]) if kind in _ARROW else "other")
            for name, kind in kinds.items()
        }

    def fetch(self, sql: str) -> pa.Table:
        cursor, batches = self._connection.cursor(), []
        with self._talking(cursor):
            cursor.execute(sql)
            kinds = {column.name: _ARROW.get(_kind(column.type_code)) for column in cursor.description}
            while rows := cursor.fetchmany(_BATCH_ROWS):
                columns = zip(zip(*rows, strict=True), kinds.values(), strict=True)
                # Arrays, maps and the like are never measured, and have no one Arrow type.
                batches.append(
                    [
                        pa.array(values if kind else map(_as_text, values), kind or pa.string())
                        for values, kind in columns
                    ]
                )
        types = [kind or pa.string() for kind in kinds.values()]
        return pa.table(
            [pa.chunked_array([batch[at] for batch in batches], kind) for at, kind in enumerate(types)], list(kinds)
        )

    @contextmanager
    def _talking(self, cursor: Any) -> Iterator[None]:
        with deadline(self._limit, cancel=cursor.cancel, sever=self._sockets.sever), self._translated():
            yield

    @contextmanager
    def _translated(self) -> Iterator[None]:
        errors = self._errors
        try:
            yield
        except errors.TrinoQueryError as error:
            kind = DataError if isinstance(error, errors.TrinoUserError) else UnavailableError
            raise kind(f"Cannot read {self._shown}: {without_values(error.message)}") from None
        except (errors.Error, errors.HttpError, OSError) as error:
            raise UnavailableError(f"Cannot read {self._shown}: {error}") from None


def _kind(declared: str) -> str:
    """A type without its length or precision."""
    name, _, rest = declared.partition("(")
    return f"{name} with time zone" if name == "timestamp" and rest.endswith("with time zone") else name


def _as_text(value: object) -> str | None:
    return None if value is None else str(value)
