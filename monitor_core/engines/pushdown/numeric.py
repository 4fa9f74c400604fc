"""Summaries of numeric columns: one query ranks the values, which gives the bins, and one counts in those."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from monitor_core.engines.pushdown.plan import Measured, Part, Plan
from monitor_core.engines.pushdown.ranks import Ranked, Wanted, find_ranks
from monitor_core.engines.pushdown.scope import BASELINE, CURRENT, Scan, among
from monitor_core.summary.bins import edges_from, tail_cuts
from monitor_core.summary.columns import PERCENTILES, Bins, Profile
from monitor_core.summary.references import GRID_POINTS, Reference
from monitor_core.warehouse.base import LARGEST

HUGE = 1e140
"""Squares of values past this could overflow, which is an error in some warehouses, so they are summed apart."""

_CUTS_IN_ROW = 32
_FETCHED_VALUE_BYTES = 200
_BY_RANK = {f"p{point:02}" for point in PERCENTILES}
_BY_BINS = {"psi", "js", "hellinger", "chi2_p"}
_DISTANCES = {"ks", "wasserstein"}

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
class Counted:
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


@dataclass(slots=True)
class Series:
    """One column of one group."""

    part: Part
    column: Measured
    ranked: tuple[Ranked, Ranked]
    """The current side and the baseline."""
    stored: Reference | None
    buckets: dict[int, Counted] = field(default_factory=dict)

    def centre(self, side: int) -> float:
        median = self.ranked[side].quantiles([1], 2)[0] if self.ranked[side].count else 0.0
        return median if abs(median) <= HUGE else 0.0


def summarize_numeric(plan: Plan, columns: Sequence[Measured]) -> None:
    for batch in plan.scope.batches(columns):
        _Batch(plan, batch).summarize()


class _Batch:
    def __init__(self, plan: Plan, columns: Sequence[Measured]) -> None:
        self._plan, self._scope, self._columns = plan, plan.scope, columns
        self._keep = plan.scope.request.keep
        self._distances = not _DISTANCES.isdisjoint(plan.monitor.measured)

    def summarize(self) -> None:
        plan, columns, is_apart = self._plan, self._columns, self._scope.is_apart
        steps = {bins for column in columns if isinstance(bins := plan.monitor.bins_for(column.name), int)}
        grids = [GRID_POINTS] if self._keep else []
        if self._distances and is_apart:
            # The two sides can meet only here, so as many of their values come as memory allows.
            share = plan.monitor.memory_bytes // (_FETCHED_VALUE_BYTES * 2 * len(columns) * len(plan.parts))
            grids.append(max(share, GRID_POINTS))
        ranks = find_ranks(
            self._scope,
            [column.values for column in columns],
            Wanted(frozenset({1, *steps}), PERCENTILES, tuple(grids)),
            most_rows=plan.most_rows,
            distances=self._distances and not is_apart,
        )
        every = [
            Series(
                part,
                column,
                (ranks.get((part.number, at, CURRENT)) or Ranked(), ranks.get((part.number, at, BASELINE)) or Ranked()),
                part.stored_column(column.name),
            )
            for at, column in enumerate(columns)
            for part in plan.parts
        ]
        for some in self._fitting(every):
            self._count(some)
            for series, _ in some:
                self._fill(series)

    def _edges(self, series: Series, side: int) -> list[float]:
        bins, ranked = self._plan.monitor.bins_for(series.column.name), series.ranked[side]
        if isinstance(bins, tuple):
            return list(bins)
        return edges_from(ranked.quantiles(range(bins + 1), bins)) if ranked.count else []

    def _cuts(self, series: Series, side: int) -> tuple[list[float], tuple[float, ...]]:
        """The edges and the cuts of the tails that a side gives when it is the baseline."""
        if side == BASELINE and (stored := series.stored):
            edges, percentiles = (stored.bins and stored.bins.edges) or [], stored.profile.percentiles
        else:
            ranked = series.ranked[side]
            edges, percentiles = self._edges(series, side), ranked.quantiles(PERCENTILES, 100) if ranked.count else None
        return edges, tail_cuts(percentiles) if percentiles else ()

    def _fitting(self, every: Iterable[Series]) -> Iterator[list[tuple[Series, list[float]]]]:
        """The series with their cuts, as many at a time as the text of one query can hold."""
        limit = min(scan.dialect.most_numbers for scan in self._scope.scans)
        some: list[tuple[Series, list[float]]] = []
        longest = 0
        for series in every:
            sides = (BASELINE, CURRENT) if self._keep == "current" else (BASELINE,)
            points = {point for side in sides for cuts in self._cuts(series, side) for point in cuts}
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
            (series.part.number, places[series.column.values], start): (series, cuts[start : start + width])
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
            counted = series.buckets.setdefault(bucket, Counted(*found[:-width]))
            counted.reached.update(zip(cuts, found[-width:], strict=False))

    def _fill(self, series: Series) -> None:
        part, column, (current, baseline) = series.part, series.column, series.ranked
        reference = series.stored or self._reference(series, BASELINE)
        profile = self._profile(series, CURRENT, self._cuts(series, BASELINE) if reference.bins else None)
        summary = part.add(column, "numeric", profile, reference, partial(self._reference, series, CURRENT))
        if current.sampled:
            summary.approximate |= _BY_RANK | _DISTANCES
        if series.stored:
            grid = np.array(reference.grid)
            baseline = Ranked(grid, np.arange(len(grid)) + 1, len(grid), whole=len(grid) == reference.profile.count)
        if self._distances and current.count and baseline.count:
            summary.ks, summary.earth_mover = current.distances or current.distances_from(baseline)
            if not (current.distances or (current.whole and baseline.whole)):
                summary.approximate |= _DISTANCES

    def _reference(self, series: Series, side: int) -> Reference:
        cuts, ranked = self._cuts(series, side), series.ranked[side]
        profile = self._profile(series, side, cuts)
        reference = Reference(profile, Bins(edges=cuts[0]) if profile.rows else None)
        if ranked.sampled:
            own_edges = isinstance(self._plan.monitor.bins_for(series.column.name), tuple)
            reference.approximate = _BY_RANK | _DISTANCES | (set() if own_edges else _BY_BINS)
        if not profile.rows:
            profile.bin_counts, profile.tails = [], None
        if side == BASELINE:
            reference.history = [
                self._profile(series, one, cuts if profile.rows else None) for one in series.part.periods
            ]
        if self._keep:
            points = min(ranked.count, GRID_POINTS)
            reference.grid = ranked.at((2 * np.arange(points) + 1) * ranked.count // max(2 * points, 1))
        return reference

    def _profile(self, series: Series, side: int, cuts: tuple[list[float], tuple[float, ...]] | None) -> Profile:
        """All but the percentiles comes from one query, so it adds up even if rows have arrived since."""
        buckets = [series.buckets[one] for one in self._scope.sides[side] if one in series.buckets]
        profile = _merged(buckets, series.centre(min(side, BASELINE)))
        if side <= BASELINE and profile.min is not None and profile.max is not None:
            ranked = series.ranked[side]
            points = ranked.quantiles(PERCENTILES, 100) if ranked.count else [profile.mean or 0.0] * len(PERCENTILES)
            profile.percentiles = [min(max(point, profile.min), profile.max) for point in points]
        if cuts is not None:
            reached: Counter[float] = Counter()
            for bucket in buckets:
                reached.update(bucket.reached)
            edges, tails = cuts
            steps = [*(reached[edge] for edge in edges), profile.count, profile.rows]
            profile.bin_counts = [high - low for low, high in zip([0, *steps], steps, strict=False)]
            profile.tails = (reached[tails[0]], profile.count - reached[tails[1]]) if tails else None
        return profile


def _merged(buckets: Sequence[Counted], centre: float) -> Profile:
    rows, infinite = sum(one.rows for one in buckets), sum(one.infinite for one in buckets)
    profile = Profile(rows, sum(one.count for one in buckets), [], infinite)
    if not (count := profile.count):
        return profile
    profile.min = min(one.low for one in buckets if one.count)
    profile.max = max(one.high for one in buckets if one.count)
    usual = [one for one in buckets if one.usual]
    weight = sum(one.usual for one in usual)
    offset = math.fsum(one.usual * one.mean for one in usual) / max(weight, 1)
    if profile.min == profile.max:
        profile.mean, spread = profile.min, 0.0
    elif weight < count:
        huge = math.fsum(one.huge or 0.0 for one in buckets)
        profile.mean, spread = (centre + offset) * weight / count + huge / count * HUGE, math.inf
    else:
        profile.mean = centre + offset
        spread = math.fsum(one.usual * (one.variance + (one.mean - offset) ** 2) for one in usual)
    profile.std = math.sqrt(max(spread, 0.0) / (count - 1)) if count > 1 else None
    return profile
