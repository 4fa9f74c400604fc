"""Order statistics. The warehouse sorts each column's distinct values, and returns the few at the wanted ranks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from monitor_core.arrays import Floats, Integers, to_numpy
from monitor_core.engines.pushdown.scope import BASELINE, CURRENT, Scan, Scope, SqlColumn, rows_of
from monitor_core.engines.pushdown.values import draw
from monitor_core.sources.base import LARGEST
from monitor_core.summary.quantiles import GRID_STEPS, HEAVY_TIE, NEAR_TIE, Quantiles

MOST_SORTED = 1_000_000
"""Past this many values on one side, a distributed engine ranks a sample, since it would sort them on one worker."""
SAMPLED = 250_000
_MOST_KNOTS = 2_000_000
"""From one query."""

SeriesKey = tuple[int, int, int]
"""A group, a column's place, and a side."""

_RANKS = """
SELECT g, col, lane, v, {picked} FROM (
  SELECT r.*{distances}{ties} FROM (
    SELECT g, col, lane, v, {running} FROM (
      SELECT g, col, lane, v, {counts} FROM (
        SELECT g, col, side, {lane} AS lane, v FROM __rows__ AS r WHERE ABS(v) <= {largest}
      ) AS r GROUP BY g, col, lane, v
    ) AS r
  ) AS r
) AS r WHERE {wanted}"""
SERIES = "PARTITION BY g, col, lane"
_SO_FAR = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"
# Numbering rows is cheaper than a running sum, and enough where each value need not come with its count.
_NUMBERED = f"""
SELECT g, col, lane, v, n0, u0, t0 FROM (
  SELECT g, col, lane, v, 1 AS n0, ROW_NUMBER() OVER ({SERIES} ORDER BY v) AS u0,
    COUNT(*) OVER ({SERIES} ORDER BY v ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS t0
  FROM (SELECT g, col, side AS lane, v FROM __rows__ AS r WHERE ABS(v) <= {LARGEST}) AS r
) AS r WHERE {{wanted}}"""
_TIES = f""",
  MAX(CASE WHEN n0 * {HEAVY_TIE} > t0 THEN u0 END) OVER ({SERIES} ORDER BY v {_SO_FAR}) AS tie_before,
  MIN(CASE WHEN n0 * {HEAVY_TIE} > t0 THEN u0 - n0 END) OVER ({SERIES} ORDER BY v DESC {_SO_FAR}) AS tie_after"""
_GAP = "ABS(CAST(u0 AS DOUBLE) / GREATEST(t0, 1) - CAST(u1 AS DOUBLE) / GREATEST(t1, 1))"
# Held within bounds, since PostgreSQL raises an error where a float overflows or underflows.
_HELD = "LEAST(GREATEST(v, -1e300), 1e300)"


@dataclass(slots=True)
class Ranked:
    """Some of a series' values in order, each with how many values are no greater."""

    values: Floats = field(default_factory=lambda: np.zeros(0))
    reached: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    count: int = 0
    times: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    """How often each value occurs."""
    sampled: bool = False
    whole: bool = True
    """Whether every distinct value is here."""
    distances: tuple[float, float] | None = None
    """From the baseline: the largest gap between the cumulative distributions, and the area between them."""

    def at(self, ranks: Sequence[int] | Integers) -> list[float]:
        found: list[float] = self.values[self.reached.searchsorted(ranks, "right")].tolist()
        return found

    def grid(self, count: int) -> Quantiles:
        """Its sketch, if that was wanted. A sample's ranks are scaled up to the `count` that it was drawn from."""
        grid, scale = Quantiles.on_grid(self.count, self._knots_at), count / max(self.count, 1)
        return Quantiles(grid.values, np.rint(grid.below * scale), np.rint(grid.upto * scale))

    def _knots_at(self, ranks: Integers) -> Quantiles:
        places = np.unique(self.reached.searchsorted(ranks, "right"))
        upto = self.reached[places].astype(float)
        return Quantiles(self.values[places], upto - self.times[places], upto)

    def distances_from(self, baseline: "Ranked") -> tuple[float, float]:
        points = np.union1d(self.values, baseline.values)
        ours, theirs = (
            np.append(0, side.reached)[side.values.searchsorted(points, "right")] / side.count
            for side in (self, baseline)
        )
        gaps = np.abs(ours - theirs)
        return float(gaps.max()), float((gaps[:-1] * np.diff(points)).sum())


@dataclass(frozen=True, slots=True)
class Wanted:
    """Which ranks to fetch."""

    steps: frozenset[int] = frozenset()
    """Numbers of equal steps from the least value to the greatest."""
    percentiles: tuple[int, ...] = ()
    grids: tuple[int, ...] = ()
    """Numbers of equal shares whose middle values are wanted."""
    sketch: bool = False
    """Whether to fetch the window's values that `Quantiles.on_grid` asks for."""

    def sql(self, at: int) -> str:
        """Whether a value that occurs `n` times, up to rank `u` of `t`, is wanted."""
        n, u, t = f"n{at}", f"u{at}", f"t{at}"
        terms = [near_step(at, steps) for steps in sorted(self.steps)]
        points = [f"{point} * ({t} - 1) BETWEEN ({u} - {n} - 1) * 100 AND {u} * 100 - 1" for point in self.percentiles]
        # The one test that comes first spares nearly every value the others.
        terms += [f"({near_step(at, 100)} AND ({' OR '.join(points)}))"] if points else []
        terms += (f"MOD({u} * {2 * grid} - 1 + {t}, GREATEST(2 * {t}, 1)) < {n} * {2 * grid}" for grid in self.grids)
        if self.sketch and at == 0:
            # Where both sides are sorted together, the window's counts come first, and its lane is everyone's.
            on_grid = f"MOD(u0 * {GRID_STEPS} - 1, GREATEST(t0 - 1, 1)) < n0 * {GRID_STEPS}"
            near = f"(u0 - n0 - tie_before) * {NEAR_TIE} < t0 OR (tie_after - u0) * {NEAR_TIE} < t0"
            terms.append(f"(lane = {CURRENT} AND ({on_grid} OR {near}))")
        return f"({n} > 0 AND ({' OR '.join(terms)}))"


def near_step(at: int, steps: int, ahead: int = 0) -> str:
    """Whether one of the steps falls on the value or just before it, or at most `ahead` ranks after it."""
    return f"MOD((u{at} + {ahead}) * {steps} - 1, GREATEST(t{at} - 1, 1)) < (n{at} + {1 + ahead}) * {steps}"


def running(at: int) -> str:
    """A count with its running sum `u` and its total `t`."""
    so_far = f"SUM(n{at}) OVER ({SERIES} ORDER BY v {_SO_FAR})"
    return f"n{at}, CAST({so_far} AS BIGINT) AS u{at}, CAST(SUM(n{at}) OVER ({SERIES}) AS BIGINT) AS t{at}"


def columns_at_once(scope: Scope, groups: int) -> int | None:
    """How many can be ranked in one query, if their sketches limit that."""
    return _MOST_KNOTS // (GRID_STEPS * groups) if scope.request.sketch else None


def find_ranks(
    scope: Scope,
    columns: Sequence[SqlColumn],
    wanted: Wanted,
    *,
    most_rows: int,
    periods: bool = False,
    distances: bool = False,
    centres: Mapping[tuple[int, int], float] | None = None,
) -> dict[SeriesKey, Ranked]:
    """`most_rows` is the size of the largest side. With `centres`, the distances from them are ranked."""
    found: dict[SeriesKey, Ranked] = {}
    for scan in scope.scans:
        dialect = scan.dialect
        is_large = most_rows > MOST_SORTED and not dialect.always_exact
        # A sketch has a bound on its rank error to keep, and so takes the largest sample.
        size = MOST_SORTED if wanted.sketch else SAMPLED
        rates = _rates(scan, columns, size, periods=periods) if is_large else {}
        rows = _sample(scan, columns, rates, periods=periods)
        if centres:
            table = dialect.table(("cg", "cside", "centre"), [(*key, centre) for key, centre in centres.items()])
            joined = f"{rows} AS r JOIN {table} AS c ON g = cg AND side = cside"
            rows = f"(SELECT g, col, side, ABS(v - centre) AS v FROM {joined})"
        result = scan.fetch(dialect.sql(_template(wanted, distances=distances), rows=rows))
        found |= _read(result, distances=distances)
        for series in found.keys() & rates.keys():
            found[series].sampled = rates[series] < 1
    return found


def _template(wanted: Wanted, *, distances: bool) -> str:
    """For distances both sides are sorted together, and otherwise each in a lane of its own."""
    if not (distances or wanted.grids or wanted.sketch):
        return _NUMBERED.format(wanted=wanted.sql(0))
    ties = _TIES if wanted.sketch else ""
    if not distances:
        parts = {"picked": "n0, u0, t0", "distances": "", "running": running(0), "counts": "COUNT(*) AS n0"}
        return _RANKS.format(**parts, ties=ties, lane="side", largest=LARGEST, wanted=wanted.sql(0))
    sides = (CURRENT, BASELINE)
    area = f"SUM(CASE WHEN width > 1e-280 THEN {_GAP} * width ELSE 0 END) OVER ({SERIES})"
    return _RANKS.format(
        picked="n0, u0, t0, n1, u1, t1, gap, area",
        distances=f", MAX({_GAP}) OVER ({SERIES}) AS gap, {area} AS area",
        running=f"{running(0)}, {running(1)}, LEAD({_HELD}) OVER ({SERIES} ORDER BY v) - {_HELD} AS width",
        counts=", ".join(f"COUNT(CASE WHEN side = {side} THEN 1 END) AS n{side}" for side in sides),
        ties=ties,
        lane="side * 0",
        largest=LARGEST,
        wanted=" OR ".join(map(wanted.sql, sides)),
    )


def _read(table: pa.Table, *, distances: bool) -> dict[SeriesKey, Ranked]:
    if not table.num_rows:
        return {}
    arrays = [to_numpy(column) for column in table.columns]
    # Numbered rows repeat a tied value, and come in any order, so the rank is the last key.
    order = np.lexsort([arrays[5], *arrays[3::-1]])
    group, column, lane, values, *counts = (array[order] for array in arrays)
    starts = np.flatnonzero(np.diff(group) | np.diff(column) | np.diff(lane)) + 1
    found = {}
    for start, stop in zip([0, *starts], [*starts, len(order)], strict=True):
        for at in range(2 if distances else 1):
            times, reached, total = (array[start:stop] for array in counts[3 * at : 3 * at + 3])
            if count := int(total[0]):
                own = times > 0
                ranked = Ranked(
                    values[start:stop][own], reached[own], count, times[own], whole=bool(times.sum() == count)
                )
                ranked.distances = (float(counts[-2][start]), float(counts[-1][start])) if distances else None
                found[int(group[start]), int(column[start]), int(lane[start]) + at] = ranked
    return found


def _rates(scan: Scan, columns: Sequence[SqlColumn], size: int, *, periods: bool) -> dict[SeriesKey, float]:
    """The share of each series to rank. It goes by the values present, so that a sparse column keeps its accuracy."""
    names = [f"v{at}" for at in range(len(columns))]
    labels = any(column.needs_labels for column in columns)
    rows = scan.rows(names, lambda log: [column.sql(log) for column in columns], labels=labels)
    counts = [
        f"COUNT(CASE WHEN ABS({name}) <= {LARGEST}{''.join(f' AND b <> {one}' for one in column.skipped)} THEN 1 END)"
        for name, column in zip(names, columns, strict=True)
    ]
    listed = ", ".join(f"{sql} AS n{at}" for at, sql in enumerate(counts))
    query = f"SELECT g, side, {listed} FROM __rows__ AS r GROUP BY g, side"
    return {
        (group, at, side): size / count if count > MOST_SORTED else 1.0
        for group, side, *present in rows_of(
            scan.fetch(scan.dialect.sql(query, rows=scan.by_side(rows, periods=periods)))
        )
        for at, count in enumerate(present)
        if count
    }


def _sample(scan: Scan, columns: Sequence[SqlColumn], rates: Mapping[SeriesKey, float], *, periods: bool) -> str:
    dialect = scan.dialect
    if not (thinned := [(*series, rate) for series, rate in rates.items() if rate < 1]):
        return scan.by_side(scan.long(columns), periods=periods)
    early = f"draw < {dialect.double(max(rates.values()))}"
    rows = scan.by_side(scan.long(columns, {"draw": SqlColumn(draw)}, early), periods=periods)
    table = dialect.table(("rg", "rcol", "rside", "rate"), thinned)
    joined = f"{rows} AS r LEFT JOIN {table} AS s ON g = rg AND col = rcol AND side = rside"
    return f"(SELECT g, col, side, v FROM {joined} WHERE rate IS NULL OR draw < rate)"
