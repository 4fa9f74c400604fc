"""Snowflake through its own connector."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import pyarrow as pa
from sqlalchemy import URL

from monitor_core.deadlines import GRACE_SECONDS, allowed_seconds, too_slow
from monitor_core.errors import DataError, UnavailableError, require
from monitor_core.sources.base import ColumnType, without_values
from monitor_core.sources.drivers.distributed import Distributed
from monitor_core.sources.value_types import ValueType

_TYPES: dict[str, ValueType] = {
    "FIXED": "number",
    "REAL": "number",
    "TEXT": "text",
    "BOOLEAN": "boolean",
    "DATE": "date",
    "TIMESTAMP_NTZ": "local time",
    "TIMESTAMP_LTZ": "instant",
    "TIMESTAMP_TZ": "instant",
}
_LOGIN_SECONDS = 30
_TIMED_OUT = 630


class Snowflake(Distributed):
    dialect = "snowflake"

    def __init__(self, url: URL, timezone: str, limit: timedelta) -> None:
        super().__init__()
        self._shown, self._limit = url.set(query={}).render_as_string(), limit
        self._connector = require("snowflake.connector", extra="snowflake")
        database, _, schema = (url.database or "").partition("/")
        given = {"account": url.host, "user": url.username, "password": url.password, "database": database}
        options = {key: value for key, value in {**given, "schema": schema, **url.query}.items() if value}
        session = {
            "TIMEZONE": timezone,
            "STATEMENT_TIMEOUT_IN_SECONDS": math.ceil(limit.total_seconds()),
            "QUERY_TAG": "driftline",
            "CLIENT_TELEMETRY_ENABLED": False,
        }
        # Left to itself, the connector polls and retries a query for ever.
        seconds = math.ceil(allowed_seconds(limit) or 0)
        limits = {"login_timeout": min(seconds or _LOGIN_SECONDS, _LOGIN_SECONDS), "request_timeout": _LOGIN_SECONDS}
        limits["query_timeout"] = seconds and seconds + math.ceil(GRACE_SECONDS)
        with self._translated():
            self._connection = self._connector.connect(**limits | options, session_parameters=session)

    def close(self) -> None:
        with suppress(self._connector.Error):
            self._connection.close()

    def table_name(self, written: str) -> str:
        """Folded to upper case, as Snowflake would."""
        return self.quote(written.upper())

    def as_of_now(self, table: str) -> str:
        now = self.fetch("SELECT CURRENT_TIMESTAMP(3)").column(0)[0].as_py()
        return f"AT(TIMESTAMP => {self.time_literal(now)})"

    def describe(self, relation: str) -> dict[str, ColumnType]:
        names = require("snowflake.connector.constants", extra="snowflake").FIELD_ID_TO_NAME
        with self._translated(), self._connection.cursor() as cursor:
            columns = [(one, names[one.type_code]) for one in cursor.describe(f"SELECT * FROM {relation} AS log")]
        return {
            one.name: ColumnType(_TYPES.get(kind, "other"), "DOUBLE" if kind == "FIXED" and one.scale else None)
            for one, kind in columns
        }

    def fetch(self, sql: str) -> pa.Table:
        with self._translated(), self._connection.cursor() as cursor:
            # Each part of a result has the narrowest types that hold its own values.
            parts = list(cursor.execute(sql).fetch_arrow_batches(force_microsecond_precision=True))
            names = [column.name for column in cursor.description]
        empty = pa.table([pa.nulls(0)] * len(names), names)
        return pa.concat_tables(parts, promote_options="permissive") if parts else empty

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except self._connector.Error as error:
            if error.errno == _TIMED_OUT:
                raise too_slow(self._limit) from None
            kind = DataError if isinstance(error, self._connector.ProgrammingError) else UnavailableError
            raise kind(f"Cannot read {self._shown}: {without_values(str(error.msg))}") from None
