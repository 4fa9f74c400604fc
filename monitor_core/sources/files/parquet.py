"""Reads single columns of Parquet files with Arrow, which is about ten times faster than through DuckDB.

The footers say which row groups to read. Where they cannot, DuckDB finds the rows, and says where each one is.
"""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from monitor_core.arrays import Integers, to_numpy
from monitor_core.errors import DataError, UnavailableError
from monitor_core.sources.value_types import ValueType, plain_type

LOCATORS = ("file_index", "file_row_number")
"""DuckDB's virtual columns that say where a row is."""

_OPEN_FILES = 32


@dataclass(frozen=True, slots=True)
class _Share:
    """The row groups that are needed of one file."""

    path: str
    metadata: pq.FileMetaData
    row_groups: list[int]
    types: dict[str, pa.DataType]
    text_columns: list[str]


class ParquetFiles:
    def __init__(self, paths: list[str]) -> None:
        self._paths = paths
        self.stamps = {path: _stamp(path) for path in paths}
        """What the file system said of each file before anything was read. Any write changes it."""
        self._footers: dict[str, pq.FileMetaData] = {}

    def footer(self, path: str) -> pq.FileMetaData:
        if path not in self._footers:
            try:
                self._footers[path] = pq.read_metadata(path)
            except (OSError, pa.ArrowInvalid) as error:
                self.check_unchanged()
                raise DataError(f"Cannot read {path}: {error}") from None
        return self._footers[path]

    def have_one_schema(self) -> bool:
        """A damaged file is left to DuckDB to describe."""
        try:
            first, *others = (self.footer(path).schema for path in self._paths)
        except DataError:
            return False
        return all(map(first.equals, others))

    @property
    def locators(self) -> tuple[str, ...]:
        return LOCATORS if len(self._paths) > 1 else LOCATORS[1:]

    def select(self, located: list[pa.ChunkedArray]) -> tuple["Selection", Integers]:
        """The row groups that hold these rows, and where in them each row is."""
        rows = to_numpy(located[-1]).astype(np.int64, copy=False)
        files = to_numpy(located[0]).astype(np.int64) if len(located) > 1 else None
        used = np.flatnonzero(np.bincount(files)).tolist() if files is not None else [0]
        metadata = [self.footer(self._paths[index]) for index in used]
        if files is not None:
            starts = np.zeros(len(self._paths), np.int64)
            starts[used] = np.cumsum([0, *(file.num_rows for file in metadata)])[:-1]
            rows = rows + starts[files]

        sizes = np.array([file.row_group(at).num_rows for file in metadata for at in range(file.num_row_groups)], int)
        ends = np.cumsum(sizes)
        ordered = rows if bool((rows[1:] >= rows[:-1]).all()) else np.sort(rows)
        needed = np.diff(np.searchsorted(ordered, ends), prepend=0) > 0
        if not needed.all():
            rows = rows - np.cumsum(sizes * ~needed)[np.searchsorted(ends, rows, side="right")]

        flags = iter(needed)
        groups = {
            self._paths[index]: [at for at in range(file.num_row_groups) if next(flags)]
            for index, file in zip(used, metadata, strict=True)
        }
        return self.row_groups(groups), rows

    def row_groups(self, wanted: Mapping[str, list[int]]) -> "Selection":
        shares = []
        for path, groups in wanted.items():
            file = self.footer(path)
            types = {field.name: field.type for field in file.schema.to_arrow_schema()}
            shares.append(_Share(path, file, groups, types, _readable_as_dictionaries(file, groups, types)))
        self.check_unchanged()
        return Selection(shares)

    def check_unchanged(self) -> None:
        for path, stamp in self.stamps.items():
            if _stamp(path) != stamp:
                raise UnavailableError(f"{path} changed while it was being read. Run again.")


class Selection:
    """Some row groups, read a column at a time."""

    def __init__(self, shares: list[_Share]) -> None:
        self._shares = shares
        self.rows = sum(one.metadata.row_group(at).num_rows for one in shares for at in one.row_groups)
        self._of_thread = threading.local()

    def has(self, column: str, values: ValueType) -> bool:
        """Whether every file stores the column alike, and as what DuckDB takes it for."""
        types = {share.types.get(column) for share in self._shares}
        # Arrow reads a dot as a step into a nested column.
        return len(types) == 1 and None not in types and plain_type(types.pop()) == values and "." not in column

    def read(self, column: str) -> pa.ChunkedArray:
        if not hasattr(self._of_thread, "open"):
            self._of_thread.open = lru_cache(_OPEN_FILES)(self._open)
        chunks = []
        for at, share in enumerate(self._shares):
            try:
                table = self._of_thread.open(at).read_row_groups(share.row_groups, [column], use_threads=False)
            except (OSError, pa.ArrowInvalid) as error:
                raise DataError(f"Cannot read the column {column!r} of {share.path}: {error}") from None
            chunks += table.column(0).chunks
        return pa.chunked_array(chunks)

    def _open(self, at: int) -> pq.ParquetFile:
        share = self._shares[at]
        return pq.ParquetFile(share.path, metadata=share.metadata, read_dictionary=share.text_columns, pre_buffer=False)


def needs_arrow(path: str) -> bool:
    """DuckDB cannot decode BYTE_STREAM_SPLIT in decimals and half floats. A damaged file is left to it to describe."""
    try:
        file = pq.read_metadata(path)
    except (OSError, pa.ArrowException):
        return False
    fixed = (at for at in range(file.num_columns) if file.schema.column(at).physical_type == "FIXED_LEN_BYTE_ARRAY")
    return bool(file.num_row_groups) and any(
        "BYTE_STREAM_SPLIT" in file.row_group(0).column(at).encodings for at in fixed
    )


def arrow_dataset(paths: list[str]) -> Any:
    from pyarrow import dataset

    return dataset.dataset(paths, pa.unify_schemas(list(map(pq.read_schema, paths)), promote_options="permissive"))


def _readable_as_dictionaries(file: pq.FileMetaData, groups: list[int], types: dict[str, pa.DataType]) -> list[str]:
    """The text columns, but for those in the delta encodings of Parquet 2, which Arrow decodes only as plain text."""
    text = {name for name, arrow in types.items() if plain_type(arrow) == "text"}
    places = {name: at for at in range(file.num_columns) if (name := file.schema.column(at).path) in text}
    row_groups = [file.row_group(at) for at in groups]
    return [
        name
        for name, at in places.items()
        if not any(encoding.startswith("DELTA") for group in row_groups for encoding in group.column(at).encodings)
    ]


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = Path(path).stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size
