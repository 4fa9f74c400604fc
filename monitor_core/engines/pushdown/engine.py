"""The pushdown engine: a few aggregate queries for each window, of which only the results are fetched."""

from collections.abc import Sequence, Set
from datetime import datetime

import pyarrow as pa

from monitor_core.engines.base import Reading, Request, Sample, Tally
from monitor_core.engines.functions import Functions
from monitor_core.engines.pushdown.census import Census
from monitor_core.engines.pushdown.comparison import Comparison
from monitor_core.engines.pushdown.outputs import SqlOutputs
from monitor_core.engines.pushdown.samples import call_functions, draw_rows
from monitor_core.engines.pushdown.scope import TABLE, Scope, among
from monitor_core.sources.base import Warehouse
from monitor_core.sources.features import Features
from monitor_core.sources.log import MOST_BUCKETS, Log
from monitor_core.sources.table import Field
from monitor_core.windows import Window


def _fetch(warehouse: Warehouse, sql: str) -> pa.Table:
    return warehouse.fetch(sql)


class PushdownEngine:
    def __init__(self, log: Log, features: Features) -> None:
        self._log = log
        self._monitor = log.monitor
        self._features = features
        self._functions = Functions(log.monitor)

    def summarize(self, requests: Sequence[Request], now: datetime, only: Set[str] | None = None) -> list[Reading]:
        return [self._read(request, now, only) for request in requests]

    def tally(self, periods: Sequence[Window], now: datetime) -> dict[Window, Tally]:
        ordered, tallies = sorted(periods), dict[Window, Tally]()
        for start in range(0, len(ordered), MOST_BUCKETS):
            scope = self._scope(self._log, ordered[start : start + MOST_BUCKETS])
            census = Census(scope, SqlOutputs(self._monitor, scope.logs, now), classes=False)
            tallies |= {period: census.tally([0], scope.buckets.of(period)) for period in scope.periods}
        return tallies

    def sample(
        self, log: Log, periods: Sequence[Window], now: datetime, limit: int | None, only: Sequence[Field] | None = None
    ) -> Sample:
        scope = self._scope(log, periods or [Window(now, now)])
        buckets = [one for period in scope.periods for one in scope.buckets.of(period)] if log.is_source else [TABLE]
        table = draw_rows(scope, SqlOutputs(self._monitor, [log], now), log, buckets, limit, only).table
        if limit is None or table.num_rows < limit:
            return Sample(table, table.num_rows, self._monitor)
        if not (log.timestamps and log.timestamps.is_text):
            return Sample(table, max(log.count(periods), limit), self._monitor)
        rows = log.select([scope.bucket_of(log)], scope.periods, labels=False)
        total = log.warehouse.fetch(f"SELECT COUNT(*) FROM ({rows}) AS r WHERE {among('c0', buckets)}")
        return Sample(table, max(total.column(0)[0].as_py(), limit), self._monitor)

    def queries(self, requests: Sequence[Request], now: datetime) -> list[str]:
        """Each is taken to find no rows, so those that follow have no models, segments or edges in them."""
        sent = []

        def note(_: Warehouse, sql: str) -> pa.Table:
            sent.append(sql)
            return pa.table({})

        for request in requests:
            Comparison(self._log, request, now, note).measure(self._features.measured)
        return sent

    def _read(self, request: Request, now: datetime, only: Set[str] | None) -> Reading:
        comparison, features = Comparison(self._log, request, now, _fetch), self._features
        comparison.measure(features.among(only), only)
        reading = comparison.reading
        if self._functions and only is None:
            call_functions(comparison.job, comparison.outputs, self._functions)
        features.describe(reading.summary, self._monitor.output_roles)
        return reading

    def _scope(self, log: Log, periods: Sequence[Window]) -> Scope:
        return Scope(log, Request(periods[-1], tuple(periods[:-1])), _fetch)
