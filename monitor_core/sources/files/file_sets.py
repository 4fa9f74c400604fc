"""Makes one DuckDB relation of the files at a path, and says where they disagree."""

import glob
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
import pyarrow as pa

from monitor_core.config.csv_format import CsvFormat
from monitor_core.config.sources import Place
from monitor_core.errors import DataError, listing
from monitor_core.sources.base import Remark, text_literal
from monitor_core.sources.duckdb_types import column_type
from monitor_core.sources.files.csv_files import CsvFiles
from monitor_core.sources.files.csv_types import Hints
from monitor_core.sources.files.listing import Listing, list_files, table_format
from monitor_core.sources.files.parquet import ParquetFiles, arrow_dataset, needs_arrow
from monitor_core.sources.files.table_formats import current_rows
from monitor_core.sources.value_types import ValueType

_STORED_AS: dict[ValueType, str] = {"number": "numbers", "text": "text", "boolean": "booleans"}
_MIXED_TYPES = """
SELECT name, duckdb_type, count(*), max(file_name) FROM parquet_schema({files}) WHERE duckdb_type IS NOT NULL
GROUP BY name, duckdb_type QUALIFY count(*) OVER (PARTITION BY name) > 1"""


@dataclass
class FileSet:
    """`name` is free for its tables in the connection, and `scratch` for converted copies of its files."""

    connection: duckdb.DuckDBPyConnection
    place: Place
    name: str
    hints: Hints
    scratch: Path
    relation: str = ""
    parquet: ParquetFiles | None = None
    """Set where single columns can be read straight from the files."""
    remarks: dict[str, Remark] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    single_precision: set[str] = field(default_factory=set)
    """The columns that some files store as float32 and others as float64."""

    def __post_init__(self) -> None:
        path = Path(str(self.place.path))
        if not (kind := table_format(path)):
            self._read_files(list_files(str(self.place.path)))
        elif isinstance(rows := current_rows(path, kind), list):
            self._read_parquet(rows, ", hive_partitioning = false")
        elif isinstance(rows, pa.RecordBatchReader):
            # A stream can be read only once.
            self.connection.from_arrow(rows).query("stream", f"CREATE TEMP TABLE {self.name} AS FROM stream")
            self.relation = self.name
        else:
            self.connection.register(self.name, rows)
            self.relation = self.name

    def _read_files(self, found: Listing) -> None:
        if found.parquet:
            self._read_parquet(found.parquet)
        if found.parquet and found.csv:
            self._add_csv(found)
        elif found.csv:
            self.remarks, self.relation = self._csv_reader().load(self.name, found.csv, self.hints), self.name
        self.notes += (f"Not read, since {why}: {listing(files, most=3)}." for why, files in found.skipped.items())

    def _read_parquet(self, files: list[str], options: str = "") -> None:
        if needs_arrow(files[-1]):
            self.connection.register(self.name + "_arrow", arrow_dataset(files))
            self.relation = self.name + "_arrow"
            return
        listed = f"[{', '.join(text_literal(glob.escape(file)) for file in files)}]"
        self.parquet = ParquetFiles(files)
        # Matching columns by name makes DuckDB open every file for every query.
        differ = len(files) > 1 and not self.parquet.have_one_schema()
        self.relation = f"read_parquet({listed}, union_by_name = {differ}{options})"
        stored: dict[str, list[tuple[str, int, str]]] = {}
        for name, *way in self.connection.execute(_MIXED_TYPES.format(files=listed)).fetchall() if differ else ():
            stored.setdefault(name, []).append(tuple(way))
        for name, ways in stored.items():
            self._reconcile(name, ways)

    def _reconcile(self, name: str, ways: list[tuple[str, int, str]]) -> None:
        """Each way is a type, the number of files that use it, and the last of those. DuckDB takes the widest."""
        if {"FLOAT", "DOUBLE"} <= {kind for kind, _, _ in ways}:
            self.single_precision.add(name)
        files, last = Counter[ValueType](), dict[ValueType, str]()
        for kind, count, file in sorted(ways, key=lambda way: way[2]):
            if (values := column_type(kind).values) in _STORED_AS:
                files[values] += count
                last[values] = file
        if "text" in files and len(files) > 1:
            *_, odd, usual = sorted(files, key=lambda values: (files[values], values != "text"))
            others = f" and {files[odd] - 1:,} more" if files[odd] > 1 else ""
            note = (
                f"{name} is stored as {_STORED_AS[odd]} in {last[odd]}{others}, and as {_STORED_AS[usual]} in the "
                f"other files. It is read as {_STORED_AS[usual]}."
            )
            self.remarks[name] = Remark(usual, note, True, max(last, key=last.__getitem__))

    def _add_csv(self, found: Listing) -> None:
        """Beside Parquet, a CSV file with other columns is something else, such as the labels or a lookup table."""
        reader, typed = self._csv_reader(), self.connection.sql(f"FROM {self.relation}")
        known = {
            name.lower(): column_type(str(kind)).values for name, kind in zip(typed.columns, typed.types, strict=True)
        }
        alike = []
        for file in found.csv:
            try:
                names = {name.lower() for name in reader.column_names(file)}
            except DataError:
                names = set()
            if 2 * len(names & known.keys()) > len(known):
                alike.append(file)
            else:
                found.skipped.setdefault("they lack the columns of the Parquet files", []).append(file)
        if alike:
            text = {name for name, values in known.items() if values == "text"}
            remarks = reader.load(self.name, alike, Hints(self.hints.text | text, self.hints.categories))
            self.remarks |= {name: remark for name, remark in remarks.items() if remark.values != "empty"}
            # An empty column is text to the CSV reader, which would make text of the Parquet files' numbers too.
            empty = [text_literal(name) for name, remark in remarks.items() if remark.values == "empty"]
            filled = f"COLUMNS(lambda name: name NOT IN ({', '.join(empty)}))" if empty else "*"
            self.relation = f"(FROM {self.relation} UNION ALL BY NAME SELECT {filled} FROM {self.name})"
            self.parquet = None

    def _csv_reader(self) -> CsvFiles:
        key = f"{type(self.place).__name__.lower()}.csv"
        return CsvFiles(self.connection, self.place.csv or CsvFormat(), key, self.scratch)
