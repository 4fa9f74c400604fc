"""Summaries of categorical columns. The warehouse counts every value, and returns the commonest and the totals."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from monitor_core.arrays import Integers
from monitor_core.engines.pushdown.parts import Job, Target, period_sides
from monitor_core.engines.pushdown.scope import BASELINE, CURRENT, FIRST_PERIOD, Scan
from monitor_core.engines.pushdown.values import respelled
from monitor_core.hashing import value_hash
from monitor_core.summary.categories import binned_baseline, count_against_hashes, with_other_and_missing
from monitor_core.summary.columns import CATEGORY_BINS, LISTED_VALUES, Profile
from monitor_core.summary.sketches import EVERY_HASH, NO_HASH, CategorySketch
from monitor_core.summary.stored import MOST_HASHES, ColumnBaseline

MOST_FETCHED = 1_000_000
"""Distinct values from one query, where they must be matched with a baseline that the warehouse cannot see."""

_COUNTS = f"""
SELECT g, col, side, listed, bin, present, CAST(SUM(n) AS BIGINT) AS total, COUNT(*) AS kinds,
  CAST(SUM(CASE WHEN COALESCE(in_baseline, n) = n AND (side > {BASELINE} OR in_baseline IS NULL) THEN n ELSE 0 END)
    AS BIGINT) AS unseen
FROM (
  SELECT g, col, side, n, in_baseline, present,
    CASE WHEN side < {FIRST_PERIOD} AND place <= {LISTED_VALUES} THEN v END AS listed,
    CASE WHEN baseline_place <= {CATEGORY_BINS} THEN baseline_place END AS bin
  FROM (
    SELECT r.*, MAX(CASE WHEN side = {BASELINE} THEN n END) OVER (PARTITION BY g, col, v) AS in_baseline,
      MAX(CASE WHEN side = {BASELINE} THEN place END) OVER (PARTITION BY g, col, v) AS baseline_place
    FROM (
      SELECT r.*, ROW_NUMBER() OVER (PARTITION BY g, col, side, present ORDER BY n DESC, v) AS place FROM (
        SELECT g, col, side, v, CASE WHEN v IS NULL THEN 0 ELSE 1 END AS present, CAST(SUM(times) AS BIGINT) AS n
        FROM __counts__ AS r GROUP BY g, col, side, v
      ) AS r
    ) AS r
  ) AS r
) AS r GROUP BY g, col, side, listed, bin, present"""

_VALUES = """
SELECT g, col, side, v, COUNT(*) AS n FROM __rows__ AS r JOIN __wanted__ AS w ON g = wg AND col = wcol AND side = wside
WHERE v IS NOT NULL AND (MOD(__hash__, thinning) = 0 OR __binned__) GROUP BY g, col, side, v"""

SideKey = tuple[int, int, int]
"""A group, a column's place, and a side."""


@dataclass(slots=True)
class SideCounts:
    """A column on one side."""

    rows: int = 0
    count: int = 0
    unique: int = 0
    unseen: int = 0
    bins: Counter[int] = field(default_factory=Counter)
    """By the value's place in the baseline."""
    values: Counter[str] = field(default_factory=Counter)
    """The commonest, or all if they were asked for."""
    drawn: Counter[str] | None = None
    """Where there are too many to fetch, a random part of the values."""

    def profile(self) -> Profile:
        listed = sorted(self.values.items(), key=lambda pair: (-pair[1], pair[0]))[:LISTED_VALUES]
        return Profile(self.rows, self.count, unique=self.unique, top=listed)

    def by_place(self, bins: int) -> list[int]:
        return with_other_and_missing([self.bins[place] for place in range(1, bins + 1)], self.count, self.rows)

    def hashed(self) -> tuple[Integers, Integers]:
        """The hashes of `values`, and their counts."""
        size = len(self.values)
        return np.fromiter(map(value_hash, self.values), np.int64, size), np.fromiter(
            self.values.values(), np.int64, size
        )


def summarize_categorical(job: Job, columns: Sequence[Target]) -> None:
    for batch in job.scope.batches(columns):
        _CategoricalBatch(job, batch).summarize()


class _CategoricalBatch:
    def __init__(self, job: Job, columns: Sequence[Target]) -> None:
        self._job, self._scope, self._columns = job, job.scope, columns
        self._is_number = [column.holds("number") for column in columns]
        self._counted: defaultdict[SideKey, SideCounts] = defaultdict(SideCounts)
        self._sketches: list[list[CategorySketch]] = [[] for _ in columns]
        self._names: list[dict[int, str]] = [{} for _ in columns]

    def summarize(self) -> None:
        def query(scan: Scan) -> str:
            rows = scan.long([column.values for column in self._columns])
            counts = f"(SELECT g, col, b, v, COUNT(*) AS times FROM {rows} AS r GROUP BY g, col, b, v)"
            return scan.dialect.sql(_COUNTS, counts=scan.by_side(counts, periods=True))

        for group, column, side, value, place, present, rows, kinds, unseen in self._scope.ask(query):
            counted = self._counted[group, column, side]
            counted.rows += rows
            if present:
                counted.count += rows
                counted.unique += kinds
                counted.unseen += unseen
                counted.bins[place] += rows
                if value is not None:
                    counted.values[self._spelt(column, value)] += rows
        for some in self._fitting():
            self._fetch_values([key for key in self._keys(some) if self._needs_values(key)], some)
            for group, at in some:
                self._fill(group, at)
            for key in self._keys(some):
                self._counted.pop(key, None)
        for at, column in enumerate(self._columns):
            self._job.assembly.sketch_categories(column.name, self._sketches[at], self._names[at])

    def _spelt(self, column: int, value: str) -> str:
        return respelled(value) if self._is_number[column] else value

    def _keys(self, some: Sequence[tuple[int, int]]) -> list[SideKey]:
        return [(group, at, side) for group, at in some for side in (CURRENT, BASELINE)]

    def _needs_values(self, key: SideKey) -> bool:
        """Whether values past the listed ones are needed, to be hashed for the store or matched here."""
        request = self._scope.request
        is_stored = request.to_store == ("current", "baseline")[key[2]] or (request.sketch and key[2] == CURRENT)
        return self._counted[key].unique > LISTED_VALUES and (self._scope.is_apart or is_stored)

    def _fitting(self) -> Iterator[list[tuple[int, int]]]:
        some: list[tuple[int, int]] = []
        size = 0
        for series in ((group, at) for at in range(len(self._columns)) for group in self._job.parts):
            needed = filter(self._needs_values, self._keys([series]))
            own = sum(min(self._counted[key].unique, MOST_FETCHED) for key in needed)
            if size and size + own > MOST_FETCHED:
                yield some
                some, size = [], 0
            some.append(series)
            size += own
        yield some

    def _fetch_values(self, keys: Sequence[SideKey], some: Sequence[tuple[int, int]]) -> None:
        if not keys:
            return
        unique = {key: self._counted[key].unique for key in keys}
        thinning = {key: 1 if count <= MOST_FETCHED else count // MOST_HASHES + 1 for key, count in unique.items()}
        places = sorted({at for _, at, _ in keys})
        binned = {
            value
            for group, at in some
            if thinning.get((group, at, CURRENT), 1) > 1 and (bins := self._baseline(group, at).bins)
            for value in bins.values or ()
        }

        def query(scan: Scan) -> str:
            dialect = scan.dialect
            wanted = [(group, places.index(at), side, step) for (group, at, side), step in thinning.items()]
            return dialect.sql(
                _VALUES,
                rows=scan.by_side(scan.long([self._columns[at].values for at in places]), periods=False),
                wanted=dialect.table(("wg", "wcol", "wside", "thinning"), wanted),
                hash=dialect.hash(["v"]),
                binned=f"v IN ({', '.join(map(dialect.text, sorted(binned)))})" if binned else "1 = 0",
            )

        fetched: dict[SideKey, Counter[str]] = {key: Counter() for key in keys}
        for group, place, side, value, rows in self._scope.ask(query):
            fetched[group, places[place], side][self._spelt(places[place], value)] += rows
        for key, values in fetched.items():
            counted = self._counted[key]
            if thinning[key] == 1:
                counted.values, counted.unique = values, len(values)
            else:
                counted.values, counted.drawn = counted.values | values, values
            # Rows may have arrived since the totals were counted.
            count = counted.values.total() if thinning[key] == 1 else max(counted.count, counted.values.total())
            counted.rows, counted.count = counted.rows - counted.count + count, count

    def _baseline(self, group: int, at: int) -> ColumnBaseline:
        return self._job.parts[group].stored_column(self._columns[at].name) or self._as_baseline(group, at, BASELINE)

    def _as_baseline(self, group: int, at: int, side: int) -> ColumnBaseline:
        counted, sides = self._counted[group, at, side], period_sides(self._job.parts[group])
        periods = [self._counted[group, at, one] for one in sides if side == BASELINE]
        baseline = binned_baseline(counted.profile())
        if not baseline.bins:
            baseline.history = [Profile(0, 0, unique=0) for _ in periods]
            return baseline
        binned = baseline.bins.values or []
        baseline.history = [
            Profile(one.rows, one.count, one.by_place(len(binned)), unique=one.unique, unseen=one.unseen)
            for one in periods
        ]
        if self._scope.request.to_store or self._scope.is_apart:
            baseline.bin_hashes = list(map(value_hash, binned))
            baseline.hashes = [] if counted.drawn is not None else sorted(map(value_hash, counted.values))
        return baseline

    def _fill(self, group: int, at: int) -> None:
        part, column = self._job.parts[group], self._columns[at]
        counted, baseline = self._counted[group, at, CURRENT], self._baseline(group, at)
        profile, own = counted.profile(), partial(self._as_baseline, group, at, CURRENT)
        summary = part.add_column(column.name, "categorical", column.role, profile, baseline, own)
        if self._scope.is_apart or part.request.sketch:
            hashes, counts = counted.hashed()
        if baseline.bins and self._scope.is_apart:
            is_drawn = None if counted.drawn is None else np.array([one in counted.drawn for one in counted.values])
            if not count_against_hashes(profile, hashes, counts, baseline, is_drawn):
                summary.approximate.add("unseen_share")
        elif baseline.bins:
            profile.bin_counts, profile.unseen = counted.by_place(len(baseline.bins.values or ())), counted.unseen
        if part.request.to_store:
            del part.to_store.columns[column.name].hashes[MOST_HASHES:]
        if part.request.sketch:
            # Values that the warehouse's own hash has drawn are no sample by ours.
            limit = EVERY_HASH if counted.drawn is None else NO_HASH
            self._sketches[at].append(
                CategorySketch(counted.rows, counted.count, counted.unique, hashes, counts, limit)
            )
            self._names[at].update(zip(hashes.tolist(), counted.values, strict=True))
