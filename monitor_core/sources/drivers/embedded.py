"""Embedded DuckDB: its own database files, Parquet and CSV files, and tables in memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import duckdb
import pyarrow as pa

from monitor_core.config.sources import Place
from monitor_core.deadlines import deadline
from monitor_core.errors import DataError, UnavailableError
from monitor_core.hashing import digest
from monitor_core.sources.base import ColumnType, Remark, Warehouse, text_literal, without_values
from monitor_core.sources.duckdb_types import column_type
from monitor_core.sources.files.csv_types import Hints
from monitor_core.sources.files.file_sets import FileSet
from monitor_core.sources.files.parquet import ParquetFiles

# DuckDB spills to disk past its limit, but each of its threads needs some room to do so.
_LEAST_MB = 512
_THREAD_MB = 256
_SETTINGS = {
    "enable_progress_bar": "false",
    # Parquet's minima and maxima leave NaN out, so DuckDB would drop the tests that find it.
    "parquet_can_have_nan": "true",
    # It would otherwise hold each column of a row group whole, which for long text is gigabytes.
    "disable_parquet_prefetching": "true",
    "enable_external_file_cache": "false",
}


class Embedded(Warehouse):
    dialect = "duckdb"

    def __init__(
        self,
        timezone: str,
        database: str | None = None,
        *,
        hints: Hints | None = None,
        limit: timedelta = timedelta(0),
        memory_mb: int | None = None,
    ) -> None:
        self._limit = limit
        self._hints = hints or Hints()
        self.in_memory: dict[str, pa.Table] = {}
        self._files: dict[str, FileSet] = {}
        try:
            self._spill = tempfile.TemporaryDirectory(prefix="driftline-")
        except OSError as error:
            raise UnavailableError(f"Cannot make a temporary folder: {error.strerror}. Is the disk full?") from None
        self.connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": self._spill.name}
        )
        settings = _SETTINGS | {"TimeZone": text_literal(timezone)}
        self.execute("; ".join(f"SET {name} = {value}" for name, value in settings.items()))
        if memory_mb:
            memory = max(memory_mb, _LEAST_MB)
            threads = memory // _THREAD_MB
            self.execute(f"SET memory_limit = '{memory}MiB'")
            self.execute(f"SET threads = LEAST({threads}, current_setting('threads'))")
        if database:
            if not Path(database).is_file():
                raise DataError(f"There is no DuckDB database at {database}. Check source.url.")
            stem = Path(database).stem
            name = self.quote("warehouse" if stem.lower() in ("main", "memory", "system", "temp") else stem)
            self.execute(f"ATTACH {text_literal(database)} AS {name} (READ_ONLY); USE {name}")
        # A plain SELECT could otherwise call enable_logging, which writes files.
        self.execute("SET allowed_configs = ['disabled_optimizers']; SET lock_configuration = true")

    def close(self) -> None:
        self.connection.close()
        self._spill.cleanup()

    def execute(self, sql: str) -> None:
        with _translated():
            self.connection.execute(sql)

    def register(self, name: str, table: pa.Table) -> Place:
        """Make a table in memory readable."""
        self.connection.register(name, table)
        self.in_memory[self.quote(name)] = table
        return Place(table=name)

    def relation(self, place: Place) -> str:
        if not place.path:
            return super().relation(place)
        if place.path not in self._files:
            self._files[place.path] = self._open_files(place)
        return self._files[place.path].relation

    def remarks(self, relation: str) -> dict[str, Remark]:
        return files.remarks if (files := self._files_of(relation)) else {}

    def notes(self, relation: str) -> list[str]:
        return files.notes if (files := self._files_of(relation)) else []

    def change_counter(self, place: Place, *, inserts: bool) -> str | None:
        files = self.parquet(self.relation(place))
        return digest(files.stamps) if files else None

    def parquet(self, relation: str) -> ParquetFiles | None:
        return files.parquet if (files := self._files_of(relation)) else None

    def describe(self, relation: str) -> dict[str, ColumnType]:
        with self._talking():
            shape = self._select(f"SELECT * FROM {relation} AS log")
        mixed = files.single_precision if (files := self._files_of(relation)) else set()
        return {
            name: ColumnType("number", "FLOAT") if name in mixed and kind.id == "double" else column_type(str(kind))
            for name, kind in zip(shape.columns, shape.types, strict=True)
        }

    def fetch(self, sql: str) -> pa.Table:
        with self._talking():
            return self._select(sql).to_arrow_table()

    def _select(self, sql: str) -> duckdb.DuckDBPyRelation:
        statement, *others = self.connection.extract_statements(sql)
        if others or statement.type.name not in ("SELECT", "EXPLAIN"):
            raise DataError("A monitor's query must be a single SELECT statement.")
        return self.connection.sql(statement)

    def _files_of(self, relation: str) -> FileSet | None:
        return next((files for files in self._files.values() if files.relation == relation), None)

    def _open_files(self, place: Place) -> FileSet:
        """CSV is parsed here, once, since every later query would parse it again."""
        name = f"driftline_files_{len(self._files)}"
        # This search takes time with the square of the number of a CSV file's columns.
        self.execute("SET disabled_optimizers = 'common_subexpressions'")
        try:
            with self._talking():
                return FileSet(self.connection, place, name, self._hints, Path(self._spill.name, name))
        finally:
            self.execute("RESET disabled_optimizers")

    @contextmanager
    def _talking(self) -> Iterator[None]:
        with deadline(self._limit, cancel=self.connection.interrupt), _translated():
            yield


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        # What follows the first blank line is the SQL, or the offending row of a file.
        cause = without_values(str(error).split("\n\n")[0])
        if isinstance(error, duckdb.OutOfMemoryException):
            cause += " Raise memory_mb."
        kind = UnavailableError if isinstance(error, duckdb.IOException) else DataError
        raise kind(f"Cannot read the source: {cause}") from None
