"""PostgreSQL through ADBC, which streams Arrow about five times faster than a row-by-row driver."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from urllib.parse import quote, urlencode

import pyarrow as pa
from sqlalchemy import URL

from monitor_core.config.sources import Place
from monitor_core.deadlines import CONNECT_TIME, Sockets, deadline, too_slow
from monitor_core.errors import DataError, UnavailableError, require
from monitor_core.hashing import digest
from monitor_core.sources.base import ColumnType, Warehouse, is_of_a_value, text_literal, without_values
from monitor_core.sources.value_types import plain_type

# SQLSTATE classes of a wrong query or wrong data: feature, cardinality, data, read-only, schema, syntax or access.
_LASTING = ("0A", "21", "22", "25", "3F", "42")
_CASTS = {
    "numeric": ColumnType("number", "DOUBLE PRECISION"),
    "money": ColumnType("other"),
    **dict.fromkeys(("uuid", "bpchar", "citext", "inet"), ColumnType("text", "TEXT")),
}

# Only a plain table on a primary has counters that see every change. A rewrite or TRUNCATE gives it a new file, and
# the times show a reset of the counters, as after a crash.
_COUNTERS = """
SELECT pg_stat_get_tuples_inserted(c.oid), pg_stat_get_tuples_updated(c.oid), pg_stat_get_tuples_deleted(c.oid),
  c.relfilenode::BIGINT, c.relnatts::BIGINT, pg_postmaster_start_time()::TEXT, b.stats_reset::TEXT, d.stats_reset::TEXT
FROM pg_class AS c, pg_stat_bgwriter AS b, pg_stat_database AS d
WHERE c.oid = to_regclass({table}) AND c.relkind = 'r' AND NOT c.relhassubclass AND d.datname = current_database()
  AND NOT pg_is_in_recovery() AND current_setting('track_counts') = 'on'"""


class PostgreSQL(Warehouse):
    """All queries share one read-only transaction, and so one snapshot."""

    dialect = "postgres"

    def __init__(self, url: URL, timezone: str, limit: timedelta, watched: Iterable[Place] = ()) -> None:
        self._limit = limit
        driver = require("adbc_driver_postgresql", extra="postgres")
        # The low-level interface, because the DB-API one imports pandas.
        self._adbc = require("adbc_driver_manager", extra="postgres")
        self._shown = url.render_as_string()
        self._sockets = Sockets(url.port)
        with self._talking():
            self._database = driver.connect(_libpq_uri(url))
            self._connection = self._adbc.AdbcConnection(self._database)
        self._sockets.settle()
        # Before the snapshot, so that a change which this run cannot see is still news to the next.
        self._counters = {place.table: self._read_counters(place) for place in watched if place.table}
        self.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        self.execute(f"SET LOCAL TimeZone = {text_literal(timezone)}")
        self.execute(f"SET LOCAL statement_timeout = {timeout_milliseconds(limit)}")
        # Compiling a query with hundreds of expressions takes longer than it saves.
        self.execute("SET LOCAL jit = off")

    def close(self) -> None:
        self._connection.close()
        self._database.close()

    def execute(self, sql: str) -> None:
        with self._talking(), self._adbc.AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            statement.execute_update()

    def fetch(self, sql: str) -> pa.Table:
        with self._talking(), self._adbc.AdbcStatement(self._connection) as statement:
            statement.set_sql_query(sql)
            stream, _ = statement.execute_query()
            with pa.RecordBatchReader.from_stream(stream) as reader:
                return reader.read_all()

    def describe(self, relation: str) -> dict[str, ColumnType]:
        # A baseline's table may be gone, and that must not spoil the transaction for the rest of the run.
        self.execute("SAVEPOINT describing")
        try:
            schema = self.fetch(f"SELECT * FROM {relation} AS log LIMIT 0").schema
        except DataError:
            self.execute("ROLLBACK TO describing")
            raise
        return {field.name: _column_type(field) for field in schema}

    def change_counter(self, place: Place, *, inserts: bool) -> str | None:
        counters = self._counters.get(place.table or "")
        return digest(counters if inserts else counters[1:]) if counters else None

    def _read_counters(self, place: Place) -> list[object]:
        """None where the server only speaks PostgreSQL's protocol, or the role may not ask."""
        try:
            table = self.fetch(_COUNTERS.format(table=text_literal(self.relation(place))))
        except (DataError, UnavailableError):
            return []
        return [value for column in table.columns for value in column.to_pylist()]

    def table_name(self, written: str) -> str:
        """As written if there is such a name, else folded to lower case as PostgreSQL would."""
        if written == written.lower():
            return self.quote(written)
        name = text_literal(written)
        exists = (
            f"SELECT 1 FROM pg_class WHERE relname = {name} UNION SELECT 1 FROM pg_namespace WHERE nspname = {name}"
        )
        return self.quote(written if self.fetch(exists).num_rows else written.lower())

    @contextmanager
    def _talking(self) -> Iterator[None]:
        """The server stops a slow query itself, so only one that has gone silent is cut off."""
        with deadline(self._limit, sever=self._sockets.sever), self._translated():
            yield

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (self._adbc.Error, pa.ArrowException, OSError) as error:
            if "statement timeout" in str(error):
                raise too_slow(self._limit) from None
            cause = re.sub(r"^.*?(ERROR:|Failed to connect:)", "", str(error), count=1, flags=re.DOTALL)
            # An error in the middle of a stream comes from Arrow, with no SQLSTATE.
            lasting = (getattr(error, "sqlstate", None) or "").startswith(_LASTING) or is_of_a_value(cause)
            raise (DataError if lasting else UnavailableError)(
                f"Cannot read {self._shown}: {without_values(cause)}"
            ) from None


def timeout_milliseconds(limit: timedelta) -> int:
    """For statement_timeout, which is a 32-bit number."""
    return min(round(limit.total_seconds() * 1000), 2**31 - 1)


def _column_type(field: pa.Field) -> ColumnType:
    name = (field.metadata or {}).get(b"POSTGRESQL:type", b"").decode() or getattr(field.type, "type_name", "")
    values = plain_type(field.type)
    # An enum arrives as text, but does not compare or sort as text.
    return _CASTS.get(name) or ColumnType(values, "TEXT" if values == "text" and name != "text" else None)


def _libpq_uri(url: URL) -> str:
    """libpq reads %20 but not + as a space, so SQLAlchemy's own rendering would spoil some options."""
    parameters = {
        "host": url.host,
        "port": url.port,
        "user": url.username,
        "password": url.password,
        "dbname": url.database,
        "connect_timeout": CONNECT_TIME.seconds,
        "fallback_application_name": "driftline",
        **{key: ",".join(values) for key, values in url.normalized_query.items()},
    }
    return "postgresql://?" + urlencode({key: value for key, value in parameters.items() if value}, quote_via=quote)
