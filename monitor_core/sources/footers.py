"""What the footers of a Parquet log say of its periods, without a row being read."""

import json
import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from monitor_core.hashing import digest
from monitor_core.sources.files.parquet import ParquetFiles, Selection
from monitor_core.sources.timestamps import Timestamps, merged
from monitor_core.windows import Window

_NANOSECONDS = {"milliseconds": 1_000_000, "microseconds": 1000, "nanoseconds": 1}
_DAY_NANOSECONDS = 86_400 * 10**9
_ALL_TIME = (-np.inf, np.inf)


class RowGroup(NamedTuple):
    path: str
    number: int
    metadata: pq.RowGroupMetaData
    first: float
    last: float
    """On the scale of `Timestamps.micros`; infinite where the footer does not say."""


class Signature(NamedTuple):
    """Of a period's row groups. The contents of two can be compared only if their layouts are the same."""

    layout: str = ""
    content: str = ""


class Footers:
    """`time` is the timestamp column's name in the files, if it is read just as they store it."""

    def __init__(self, files: ParquetFiles, stamps: Timestamps | None, time: str | None) -> None:
        self.files, self._stamps, self._time = files, stamps, time

    def select(self, periods: Sequence[Window]) -> Selection | None:
        """The row groups that may hold the periods' rows, whole. None if some footer does not say which it holds."""
        groups = self._overlapping(periods)
        if not groups or (self._stamps and any(math.isinf(one.first) for one in groups)):
            return None
        by_file = groupby(groups, key=lambda one: one.path)
        return self.files.row_groups({path: [one.number for one in some] for path, some in by_file})

    def most_rows(self, periods: Sequence[Window]) -> int:
        """No fewer than the periods have."""
        return sum(one.metadata.num_rows for one in self._overlapping(periods))

    def version(self, periods: Sequence[Window]) -> str:
        """It changes with any write to a file that may hold rows of the periods."""
        return digest({one.path: self.files.stamps[one.path] for one in self._overlapping(periods)})

    def signature(self, period: Window, columns: Iterable[str]) -> Signature:
        """From the size, the range and the nulls of these columns in each row group."""
        groups, names = sorted(self._overlapping([period]), key=lambda one: (one.first, one.path)), set(columns)
        chunks = (one.metadata.column(at) for one in groups for at in range(one.metadata.num_columns))
        content = [(one.total_compressed_size, _statistics(one)) for one in chunks if one.path_in_schema in names]
        layout = [(one.metadata.num_rows, one.first, one.last) for one in groups]
        return Signature(digest(layout, sorted(names)), digest(content))

    def _overlapping(self, periods: Sequence[Window]) -> list[RowGroup]:
        if (stamps := self._stamps) is None:
            return self._row_groups
        firsts, lasts = self._ranges
        overlaps = np.zeros(len(firsts), bool)
        for span in merged(periods):
            overlaps |= (firsts < stamps.micros(span.end)) & (lasts >= stamps.micros(span.start))
        return [self._row_groups[at] for at in np.flatnonzero(overlaps).tolist()]

    @cached_property
    def _ranges(self) -> np.ndarray:
        return np.array([(one.first, one.last) for one in self._row_groups], float).reshape(-1, 2).T

    @cached_property
    def _row_groups(self) -> list[RowGroup]:
        found, name = [], self._time
        for path in self.files.stamps:
            file = self.files.footer(path)
            at = next((at for at in range(file.num_columns) if file.schema.column(at).path == name), None)
            unit = None if at is None else self._unit(file.schema.column(at))
            for number, group in enumerate(map(file.row_group, range(file.num_row_groups))):
                times = group.column(at).statistics if unit else None
                is_known = times is not None and times.has_min_max
                ends = (times.min_raw * unit // 1000, times.max_raw * unit // 1000) if times and is_known else _ALL_TIME
                found.append(RowGroup(path, number, group, *ends))
        return found

    def _unit(self, column: pq.ColumnSchema) -> int | None:
        """The nanoseconds in one tick, if the file keeps its times on the same clock as the log."""
        stamps, kind = self._stamps, json.loads(column.logical_type.to_json())
        encoding = stamps and stamps.encoding
        if kind["Type"] == "Timestamp" and encoding == ("instant" if kind["isAdjustedToUTC"] else "local time"):
            return _NANOSECONDS.get(kind["timeUnit"])
        if (
            stamps
            and encoding == "epoch"
            and column.physical_type in ("INT32", "INT64")
            and kind.get("isSigned", kind["Type"] == "None")
        ):
            return round(1e9 / stamps.ticks_per_second)
        return _DAY_NANOSECONDS if kind["Type"] == "Date" and encoding == "date" else None


def _statistics(chunk: pq.ColumnChunkMetaData) -> tuple[object, ...]:
    found = chunk.statistics
    return () if found is None else (found.null_count, *((found.min_raw, found.max_raw) if found.has_min_max else ()))
