"""The rows of one log that a batch of columns is read for."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from monitor_core.arrays import Integers, take
from monitor_core.sources.drivers.embedded import Embedded
from monitor_core.sources.files.parquet import ParquetFiles, Selection
from monitor_core.sources.footers import parquet_files
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.windows import Window


class Rows:
    """One query's rows. Parquet columns stay in their files until they are asked for.

    The periods' ends cut time into buckets, so that each period is a run of buckets. A table without timestamps is one
    bucket, which every period covers.
    """

    def __init__(self, log: Log, fields: Iterable[Field], periods: Sequence[Window]) -> None:
        self.log = log
        self._periods = periods
        self._files = parquet_files(log)
        self._selection: Selection | None = None
        self._fetched: dict[Field, pa.ChunkedArray] = {}
        wanted = list(dict.fromkeys([*log.keys(), *fields]))
        if self._files:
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
        stored = self._selection.read(str(field.stored))
        if self._run_start is None:
            return pa.chunked_array([take(stored, self._selection.positions)])
        return stored.slice(self._run_start, self.count)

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
        self.count: int = table.num_rows
        self._fetched = dict(zip(fields, table.columns, strict=False))
        return list(table.columns[len(fields) :])

    def _borrow(self, table: pa.Table, wanted: list[Field]) -> None:
        """Take a frame's columns as they are. DuckDB returns the rest in the frame's order, having nothing to join."""
        plain = {field: table[field.stored] for field in wanted if field.stored in table.column_names}
        self.count = table.num_rows
        if rest := [field for field in wanted if field not in plain]:
            self._fetch(rest)
        self._fetched |= plain

    def _locate(self, files: ParquetFiles, wanted: list[Field]) -> None:
        locators = [f"log.{name}" for name in files.locators]
        by_query = [field for field in wanted if field.stored is None or field == self.log.time]
        selection = files.select(self._fetch(by_query, locators))
        rest = [field for field in wanted if field not in self._fetched]
        if unlike := [field for field in rest if not (self.count and selection.has(str(field.stored), field.values))]:
            selection = files.select(self._fetch(by_query + unlike, locators))
        self._selection, positions = selection, selection.positions
        is_run = self.count and bool((positions[1:] - positions[:-1] == 1).all())
        self._run_start = int(positions[0]) if is_run else None
