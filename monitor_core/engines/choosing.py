"""Picks the engine for each read, by how much there is to read."""

import math
from collections.abc import Sequence, Set
from datetime import datetime
from functools import cached_property

from monitor_core.engines.base import Engine, Reading, Request, Sample, Tally
from monitor_core.engines.local.engine import LocalEngine
from monitor_core.errors import ConfigError
from monitor_core.sources.features import Features
from monitor_core.sources.log import Log
from monitor_core.sources.table import CELL_BYTES, Field
from monitor_core.windows import Window

ROW_BYTES = 120
"""What the local engine holds for each row, however few columns it reads at once: its keys and working copies."""

# How much of one value ROW_BYTES allows for.
_COVERED_BYTES = 32
_COPIES = 3
# Past this, a server tallies and samples its own rows, and files are tallied a few periods at a time.
_MANY_ROWS = 250_000
_TALLIED_AT_ONCE = 2_000_000


class Engines:
    """An `Engine` that hands each call to the local one or to pushdown."""

    def __init__(self, log: Log, features: Features) -> None:
        self._log, self._features, self._monitor = log, features, log.monitor
        if self._monitor.compute == "pushdown" and not log.warehouse.can_push_down:
            raise ConfigError(
                "compute: pushdown works on files, DuckDB, PostgreSQL, Spark, Trino, Snowflake and BigQuery, but not "
                f"on {log.warehouse.dialect}. Set compute: auto."
            )
        self._may_push = self._monitor.compute == "auto" and log.warehouse.can_push_down
        self._is_embedded = log.warehouse.dialect == "duckdb"
        self._local = LocalEngine(log, features)

    def is_local(self, requests: Sequence[Request]) -> bool:
        return self._for_requests(requests) is self._local

    def has_more_than(self, rows: float, periods: Sequence[Window], logs: Sequence[Log] = ()) -> bool:
        """Of the source, or of these logs. Parquet's footers spare most counts."""
        logs = logs or [self._log]
        if sum(log.footers.most_rows(periods) if log.footers else math.inf for log in logs) <= rows:
            return False
        return sum(log.count(periods) for log in logs) > rows

    def summarize(self, requests: Sequence[Request], now: datetime, only: Set[str] | None = None) -> list[Reading]:
        return self._for_requests(requests).summarize(requests, now, only)

    def queries(self, requests: Sequence[Request], now: datetime) -> list[str]:
        return self._for_requests(requests).queries(requests, now)

    def tally(self, periods: Sequence[Window], now: datetime) -> dict[Window, Tally]:
        stamps, periods = self._log.timestamps, sorted(set(periods))
        is_many = self._monitor.compute != "pushdown" and self.has_more_than(_MANY_ROWS, periods)
        if is_many and self._may_push and not self._is_embedded and self._pushdown:
            return self._pushdown.tally(periods, now)
        if not is_many or stamps is None or stamps.encoding == "pattern":
            return self._choose(periods, [self._log]).tally(periods, now)
        size = max(len(periods) * _TALLIED_AT_ONCE // self._log.count(periods), 1)
        parts = (periods[start : start + size] for start in range(0, len(periods), size))
        return {one: tally for some in parts for one, tally in self._choose(some, [self._log]).tally(some, now).items()}

    def sample(
        self, log: Log, periods: Sequence[Window], now: datetime, limit: int | None, only: Sequence[Field] | None = None
    ) -> Sample:
        engine = self._choose(periods, [log])
        if limit and self._may_push and self.has_more_than(self._sampled_here(log, limit, only), periods, [log]):
            engine = self._pushdown or engine
        return engine.sample(log, periods, now, limit, only)

    def _sampled_here(self, log: Log, limit: int, only: Sequence[Field] | None) -> float:
        """The most rows to sample locally. Columns are measured a few at a time, but a sample is of whole rows."""
        fields = log.everything() if only is None else only
        if log.footers:
            # Its columns come one at a time, but for those that take a query.
            fields = [one for one in fields if not one.stored or log.table.value_bytes(one) > ROW_BYTES]
        fitting = self._monitor.memory_bytes / log.row_bytes(fields) if fields else math.inf
        return fitting if log.warehouse.dialect == "duckdb" else min(fitting, max(_MANY_ROWS, limit))

    def _for_requests(self, requests: Sequence[Request]) -> Engine:
        """By the last window and its baselines. Whoever asks for several windows at once has seen that they fit."""
        last = [request for request in requests if request.window == requests[-1].window]
        tables = dict.fromkeys(request.table for request in last if request.table)
        return self._choose([period for request in last for period in request.read], [self._log, *tables])

    def _choose(self, periods: Sequence[Window], logs: Sequence[Log]) -> Engine:
        wants_sql = self._monitor.compute == "pushdown" or (
            self._may_push and self.has_more_than(self._room, periods, logs)
        )
        return (self._pushdown if wants_sql else None) or self._local

    @cached_property
    def _pushdown(self) -> Engine | None:
        # Imported here because SQLGlot is slow to load.
        from monitor_core.engines.pushdown.engine import PushdownEngine
        from monitor_core.engines.pushdown.values import can_read_times

        can_run = self._monitor.compute == "pushdown" or can_read_times(self._log)
        return PushdownEngine(self._log, self._features) if can_run else None

    @cached_property
    def _room(self) -> float:
        """The most rows for the local engine."""
        source, monitor = self._log, self._monitor
        row_bytes = ROW_BYTES + CELL_BYTES * len(source.scores)
        fields = filter(None, (source.table.feature(one.name) for one in self._features.measured))
        # One column at least is held whole, with the copies that coding its text takes.
        row_bytes += _COPIES * max(max((source.row_bytes([one]) for one in fields), default=0) - _COVERED_BYTES, 0)
        if monitor.has_functions:
            # A Python metric gets whole rows: in Arrow, in pandas, and in a copy of its own.
            row_bytes += _COPIES * source.row_bytes(source.everything())
        columns = len(self._features.measured) + len(source.keys())
        return min(monitor.memory_bytes / row_bytes, source.warehouse.syntax.pushdown_from / max(columns, 1))
