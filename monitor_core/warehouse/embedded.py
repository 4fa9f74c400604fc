"""Embedded DuckDB: its own database files, Parquet and CSV files, and tables in memory."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import duckdb
import pyarrow as pa

from monitor_core.config.csv_format import CsvFormat
from monitor_core.config.sources import Place
from monitor_core.errors import ConfigError, DataError, UnavailableError
from monitor_core.warehouse.base import ColumnType, Remark, ValueType, Warehouse, text_literal, without_values
from monitor_core.warehouse.csv_files import CsvFiles
from monitor_core.warehouse.csv_types import Hints
from monitor_core.warehouse.deadlines import deadline
from monitor_core.warehouse.parquet import ParquetFiles

_TYPES: dict[str, ColumnType] = {
    name: ColumnType(values, cast)
    for values, cast, names in list[tuple[ValueType, str | None, str]](
        [
            ("number", None, "TINYINT,SMALLINT,INTEGER,BIGINT,UTINYINT,USMALLINT,UINTEGER,UBIGINT,FLOAT,DOUBLE"),
            ("number", "DOUBLE", "DECIMAL,HUGEINT,UHUGEINT,BIGNUM"),
            ("text", None, "VARCHAR"),
            ("text", "VARCHAR", "UUID,ENUM"),
            ("boolean", None, "BOOLEAN"),
            ("instant", None, "TIMESTAMP WITH TIME ZONE,TIMESTAMPTZ_NS"),
            ("local time", None, "TIMESTAMP,TIMESTAMP_S,TIMESTAMP_MS,TIMESTAMP_NS"),
            ("date", None, "DATE"),
            ("empty", None, '"NULL",NULL'),
        ]
    )
    for name in names.split(",")
}
_PARQUET_MAGIC = b"PAR1"
# DuckDB spills to disk past its limit, but each of its threads needs some room to do so.
_LEAST_MB = 512
_THREAD_MB = 256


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
        self._remarks: dict[str, dict[str, Remark]] = {}
        self.parquet: dict[str, ParquetFiles] = {}
        """The files behind each relation that reads Parquet."""
        self.in_memory: dict[str, pa.Table] = {}
        self._relations: dict[str, str] = {}
        try:
            self._spill = tempfile.TemporaryDirectory(prefix="driftline-")
        except OSError as error:
            raise UnavailableError(f"Cannot make a temporary folder: {error.strerror}. Is the disk full?") from None
        self.connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": self._spill.name}
        )
        self.execute(f"SET TimeZone = {text_literal(timezone)}; SET enable_progress_bar = false")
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
        if place.path not in self._relations:
            self._relations[place.path] = self._files(place)
        return self._relations[place.path]

    def remarks(self, relation: str) -> dict[str, Remark]:
        return self._remarks.get(relation, {})

    def describe(self, relation: str) -> dict[str, ColumnType]:
        with _translated():
            shape = self._select(f"SELECT * FROM {relation} AS log")
        names = ("other" if kind.id in ("list", "array") else str(kind).split("(")[0] for kind in shape.types)
        return {
            column: _TYPES.get(name, ColumnType("other")) for column, name in zip(shape.columns, names, strict=True)
        }

    def fetch(self, sql: str) -> pa.Table:
        with deadline(self._limit, self.connection.interrupt), _translated():
            return self._select(sql).to_arrow_table()

    def _select(self, sql: str) -> duckdb.DuckDBPyRelation:
        statement, *others = self.connection.extract_statements(sql)
        if others or statement.type.name not in ("SELECT", "EXPLAIN"):
            raise DataError("A monitor's query must be a single SELECT statement.")
        return self.connection.sql(statement)

    def _files(self, place: Place) -> str:
        files = matching_files(str(place.path))
        listed = f"[{', '.join(text_literal(glob.escape(file)) for file in files)}]"
        try:
            with Path(files[0]).open("rb") as first:
                is_parquet = first.read(len(_PARQUET_MAGIC)) == _PARQUET_MAGIC
        except OSError as error:
            raise DataError(f"Cannot read {files[0]}: {error.strerror}.") from None
        if is_parquet or files[0].lower().endswith(".parquet"):
            relation = f"read_parquet({listed}, union_by_name = true)"
            self.parquet[relation] = ParquetFiles(files)
            return relation
        # Parsed once, since every later query would parse it again.
        relation = f"driftline_csv_{len(self._relations)}"
        key = f"{type(place).__name__.lower()}.csv"
        reader = CsvFiles(self.connection, place.csv or CsvFormat(), key, Path(self._spill.name, relation))
        # This search takes time with the square of the number of columns.
        self.execute("SET disabled_optimizers = 'common_subexpressions'")
        with _translated():
            self._remarks[relation] = reader.load(relation, files, self._hints)
        self.execute("RESET disabled_optimizers")
        return relation


def matching_files(pattern: str) -> list[str]:
    """The file of this name, the Parquet or CSV files in this folder, or the files that match this pattern."""
    path = Path(pattern)
    if path.is_file():
        return [pattern]
    folder = next(parent for parent in (path, *path.parents) if parent.is_dir())
    if folder == path:
        found = list(path.rglob("*.parquet")) or [*path.rglob("*.[cCtT][sS][vV]"), *path.rglob("*.csv.gz")]
    elif any("**" in part and part != "**" for part in path.parts):
        raise ConfigError(f"{pattern}: Write ** as a folder of its own, as in logs/**/*.parquet.")
    else:
        found = list(folder.glob(str(path.relative_to(folder))))
    # Spark, Delta and macOS keep their own files under such names. A partition may have one, or a pattern ask for it.
    scratch = tuple(sign for sign in "_." if not any(part.startswith(sign) for part in path.relative_to(folder).parts))
    found = [
        file
        for file in found
        if not any(part.startswith(scratch) and "=" not in part for part in file.relative_to(folder).parts)
    ]
    if not (files := sorted(str(file) for file in found if file.is_file())):
        raise DataError(f"No file matches {pattern}. Relative paths start at the monitor file's folder.")
    return files


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        # What follows the first blank line is the SQL, or the offending row of a file.
        cause = str(error).split("\n\n")[0]
        if isinstance(error, duckdb.ConversionException) or "Could not parse" in cause:
            cause = without_values(cause)
        if isinstance(error, duckdb.OutOfMemoryException):
            cause += " Raise memory_mb."
        kind = UnavailableError if isinstance(error, duckdb.IOException) else DataError
        raise kind(f"Cannot read the source: {cause}") from None
