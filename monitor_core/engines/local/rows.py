"""The rows of one log that a batch of columns is read for."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from monitor_core.arrays import Integers, take
from monitor_core.sources.drivers.embedded import Embedded
from monitor_core.sources.files.parquet import ParquetFiles, Selection
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.sources.timestamps import merged
from monitor_core.windows import Window


class Rows:
    """One query's rows. Parquet columns stay in their files until they are asked for.

    The periods' ends cut time into buckets, so that each period is a run of buckets. A table without timestamps is one
    bucket, which every period covers.
    """

    def __init__(self, log: Log, fields: Iterable[Field], periods: Sequence[Window]) -> None:
        self.log = log
        self._periods = periods
        self._files = log.footers.files if log.footers else None
        self.count = 0
        self._selection: Selection | None = None
        self._run_start: int | None = None
        self._fetched: dict[Field, pa.ChunkedArray] = {}
        wanted = list(dict.fromkeys([*log.keys(), *fields]))
        if self._files:
            if not self._select_by_footers(wanted):
                self._locate(self._files, wanted)
        elif isinstance(log.warehouse, Embedded) and log.table.relation in log.warehouse.in_memory:
            self._borrow(log.warehouse.in_memory[log.table.relation], wanted)
        else:
            self._fetch(wanted)

        stamps = log.timestamps
        self.times = stamps.read(self.column(log.time)) if stamps and log.time else None
        moments = {moment for period in periods for moment in (period.start, period.end)}
        self.edges = np.array(sorted(set(map(stamps.micros, moments))) if stamps else [], np.int64)
        self._bucket_from = (
            {moment: int(self.edges.searchsorted(stamps.micros(moment))) + 1 for moment in moments} if stamps else {}
        )

    def column(self, field: Field) -> pa.ChunkedArray:
        if field in self._fetched or self._selection is None:
            return self._fetched[field]
        return self._own(self._selection.read(str(field.stored)))

    def bucket_range(self, period: Window | None) -> tuple[int, int]:
        return (
            (self._bucket_from[period.start], self._bucket_from[period.end]) if period and self._bucket_from else (0, 1)
        )

    @cached_property
    def in_time_order(self) -> bool:
        return self.times is None or bool((self.times[1:] >= self.times[:-1]).all())

    @cached_property
    def buckets(self) -> Integers:
        return np.zeros(self.count, np.intp) if self.times is None else self.edges.searchsorted(self.times, "right")

    def check_unchanged(self) -> None:
        if self._files:
            self._files.check_unchanged()

    def _fetch(self, fields: list[Field], extra: Sequence[str] = ()) -> list[pa.ChunkedArray]:
        expressions = [*(field.sql for field in fields), *extra] or ["1"]
        table = self.log.warehouse.fetch(self.log.select(expressions, self._periods))
        self.count = table.num_rows
        self._fetched = dict(zip(fields, table.columns, strict=False))
        return list(table.columns[len(fields) :])

    def _borrow(self, table: pa.Table, wanted: list[Field]) -> None:
        """Take a frame's columns as they are. DuckDB returns the rest in the frame's order, having nothing to join."""
        plain = {field: table[field.stored] for field in wanted if field.stored in table.column_names}
        self.count = table.num_rows
        if rest := [field for field in wanted if field not in plain]:
            self._fetch(rest)
        self._fetched |= plain

    def _select_by_footers(self, wanted: list[Field]) -> bool:
        """Find the rows with no query, where every column is read as the files store it."""
        log = self.log
        selection = log.footers.select(self._periods) if log.footers and not log.partition else None
        if not (selection and all(one.stored and selection.has(one.stored, one.values) for one in wanted)):
            return False
        if not (log.timestamps and log.time):
            self._use(selection, np.arange(selection.rows))
            return True
        if (column := selection.read(str(log.time.stored))).null_count:
            return False
        times, is_inside = log.timestamps.read(column), np.zeros(selection.rows, bool)
        for span in merged(self._periods):
            is_inside |= (times >= log.timestamps.micros(span.start)) & (times < log.timestamps.micros(span.end))
        self._use(selection, np.flatnonzero(is_inside))
        self._fetched[log.time] = self._own(column)
        return True

    def _locate(self, files: ParquetFiles, wanted: list[Field]) -> None:
        locators = [f"log.{name}" for name in files.locators]
        by_query = [field for field in wanted if field.stored is None or field == self.log.time]
        selection, positions = files.select(self._fetch(by_query, locators))
        rest = [field for field in wanted if field not in self._fetched]
        if unlike := [field for field in rest if not (self.count and selection.has(str(field.stored), field.values))]:
            selection, positions = files.select(self._fetch(by_query + unlike, locators))
        self._use(selection, positions)

    def _use(self, selection: Selection, positions: Integers) -> None:
        self._selection, self.count = selection, len(positions)
        is_run = self.count and bool((positions[1:] - positions[:-1] == 1).all())
        self._run_start, self._positions = (int(positions[0]), positions[:0].copy()) if is_run else (None, positions)

    def _own(self, stored: pa.ChunkedArray) -> pa.ChunkedArray:
        """The periods' rows among those of the selected row groups."""
        if self._run_start is None:
            return pa.chunked_array([take(stored, self._positions)])
        return stored.slice(self._run_start, self.count)
