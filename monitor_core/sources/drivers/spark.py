"""Spark SQL through Spark Connect, which Databricks speaks too."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

import pyarrow as pa
from sqlalchemy import URL

from monitor_core.deadlines import CONNECT_TIME, deadline
from monitor_core.errors import DataError, UnavailableError, require
from monitor_core.sources.base import ColumnType, without_values
from monitor_core.sources.drivers.distributed import Distributed
from monitor_core.sources.value_types import ValueType

_TYPES: dict[str, ValueType] = {
    **dict.fromkeys(("byte", "short", "integer", "long", "float", "double", "decimal"), "number"),
    **dict.fromkeys(("string", "varchar", "char"), "text"),
    "boolean": "boolean",
    "timestamp": "instant",
    "timestamp_ntz": "local time",
    "date": "date",
    "void": "empty",
}
# SQLSTATE classes of a wrong query or wrong data: feature, cardinality, data, syntax or access.
_LASTING = ("0A", "21", "22", "42")
# By default the client tries a server that is down for ten minutes.
_RETRIES = 4


class Spark(Distributed):
    dialect = "spark"

    def __init__(self, url: URL, timezone: str, limit: timedelta) -> None:
        super().__init__()
        self._shown, self._limit = URL.create("sc", host=url.host, port=url.port).render_as_string(), limit
        address = f"{self._shown}/{url.database or ''}"
        with warnings.catch_warnings():
            # It warns of pandas 3, and only Arrow is used here.
            warnings.simplefilter("ignore")
            self._errors = require("pyspark.errors", extra="spark")
            with self._translated():
                self._session = require("pyspark.sql.connect.session", extra="spark").SparkSession(address)
                retries = require("pyspark.sql.connect.client.retries", extra="spark")
                self._session.client.set_retry_policies([retries.DefaultPolicy(max_retries=_RETRIES)])
            with self._talking():
                self._session.conf.set("spark.sql.session.timeZone", timezone)
                # Otherwise ${...} in a value would be replaced, and a backslash read in one of two ways.
                self._session.conf.set("spark.sql.variable.substitute", "false")
                self._session.conf.set("spark.sql.parser.escapedStringLiterals", "false")

    def close(self) -> None:
        with suppress(UnavailableError), deadline(CONNECT_TIME, sever=self._sever):
            self._session.stop()

    def as_of_now(self, table: str) -> str:
        # Delta refuses a time after its last commit, so it is asked for its version. Iceberg takes a time.
        with suppress(DataError):
            return f"VERSION AS OF {int(self.fetch(f'DESCRIBE HISTORY {table} LIMIT 1')['version'][0].as_py())}"
        return f"TIMESTAMP AS OF '{self.fetch('SELECT CURRENT_TIMESTAMP()').column(0)[0].as_py()}'"

    def describe(self, relation: str) -> dict[str, ColumnType]:
        with self._talking():
            schema = self._session.sql(f"SELECT * FROM {relation} AS log").schema
        kinds = {field.name: field.dataType.typeName() for field in schema}
        return {
            name: ColumnType(_TYPES.get(kind, "other"), "DOUBLE" if kind == "decimal" else None)
            for name, kind in kinds.items()
        }

    def fetch(self, sql: str) -> pa.Table:
        with self._talking():
            return self._session.sql(sql).toArrow()

    def _sever(self) -> None:
        # The client's own `close` first waits for the server, and gRPC would reopen a socket that was shut down.
        self._session.client._channel.close()
        self._session.release_session_on_close = False

    @contextmanager
    def _talking(self) -> Iterator[None]:
        with deadline(self._limit, cancel=self._session.interruptAll, sever=self._sever), self._translated():
            yield

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except self._errors.PySparkException as error:
            # What follows is the query's plan or the server's stack.
            cause = re.split(r" SQLSTATE|\n", str(error).strip())[0]
            lasting = isinstance(error, self._errors.AnalysisException) or (error.getSqlState() or "").startswith(
                _LASTING
            )
            if (error.getSqlState() or "").startswith("22"):
                cause = re.sub(r"'.*'", "(a value)", cause)
            raise (DataError if lasting else UnavailableError)(
                f"Cannot read {self._shown}: {without_values(cause)}"
            ) from None
