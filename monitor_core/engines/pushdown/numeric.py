"""Summaries of numeric columns: one query ranks the values, which gives the bins, and one counts in those."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from monitor_core.arrays import Floats
from monitor_core.engines.assembly import Part
from monitor_core.engines.pushdown.parts import Job, Target, period_sides
from monitor_core.engines.pushdown.ranks import Ranked, Wanted, columns_at_once, find_ranks
from monitor_core.engines.pushdown.scope import BASELINE, CURRENT, Scan, among
from monitor_core.sources.base import LARGEST
from monitor_core.summary.columns import PERCENTILES
from monitor_core.summary.moments import Moments, merged_moments
from monitor_core.summary.numeric import (
    DISTANCE_METRICS,
    PERCENTILE_METRICS,
    Cuts,
    cuts_of,
    edges_of,
    inexact_metrics,
    median,
    numeric_baseline,
    numeric_profile,
    percentiles_of,
)
from monitor_core.summary.sketches import NumericSketch
from monitor_core.summary.stored import GRID_POINTS, ColumnBaseline

HUGE = 1e140
"""Squares of values past this could overflow, which is an error in some warehouses, so they are summed apart."""

_CUTS_IN_ROW = 32
_FETCHED_VALUE_BYTES = 200

_COUNTS = f"""
SELECT g, col, b, piece, COUNT(*) AS n, COUNT(x) AS present,
  COUNT(CASE WHEN ABS(v) = __infinity__ THEN 1 END) AS endless,
  MIN(x) AS low, MAX(x) AS high, COUNT(d) AS usual, AVG(d) AS mean, VAR_POP(d) AS variance,
  SUM(CASE WHEN ABS(x) > {HUGE} THEN x / {HUGE} END) AS huge, {{reached}}
FROM (
  SELECT r.*, c.*, CASE WHEN ABS(v) <= {LARGEST} THEN v END AS x,
    CASE WHEN ABS(v) <= {HUGE} THEN v - CASE WHEN __is_current__ THEN centre0 ELSE centre1 END END AS d
  FROM __rows__ AS r JOIN __cuts__ AS c ON g = cg AND col = ccol
) AS r GROUP BY g, col, b, piece"""


@dataclass(slots=True)
class BucketCounts:
    """A column in one bucket. Its moments are of the distance from a centre, which keeps 1e9 +- 0.01 right."""

    rows: int
    count: int
    infinite: int
    low: float
    high: float
    usual: int
    """The values that are not huge."""
    mean: float
    variance: float
    huge: float | None
    reached: dict[float, int] = field(default_factory=dict)
    """For each cut, the values up to it."""

    def moments(self, centre: float) -> Moments:
        counts = Moments(self.rows, self.count, self.infinite, self.low, self.high)
        if not self.count or self.low == self.high:
            return counts._replace(centre=self.low)
        if self.usual == self.count:
            return counts._replace(centre=centre, offset=self.mean, squares=self.count * self.variance)
        of_usual = (centre + self.mean) * self.usual / self.count if self.usual else 0.0
        return counts._replace(centre=of_usual + (self.huge or 0.0) / self.count * HUGE, squares=math.inf)


@dataclass(slots=True)
class Series:
    """One column of one group."""

    group: int
    part: Part
    column: Target
    ranked: tuple[Ranked, Ranked]
    """The current side and the baseline."""
    stored: ColumnBaseline | None
    buckets: dict[int, BucketCounts] = field(default_factory=dict)

    def centre(self, side: int) -> float:
        middle = median(self.ranked[side]) if self.ranked[side].count else 0.0
        return middle if abs(middle) <= HUGE else 0.0


@dataclass(slots=True)
class CountedSide:
    """All but `ordered` comes from one query, so it adds up even if rows have arrived since."""

    moments: Moments
    ordered: Ranked
    buckets: Sequence[BucketCounts]

    def reached(self, points: Floats) -> list[int]:
        return [sum(bucket.reached.get(point, 0) for bucket in self.buckets) for point in points.tolist()]


def summarize_numeric(job: Job, columns: Sequence[Target]) -> None:
    for batch in job.scope.batches(columns, columns_at_once(job.scope, len(job.parts))):
        _NumericBatch(job, batch).summarize()


class _NumericBatch:
    def __init__(self, job: Job, columns: Sequence[Target]) -> None:
        self._job, self._scope, self._columns = job, job.scope, columns
        self._to_store = job.scope.request.to_store
        self._distances = not DISTANCE_METRICS.isdisjoint(job.monitor.measured)

    def summarize(self) -> None:
        job, columns, is_apart = self._job, self._columns, self._scope.is_apart
        steps = {bins for column in columns if isinstance(bins := job.monitor.bins_for(column.name), int)}
        grids = [GRID_POINTS] if self._to_store else []
        if self._distances and is_apart:
            # The two sides can meet only here, so as many of their values come as memory allows.
            share = job.monitor.memory_bytes // (_FETCHED_VALUE_BYTES * 2 * len(columns) * len(job.parts))
            grids.append(max(share, GRID_POINTS))
        ranks = find_ranks(
            self._scope,
            [column.values for column in columns],
            Wanted(frozenset({1, *steps}), PERCENTILES, tuple(grids), self._scope.request.sketch),
            most_rows=job.most_rows,
            distances=self._distances and not is_apart,
        )
        every = [
            Series(
                group,
                part,
                column,
                (ranks.get((group, at, CURRENT)) or Ranked(), ranks.get((group, at, BASELINE)) or Ranked()),
                part.stored_column(column.name),
            )
            for at, column in enumerate(columns)
            for group, part in job.parts.items()
        ]
        for some in self._fitting(every):
            self._count(some)
            for series, _ in some:
                self._fill(series)
        for column in columns if self._scope.request.sketch else ():
            sides = (self._side(series, CURRENT) for series in every if series.column is column)
            sketches = [NumericSketch(side.moments, side.ordered.grid(side.moments.present)) for side in sides]
            job.assembly.sketch_numbers(column.name, sketches)

    def _cuts(self, series: Series, side: int) -> Cuts:
        """Those that a side gives when it is the baseline."""
        if side == BASELINE and series.stored:
            return cuts_of(series.stored) or Cuts.of([], None)
        ranked = series.ranked[side]
        return Cuts.of(edges_of(ranked, self._job.monitor.bins_for(series.column.name)), percentiles_of(ranked))

    def _fitting(self, every: Iterable[Series]) -> Iterator[list[tuple[Series, list[float]]]]:
        """The series with their cuts, as many at a time as the text of one query can hold."""
        limit = min(scan.dialect.most_numbers for scan in self._scope.scans)
        some: list[tuple[Series, list[float]]] = []
        longest = 0
        for series in every:
            sides = (BASELINE, CURRENT) if self._to_store == "current" else (BASELINE,)
            points = {point for side in sides for point in self._cuts(series, side).points.tolist()}
            cuts = sorted(filter(math.isfinite, points)) or [0.0]
            if some and (len(some) + 1) * (max(longest, len(cuts)) + 4) > limit:
                yield some
                some, longest = [], 0
            some.append((series, cuts))
            longest = max(longest, len(cuts))
        yield some

    def _count(self, some: Sequence[tuple[Series, list[float]]]) -> None:
        columns = list(dict.fromkeys(series.column.values for series, _ in some))
        places = {column: at for at, column in enumerate(columns)}
        width = min(max(len(cuts) for _, cuts in some), _CUTS_IN_ROW)
        pieces = {
            (series.group, places[series.column.values], start): (series, cuts[start : start + width])
            for series, cuts in some
            for start in range(0, len(cuts), width)
        }
        table = [
            (*key, series.centre(CURRENT), series.centre(BASELINE), *cuts, *[0.0] * (width - len(cuts)))
            for key, (series, cuts) in pieces.items()
        ]
        names = ["cg", "ccol", "piece", "centre0", "centre1", *(f"e{at}" for at in range(width))]
        reached = ", ".join(f"COUNT(CASE WHEN x <= e{at} THEN 1 END) AS r{at}" for at in range(width))

        def query(scan: Scan) -> str:
            dialect = scan.dialect
            return dialect.sql(
                _COUNTS.format(reached=reached),
                rows=scan.long(columns),
                cuts=dialect.table(names, table),
                is_current=among("b", self._scope.sides[CURRENT]),
                infinity=dialect.sql(f"CAST('{dialect.infinity}' AS DOUBLE)"),
            )

        for group, column, bucket, start, *found in self._scope.ask(query):
            series, cuts = pieces[group, column, start]
            counted = series.buckets.setdefault(bucket, BucketCounts(*found[:-width]))
            counted.reached.update(zip(cuts, found[-width:], strict=False))

    def _fill(self, series: Series) -> None:
        column, (current, before) = series.column, series.ranked
        baseline = series.stored or self._baseline(series, BASELINE)
        cuts = self._cuts(series, BASELINE) if baseline.bins else None
        profile = numeric_profile(self._side(series, CURRENT), cuts, percentiles=True)
        own = partial(self._baseline, series, CURRENT)
        summary = series.part.add_column(column.name, "numeric", column.role, profile, baseline, own)
        if current.sampled:
            summary.approximate |= PERCENTILE_METRICS | DISTANCE_METRICS
        if series.stored:
            grid = np.array(baseline.grid)
            before = Ranked(grid, np.arange(len(grid)) + 1, len(grid), whole=len(grid) == baseline.profile.count)
        if self._distances and current.count and before.count:
            summary.ks, summary.earth_mover = current.distances or current.distances_from(before)
            if not (current.distances or (current.whole and before.whole)):
                summary.approximate |= DISTANCE_METRICS

    def _baseline(self, series: Series, side: int) -> ColumnBaseline:
        bins = self._job.monitor.bins_for(series.column.name)
        periods = (self._side(series, one) for one in period_sides(series.part) if side == BASELINE)
        baseline = numeric_baseline(
            self._side(series, side), periods, bins, grid=bool(self._to_store), cuts=self._cuts(series, side)
        )
        baseline.approximate = inexact_metrics(bins, is_counted=True) if series.ranked[side].sampled else set()
        return baseline

    def _side(self, series: Series, side: int) -> CountedSide:
        buckets = [series.buckets[one] for one in self._scope.sides[side] if one in series.buckets]
        main = min(side, BASELINE)
        return CountedSide(
            merged_moments([one.moments(series.centre(main)) for one in buckets]), series.ranked[main], buckets
        )
