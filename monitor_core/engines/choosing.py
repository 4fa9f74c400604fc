"""Picks the engine for a run."""

import math
from collections.abc import Sequence
from datetime import datetime

from monitor_core.engines.base import Engine, Sample
from monitor_core.engines.local.engine import LocalEngine
from monitor_core.engines.local.rows import parquet_files
from monitor_core.errors import ConfigError
from monitor_core.warehouse.features import Features
from monitor_core.warehouse.log import CELL_BYTES, Field, Log
from monitor_core.windows import Window

ROW_BYTES = 120
"""What the local engine holds for each row, however few columns it reads at once: its keys and working copies."""

# How much of one value ROW_BYTES allows for.
_COVERED_BYTES = 32
_COPIES = 3
# The warehouses that pushdown knows, each with the number of values past which it is the faster engine there.
# On one machine NumPy always sorts faster than SQL. Trino hands rows over as JSON, and the others as Arrow.
_FASTER_FROM = {
    "duckdb": math.inf,
    "postgres": math.inf,
    "trino": 2_000_000,
    "spark": 50_000_000,
    "snowflake": 50_000_000,
    "bigquery": 2_000_000,
}


def choose_engine(log: Log, features: Features, periods: Sequence[Window], tables: Sequence[Log]) -> Engine:
    """`periods` are those of one window and its baseline, and `tables` the baselines that are kept elsewhere."""
    compute, dialect = log.monitor.compute, log.warehouse.dialect
    if compute == "pushdown" and not log.warehouse.can_push_down:
        raise ConfigError(
            f"compute: pushdown works on files, DuckDB, PostgreSQL, Spark, Trino, Snowflake and BigQuery, but not on "
            f"{dialect}. Set compute: auto."
        )
    may_push = compute == "auto" and log.warehouse.can_push_down
    wants_sql = compute == "pushdown" or (may_push and _is_large([log, *tables], features, periods))
    if wants_sql and (engine := _pushdown(log, features)):
        return engine
    return _SampledInSql(log, features) if may_push else LocalEngine(log, features)


class _SampledInSql(LocalEngine):
    """The local engine measures a few columns at a time, but a sample is of whole rows, and those may not fit."""

    def sample(
        self, log: Log, periods: Sequence[Window], now: datetime, limit: int | None, only: Sequence[Field] | None = None
    ) -> Sample:
        fields = log.everything() if only is None else only
        if parquet_files(log):
            # Its columns come one at a time, but for those that take a query.
            fields = [one for one in fields if not one.stored or log.table.value_bytes(one) > ROW_BYTES]
        size = log.count(periods) * log.row_bytes(fields) if limit and fields else 0
        if size > log.monitor.memory_bytes and (engine := _pushdown(self._log, self._features)):
            return engine.sample(log, periods, now, limit, only)
        return super().sample(log, periods, now, limit, only)


def _pushdown(log: Log, features: Features) -> Engine | None:
    # Imported here because SQLGlot is slow to load.
    from monitor_core.engines.pushdown.engine import PushdownEngine
    from monitor_core.engines.pushdown.values import can_read_times

    return PushdownEngine(log, features) if log.monitor.compute == "pushdown" or can_read_times(log) else None


def _is_large(logs: Sequence[Log], features: Features, periods: Sequence[Window]) -> bool:
    source, monitor = logs[0], logs[0].monitor
    row_bytes = ROW_BYTES + CELL_BYTES * len(source.scores)
    fields = filter(None, (source.table.feature(one.name) for one in features.measured))
    # One column at least is held whole, with the copies that coding its text takes.
    row_bytes += _COPIES * max(max((source.row_bytes([one]) for one in fields), default=0) - _COVERED_BYTES, 0)
    if any(custom.function and custom.enabled for custom in monitor.custom_metrics):
        # A Python metric gets whole rows: in Arrow, in pandas, and in a copy of its own.
        row_bytes += _COPIES * source.row_bytes(source.everything())
    columns = len(features.measured) + len(source.keys())
    room = min(monitor.memory_bytes / row_bytes, _FASTER_FROM[source.warehouse.dialect] / max(columns, 1))
    if all(map(parquet_files, logs)) and sum(map(_rows_in_footers, logs)) <= room:
        return False
    return sum(log.count(periods) for log in logs) > room


def _rows_in_footers(log: Log) -> int:
    return int(log.warehouse.fetch(f"SELECT COUNT(*) FROM {log.table.relation}").column(0)[0].as_py())
