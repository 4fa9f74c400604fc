"""Any other database that SQLAlchemy can reach, SQLite among them, read row by row."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from hashlib import md5
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.exc import DBAPIError, NoSuchModuleError, NoSuchTableError, OperationalError

from monitor_core.config.sources import Place
from monitor_core.deadlines import CONNECT_TIME, Sockets, deadline
from monitor_core.errors import ConfigError, DataError, DriftlineError, UnavailableError
from monitor_core.sources.base import ColumnType, Warehouse, without_values
from monitor_core.sources.value_types import ValueType

_BATCH_ROWS = 50_000
_SAMPLE_ROWS = 1000
_SQLITE_LOCK_SECONDS = 60
_PYTHON_TYPES: dict[type, ValueType] = {
    bool: "boolean",
    int: "number",
    float: "number",
    Decimal: "number",
    str: "text",
    UUID: "text",
    date: "date",
}


class Alchemy(Warehouse):
    can_push_down = False

    def __init__(self, url: sa.URL, limit: timedelta) -> None:
        self._limit = limit
        self.dialect = url.get_backend_name()
        self._shown = url.render_as_string()
        self._tables: dict[str, str] = {}
        is_sqlite = self.dialect == "sqlite"
        if is_sqlite and not Path(url.database or "").is_file():
            raise DataError(f"There is no SQLite database at {url.database}. Check source.url.")
        try:
            options = {"timeout": _SQLITE_LOCK_SECONDS, "isolation_level": None} if is_sqlite else {}
            self._engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=options)
        except (NoSuchModuleError, ImportError) as error:
            raise ConfigError(f"source.url: Install the SQLAlchemy driver for {url.drivername} ({error}).") from None
        self._sockets = Sockets(url.port)
        with deadline(CONNECT_TIME, sever=self._sockets.sever, error=self._no_answer), self._translated():
            # With no parameters, drivers leave a % in the SQL alone.
            self._connection = self._engine.connect().execution_options(no_parameters=True)
            if is_sqlite:
                driver: Any = self._connection.connection.driver_connection
                driver.create_function(
                    "MD5", 1, lambda text: md5(str(text).encode(), usedforsecurity=False).hexdigest()
                )
            for statement in self._session_settings():
                self._connection.exec_driver_sql(statement)
        self._sockets.settle()

    def _session_settings(self) -> list[str]:
        return ["PRAGMA query_only = ON", "BEGIN"] if self.dialect == "sqlite" else []

    def close(self) -> None:
        with suppress(UnavailableError), deadline(CONNECT_TIME, sever=self._sockets.sever), self._translated():
            self._connection.close()
        self._engine.dispose()

    def quote(self, name: str) -> str:
        preparer = self._engine.dialect.identifier_preparer
        # Where the database folds names to upper case, the dialect reports them in lower case, to be left unquoted.
        quoted = (
            preparer.quote(name) if self._engine.dialect.requires_name_normalize else preparer.quote_identifier(name)
        )
        return quoted.replace("%%", "%") if quoted.count("%") > name.count("%") else quoted

    def relation(self, place: Place) -> str:
        relation = super().relation(place)
        if place.table:
            self._tables[relation] = place.table
        return relation

    def time_literal(self, moment: date | datetime) -> str:
        return self._render(sa.literal(moment))

    def limited(self, select: str, rows: int) -> str:
        if self.dialect == "mssql":
            return select.replace("SELECT", f"SELECT TOP {rows}", 1)
        return f"{select} FETCH FIRST {rows} ROWS ONLY" if self.dialect == "oracle" else super().limited(select, rows)

    def as_text(self, sql: str) -> str:
        return f"CAST({sql} AS VARCHAR(4000))"

    def as_integer(self, sql: str) -> str:
        return f"CAST({sql} AS DECIMAL(19, 0))" if self.dialect != "sqlite" else super().as_integer(sql)

    def is_finite(self, sql: str) -> str:
        return f"{sql} IS NOT NULL"

    def digest(self, sql: str) -> str | None:
        return super().digest(sql) if self.dialect == "sqlite" else None

    def literal(self, text: str) -> str:
        rendered = self._render(sa.literal(text))
        return rendered.replace("%%", "%") if rendered.count("%") > text.count("%") else rendered

    def describe(self, relation: str) -> dict[str, ColumnType]:
        """Types come from values, since drivers' type codes have no common meaning and SQLite has none."""
        source = sa.text(f"{relation} log".replace(":", r"\:"))
        with self._talking():
            result = self._connection.execute(sa.select(sa.text("*")).select_from(source).limit(_SAMPLE_ROWS))
            told = self._told_by_driver(result.cursor.description)
            names, rows = list(result.keys()), result.all()
            types = {}
            for at, name in enumerate(names):
                values = [row[at] for row in rows if row[at] is not None]
                if not values and len(rows) == _SAMPLE_ROWS:
                    column = sa.literal_column(self.quote(name), sa.types.NullType())
                    later = sa.select(column).select_from(source).where(column.is_not(None)).limit(_SAMPLE_ROWS)
                    values = list(self._connection.scalars(later))
                types[name] = ColumnType(_type_of(values))
            return types | told | self._declared(relation)

    def fetch(self, sql: str) -> pa.Table:
        with self._talking():
            result = self._connection.exec_driver_sql(sql)
            names = list(result.keys())
            batches = [list(map(_array, zip(*rows, strict=True))) for rows in result.partitions(_BATCH_ROWS)]
        columns = [_joined([batch[at] for batch in batches]) for at in range(len(names))]
        return pa.Table.from_arrays(columns, names)

    def _told_by_driver(self, description: Sequence[Sequence[Any]]) -> dict[str, ColumnType]:
        """The types that values do not show."""
        return {}

    def _declared(self, relation: str) -> dict[str, ColumnType]:
        """Booleans and JSON, which some databases hand over as plain numbers and text."""
        if relation not in self._tables:
            return {}
        schema, _, table = self._tables[relation].rpartition(".")
        try:
            columns = sa.inspect(self._connection).get_columns(table, schema or None)
        except NoSuchTableError:
            return {}
        return {
            column["name"]: ColumnType("boolean" if isinstance(column["type"], sa.Boolean) else "other")
            for column in columns
            if isinstance(column["type"], sa.Boolean | sa.JSON)
        }

    def _render(self, expression: sa.ColumnElement[Any]) -> str:
        return str(expression.compile(self._engine, compile_kwargs={"literal_binds": True}))

    def _no_answer(self, limit: timedelta) -> UnavailableError:
        return UnavailableError(f"Cannot read {self._shown}: it did not answer within {limit.seconds} seconds.")

    @contextmanager
    def _talking(self) -> Iterator[None]:
        # The DB-API has no way to stop a query, but these are the names that drivers have for one.
        driver = self._connection.connection.driver_connection
        cancel = getattr(driver, "interrupt", None) or getattr(driver, "cancel", None)
        with deadline(self._limit, cancel=cancel, sever=self._sockets.sever), self._translated():
            yield

    def _error(self, error: DBAPIError) -> DriftlineError:
        # SQLite calls a missing table operational too; only a lock passes by itself there.
        passing = "locked" in str(error.orig) if self.dialect == "sqlite" else isinstance(error, OperationalError)
        kind = UnavailableError if passing else DataError
        return kind(f"Cannot read {self._shown}: {without_values(str(error.orig))}")

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            raise self._error(error) from None


def _type_of(values: Sequence[object]) -> ValueType:
    if not values:
        return "empty"
    if isinstance(first := values[0], datetime):
        return "instant" if first.tzinfo else "local time"
    found = {_PYTHON_TYPES.get(type(value), "other") for value in values if value != ""} or {"text"}
    return found.pop() if len(found) == 1 else "text" if found == {"number", "text"} else "other"


def _array(values: Sequence[object]) -> pa.Array:
    try:
        array = pa.array(values)
        if not isinstance(array.type, pa.BaseExtensionType):
            return array
    except (pa.ArrowException, OverflowError):
        pass
    # UUIDs, and the columns in which SQLite lets numbers and text mix.
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _joined(arrays: list[pa.Array]) -> pa.ChunkedArray:
    """One column from batches whose types were guessed apart."""
    tables = [pa.Table.from_arrays([array], ["values"]) for array in arrays or [pa.nulls(0)]]
    try:
        return pa.concat_tables(tables, promote_options="permissive").column(0)
    except pa.ArrowException:
        return pa.chunked_array([array.cast(pa.string()) for array in arrays])
