"""Summaries of categorical columns. The warehouse counts every value, and returns the commonest and the totals."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from monitor_core.engines.pushdown.plan import Measured, Part, Plan
from monitor_core.engines.pushdown.scope import BASELINE, CURRENT, FIRST_PERIOD, Scan
from monitor_core.engines.pushdown.values import respelled
from monitor_core.hashing import value_hash
from monitor_core.summary.columns import CATEGORY_BINS, LISTED_VALUES, Bins, Profile
from monitor_core.summary.references import MOST_HASHES, Reference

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

Key = tuple[int, int, int]
"""A group, a column's place, and a side."""


@dataclass(slots=True)
class Counted:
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

    def profile(self, *, top: bool) -> Profile:
        listed = sorted(self.values.items(), key=lambda pair: (-pair[1], pair[0]))[:LISTED_VALUES] if top else []
        return Profile(self.rows, self.count, unique=self.unique, top=listed)

    def bin_counts(self, binned: Sequence[int]) -> list[int]:
        return [*binned, self.count - sum(binned), self.rows - self.count]

    def by_place(self, bins: int) -> list[int]:
        return self.bin_counts([self.bins[place] for place in range(1, bins + 1)])


def summarize_categorical(plan: Plan, columns: Sequence[Measured]) -> None:
    for batch in plan.scope.batches(columns):
        _Batch(plan, batch).summarize()


class _Batch:
    def __init__(self, plan: Plan, columns: Sequence[Measured]) -> None:
        self._plan, self._scope, self._columns = plan, plan.scope, columns
        self._is_number = [column.holds("number") for column in columns]
        self._counted: defaultdict[Key, Counted] = defaultdict(Counted)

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
            for part, at in some:
                self._fill(part, at)
            for key in self._keys(some):
                self._counted.pop(key, None)

    def _spelt(self, column: int, value: str) -> str:
        return respelled(value) if self._is_number[column] else value

    def _keys(self, some: Sequence[tuple[Part, int]]) -> list[Key]:
        return [(part.number, at, side) for part, at in some for side in (CURRENT, BASELINE)]

    def _needs_values(self, key: Key) -> bool:
        """Whether values past the listed ones are needed, to be hashed for the store or matched here."""
        kept = {"current": CURRENT, "baseline": BASELINE, None: None}[self._scope.request.keep]
        return self._counted[key].unique > LISTED_VALUES and (self._scope.is_apart or key[2] == kept)

    def _fitting(self) -> Iterator[list[tuple[Part, int]]]:
        some: list[tuple[Part, int]] = []
        size = 0
        for series in ((part, at) for at in range(len(self._columns)) for part in self._plan.parts):
            needed = filter(self._needs_values, self._keys([series]))
            own = sum(min(self._counted[key].unique, MOST_FETCHED) for key in needed)
            if size and size + own > MOST_FETCHED:
                yield some
                some, size = [], 0
            some.append(series)
            size += own
        yield some

    def _fetch_values(self, keys: Sequence[Key], some: Sequence[tuple[Part, int]]) -> None:
        if not keys:
            return
        unique = {key: self._counted[key].unique for key in keys}
        thinning = {key: 1 if count <= MOST_FETCHED else count // MOST_HASHES + 1 for key, count in unique.items()}
        places = sorted({at for _, at, _ in keys})
        binned = {
            value
            for part, at in some
            if thinning.get((part.number, at, CURRENT), 1) > 1 and (bins := self._baseline(part, at).bins)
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

        fetched: dict[Key, Counter[str]] = {key: Counter() for key in keys}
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

    def _baseline(self, part: Part, at: int) -> Reference:
        return part.stored_column(self._columns[at].name) or self._reference(part, at, BASELINE)

    def _reference(self, part: Part, at: int, side: int) -> Reference:
        counted = self._counted[part.number, at, side]
        periods = [self._counted[part.number, at, one] for one in (part.periods if side == BASELINE else ())]
        profile = counted.profile(top=True)
        if not counted.rows:
            return Reference(profile, history=[Profile(0, 0, unique=0) for _ in periods])
        binned = profile.top[:CATEGORY_BINS]
        profile.bin_counts = counted.bin_counts([rows for _, rows in binned])
        reference = Reference(profile, Bins(values=[value for value, _ in binned]))
        reference.history = [
            Profile(one.rows, one.count, one.by_place(len(binned)), unique=one.unique, unseen=one.unseen)
            for one in periods
        ]
        if self._scope.request.keep or self._scope.is_apart:
            reference.bin_hashes = [value_hash(value) for value, _ in binned]
            reference.hashes = [] if counted.drawn is not None else sorted(map(value_hash, counted.values))
        return reference

    def _fill(self, part: Part, at: int) -> None:
        counted, reference = self._counted[part.number, at, CURRENT], self._baseline(part, at)
        profile, own = counted.profile(top=True), partial(self._reference, part, at, CURRENT)
        summary = part.add(self._columns[at], "categorical", profile, reference, own)
        if reference.bins and self._scope.is_apart:
            if not _match(counted, profile, reference):
                summary.approximate.add("unseen_share")
        elif reference.bins:
            profile.bin_counts, profile.unseen = counted.by_place(len(reference.bins.values or ())), counted.unseen
        if part.keep:
            del part.keeping.columns[summary.name].hashes[MOST_HASHES:]


def _match(counted: Counted, profile: Profile, reference: Reference) -> bool:
    """Count the current side against a baseline's hashes, and say whether `unseen` is exact."""
    by_hash = {value_hash(value): rows for value, rows in counted.values.items()}
    profile.bin_counts = counted.bin_counts([by_hash.get(one, 0) for one in reference.bin_hashes])
    binned, known = set(reference.bin_hashes), set(reference.hashes)
    is_cut = len(known | binned) < (reference.profile.unique or 0)
    if is_cut and not known:
        return False
    drawn = by_hash if counted.drawn is None else {value_hash(value): rows for value, rows in counted.drawn.items()}
    # Of the values that have no bin, only those that hash below the cut can be looked up.
    sampled = {
        one: rows for one, rows in drawn.items() if one not in binned and not (is_cut and one > reference.hashes[-1])
    }
    share = sum(rows for one, rows in sampled.items() if one not in known) / max(sum(sampled.values()), 1)
    profile.unseen = round(share * profile.bin_counts[-2])
    return not is_cut and counted.drawn is None
