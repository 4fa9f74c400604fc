"""Seeded samples of whole rows, and the Python metrics that are computed on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitor_core.arrays import Integers, take, to_numpy
from monitor_core.engines.base import as_frame
from monitor_core.engines.functions import Functions
from monitor_core.engines.local.frames import plain_table
from monitor_core.engines.pushdown.outputs import SqlOutputs
from monitor_core.engines.pushdown.parts import Job, outcomes_by_side
from monitor_core.engines.pushdown.scope import BASELINE, CURRENT, TABLE, Scope, among
from monitor_core.engines.pushdown.values import draw, number
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field

MOST_SAMPLED = 200_000
"""Rows on each side for Python metrics."""
# Of a row, in Arrow and in pandas.
_COPIES = 4


class Drawn(NamedTuple):
    """Rows in order of time, with the bucket of each and the groups that it is in."""

    table: pa.Table
    buckets: Integers
    groups: list[Integers]


def draw_rows(
    scope: Scope,
    outputs: SqlOutputs,
    log: Log,
    buckets: Sequence[int],
    limit: int | None,
    only: Sequence[Field] | None = None,
) -> Drawn:
    fields = log.everything() if only is None else list(dict.fromkeys([*only, *filter(None, [log.time])]))
    expressions = [*(_filled(log, one, outputs) for one in fields), scope.bucket_of(log), *scope.groups(log)]
    periods = [period for period in scope.periods if set(buckets) & set(scope.buckets.of(period))]
    rows = log.select([*expressions, draw(log)], periods)
    query = f"SELECT * FROM ({rows}) AS r WHERE {among(f'c{len(fields)}', buckets)}"
    cut = "" if limit is None else f" ORDER BY c{len(expressions)} LIMIT {limit}"
    columns = scope.fetch(log.warehouse, query + cut).columns
    times = log.timestamps.read(columns[fields.index(log.time)]) if log.timestamps and log.time else None
    order = np.lexsort([to_numpy(columns[-1].cast(pa.float64())), *([] if times is None else [times])])
    columns = [take(column, order) for column in columns]
    table = plain_table(log, dict(zip(fields, columns, strict=False)), None if times is None else times[order])
    found, *groups = (to_numpy(column.cast(pa.int64()), -1) for column in columns[len(fields) : -1])
    return Drawn(table, found, groups)


def _filled(log: Log, field: Field, outputs: SqlOutputs) -> str:
    if field != log.label or (meaning := log.monitor.labels.missing_means) is None:
        return field.sql
    dialect, is_text = log.warehouse.syntax, field.values == "text"
    filler, given = (
        (dialect.text(meaning), field.sql) if is_text else (dialect.double(float(meaning)), number(log, field))
    )
    return f"CASE WHEN {outputs.filled(log)} THEN {filler} ELSE {given} END"


def call_functions(job: Job, outputs: SqlOutputs, functions: Functions) -> None:
    scope, monitor = job.scope, job.monitor
    for main in (CURRENT, BASELINE) if scope.request.stored is None else (CURRENT,):
        buckets = [one for one in scope.sides[main] if one not in job.waiting]
        log = scope.logs[-1 if TABLE in buckets else 0]
        limit = min(MOST_SAMPLED, max(monitor.memory_bytes // (_COPIES * log.row_bytes(log.everything())), 1))
        drawn = draw_rows(scope, outputs, log, buckets, limit)
        frame = as_frame(drawn.table, monitor)
        for group, part in job.parts.items():
            inside = np.logical_or.reduce([groups == group for groups in drawn.groups])
            for side, outcomes in outcomes_by_side(part).items():
                if min(side, BASELINE) == main and (side == main or functions.need_history):
                    rows = frame[inside & np.isin(drawn.buckets, scope.sides[side])]
                    outcomes.functions = functions.apply(rows)
                    outcomes.approximate |= set(outcomes.functions) if len(frame) == limit else set()
