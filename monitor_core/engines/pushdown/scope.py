"""The rows of one request, as subqueries in which each row knows its time bucket `b` and its group `g`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import pyarrow as pa

from monitor_core.engines.base import Request
from monitor_core.engines.pushdown.values import bucket
from monitor_core.sources.base import Warehouse
from monitor_core.sources.dialects import Dialect
from monitor_core.sources.log import Log
from monitor_core.windows import Window

T = TypeVar("T")
Fetch = Callable[[Warehouse, str], pa.Table]
Select = Callable[[Log], Sequence[str]]

CURRENT, BASELINE, FIRST_PERIOD = 0, 1, 2
"""The sides of a comparison. The baseline's periods are numbered from the last of these."""
TABLE = -1
"""The bucket of a baseline table's rows."""


class Buckets:
    """The periods' ends cut time into buckets, so that each period is a run of them."""

    def __init__(self, log: Log, periods: Sequence[Window]) -> None:
        self._timed = log.timestamps is not None
        edges = sorted({edge for period in periods for edge in (period.start, period.end)})
        self._after = {edge: at + 1 for at, edge in enumerate(edges)}
        self.sql = bucket(log, edges) if self._timed else "0"

    def of(self, period: Window) -> range:
        return range(self._after[period.start], self._after[period.end]) if self._timed else range(1)


@dataclass(frozen=True, eq=False)
class SqlColumn:
    """Something to measure in each log."""

    sql: Callable[[Log], str]
    needs_labels: bool = False
    skipped: frozenset[int] = frozenset()
    """The buckets that do not count: a table that lacks the column, or periods whose labels are not in."""


@dataclass
class Scope:
    source: Log
    request: Request
    fetch: Fetch
    groups: Select = lambda _: ["0"]
    """SQL for each group that a row may be in, null where it is not."""
    with_history: Sequence[int] = ()
    """The groups whose baseline is summarised period by period too."""
    sides: list[list[int]] = field(init=False)
    """The buckets of each side."""

    def __post_init__(self) -> None:
        request = self.request
        self.periods = request.read
        self.buckets = Buckets(self.source, self.periods)
        periods = [list(self.buckets.of(period)) for period in request.periods]
        baseline = [TABLE] if request.table else [one for period in periods for one in period]
        self.sides = [list(self.buckets.of(request.window)), baseline, *periods]
        self.logs = [self.source, *filter(None, [request.table])]
        warehouses = dict.fromkeys(log.warehouse for log in self.logs)
        self.scans = [Scan(self, [log for log in self.logs if log.warehouse is one]) for one in warehouses]

    @property
    def is_apart(self) -> bool:
        """Whether the baseline's rows are out of reach of the queries that see the window's."""
        return self.request.stored is not None or len(self.scans) > 1

    def bucket_of(self, log: Log) -> str:
        return self.buckets.sql if log.is_source else str(TABLE)

    def ask(self, query: Callable[["Scan"], str]) -> list[tuple[Any, ...]]:
        """The rows of a query in each warehouse. No side is in two of them."""
        return [row for scan in self.scans for row in rows_of(scan.fetch(query(scan)))]

    def batches(self, items: Sequence[T], most: int | None = None) -> Iterator[Sequence[T]]:
        """As many columns at a time as one query can take."""
        size = min(scan.dialect.most_columns for scan in self.scans)
        size = size if most is None else max(min(size, most), 1)
        return (items[start : start + size] for start in range(0, len(items), size))


class Scan:
    """The request's logs that one warehouse holds."""

    def __init__(self, scope: Scope, logs: Sequence[Log]) -> None:
        self.scope = scope
        self.logs = logs
        self.dialect: Dialect = logs[0].warehouse.syntax

    def fetch(self, sql: str) -> pa.Table:
        return self.scope.fetch(self.logs[0].warehouse, sql)

    def rows(self, names: Sequence[str], select: Select, *, labels: bool) -> str:
        """`b`, `g` and the named values, once for each group that a row is in."""
        scope, parts = self.scope, []
        for log in self.logs:
            groups = scope.groups(log)
            expressions = [scope.bucket_of(log), *select(log), *groups]
            selected = f"({log.select(expressions, scope.periods, labels=labels)}{self.dialect.fence})"
            kept = [f"c{at} AS {name}" for at, name in enumerate(["b", *names])]
            items = [f"c{at}" for at in range(len(kept), len(expressions))]
            spread = self.dialect.spread(selected, kept, items, "way", "g")
            parts.append(f"SELECT {', '.join(['b', 'g', *names])} FROM {spread} AS r WHERE g IS NOT NULL")
        return f"({' UNION ALL '.join(parts)})"

    def long(self, columns: Sequence[SqlColumn], beside: Mapping[str, SqlColumn] | None = None, where: str = "") -> str:
        """`b`, `g`, and the value `v` of each column `col`, with others beside it. `where` sees only those others."""
        beside = beside or {}
        names = [f"v{at}" for at in range(len(columns))]
        wanted = [*columns, *beside.values()]
        labels = any(column.needs_labels for column in wanted)
        rows = self.rows([*names, *beside], lambda log: [column.sql(log) for column in wanted], labels=labels)
        if where:
            rows = f"(SELECT * FROM {rows} AS r WHERE {where})"
        spread = self.dialect.spread(rows, ["b", "g", *beside], names, "col", "v")
        skipping = [
            f"NOT (col = {at} AND {among('b', column.skipped)})" for at, column in enumerate(columns) if column.skipped
        ]
        return f"(SELECT * FROM {spread} AS r WHERE {' AND '.join(skipping)})" if skipping else spread

    def by_side(self, rows: str, *, periods: bool) -> str:
        """Rows that have `b` and `g`, once for each `side` that they count in."""
        sides = self.scope.sides if periods else self.scope.sides[:FIRST_PERIOD]
        pairs = [(one, side) for side, buckets in enumerate(sides) for one in buckets]
        table = self.dialect.table(("bucket", "side"), pairs or [(TABLE, BASELINE)])
        wanted = f" WHERE side < {FIRST_PERIOD} OR {among('g', self.scope.with_history)}" if periods else ""
        return f"(SELECT r.*, side FROM {rows} AS r JOIN {table} AS s ON b = bucket{wanted})"


def among(sql: str, numbers: Sequence[int] | frozenset[int]) -> str:
    return f"{sql} IN ({', '.join(map(str, sorted(numbers)))})" if numbers else "1 = 0"


def rows_of(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)
