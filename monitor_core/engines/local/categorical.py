"""A categorical column in NumPy."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from monitor_core.arrays import Integers, take
from monitor_core.engines.local.layout import Column, Span
from monitor_core.hashing import value_hash
from monitor_core.summary.categories import (
    BinnedValues,
    ValueCounts,
    categorical_baseline,
    categorical_profile,
    commonest_by_code,
    count_against,
    count_against_hashes,
)
from monitor_core.summary.columns import LISTED_VALUES, ColumnSummary, Profile
from monitor_core.summary.sketches import CategorySketch
from monitor_core.summary.stored import ColumnBaseline


def _count(codes: Integers, missing: int) -> ValueCounts:
    if missing > 8 * len(codes):
        keys, counts = np.unique(codes, return_counts=True)
    else:
        dense = np.bincount(codes)
        counts = dense[keys := dense.nonzero()[0]]
    if len(keys) and keys[-1] == missing:
        return ValueCounts(keys[:-1], counts[:-1], len(codes), len(codes) - int(counts[-1]))
    return ValueCounts(keys, counts, len(codes), len(codes))


class CategoricalColumn:
    """The column holds codes into `names`, which are sorted."""

    def __init__(self, column: Column, names: pa.Array, *, cached: int) -> None:
        self._column = column
        self._names = names
        self._listed: list[str] | None = names.to_pylist() if len(names) <= 10 * LISTED_VALUES else None
        self._period = lru_cache(cached)(lambda span: _count(column.of([span]), len(names)))

    def baseline(
        self, spans: Sequence[Span], periods: Sequence[Span], *, storable: bool
    ) -> tuple[ColumnBaseline, BinnedValues]:
        side = _count(self._column.of(spans), len(self._names))
        return categorical_baseline(side, map(self._period, periods), self, hashes=storable)

    def current(self, span: Span) -> ValueCounts:
        return self._period(span)

    def profile(self, side: ValueCounts, baseline: ColumnBaseline) -> Profile:
        return categorical_profile(side, self)[0]

    def compare(
        self, summary: ColumnSummary, side: ValueCounts, baseline: ColumnBaseline, known: BinnedValues | None
    ) -> None:
        """Without the baseline's own values, its stored hashes stand in."""
        if baseline.bins and known:
            count_against(summary.current, side, known, baseline)
        elif baseline.bins and not count_against_hashes(
            summary.current, self.hashes(side.codes), side.counts, baseline
        ):
            summary.approximate.add("unseen_share")

    def sketch(self, side: ValueCounts) -> CategorySketch:
        return CategorySketch(side.rows, side.present, len(side.codes), self.hashes(side.codes), side.counts)

    def names(self) -> dict[int, str]:
        """The values that have been hashed, by their hashes."""
        codes = np.flatnonzero(self._hashes >= 0)
        return dict(zip(self._hashes[codes].tolist(), self.texts(codes), strict=True))

    def commonest(self, side: ValueCounts) -> Integers:
        return commonest_by_code(side)

    def texts(self, codes: Integers) -> list[str]:
        if self._listed is None:
            return list(take(self._names, codes).to_pylist())
        return list(map(self._listed.__getitem__, codes.tolist()))

    def hashes(self, codes: Integers) -> Integers:
        if len(new := codes[self._hashes[codes] < 0]):
            self._hashes[new] = np.fromiter(map(value_hash, self.texts(new)), np.int64, len(new))
        return self._hashes[codes]

    @cached_property
    def _hashes(self) -> Integers:
        """By code; -1 until one is asked for."""
        return np.full(len(self._names), -1, np.int64)
