"""Summaries of a categorical column. Counts are sparse, so a million distinct values cost no more than their rows."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from monitor_core.engines.local.layout import Column, Span
from monitor_core.hashing import value_hash
from monitor_core.summary.columns import CATEGORY_BINS, LISTED_VALUES, Bins, ColumnSummary, Profile
from monitor_core.summary.references import MOST_HASHES, Reference
from monitor_core.warehouse.arrays import Integers, take


class Counted(NamedTuple):
    """The values that occur in some rows, by rising key, with their counts."""

    keys: Integers
    counts: Integers
    rows: int
    present: int


class Known(NamedTuple):
    """The baseline's values by rising key, and the bin of each. One more entry stands for all other values."""

    keys: Integers
    bins: Integers

    def places(self, keys: Integers) -> Integers:
        places = self.keys.searchsorted(keys)
        found = self.keys.take(places, mode="clip") == keys if len(self.keys) else False
        return np.where(found, places, len(self.keys))


def _count(codes: Integers, missing: int) -> Counted:
    if missing > 8 * len(codes):
        keys, counts = np.unique(codes, return_counts=True)
    else:
        dense = np.bincount(codes)
        counts = dense[keys := dense.nonzero()[0]]
    if len(keys) and keys[-1] == missing:
        return Counted(keys[:-1], counts[:-1], len(codes), len(codes) - int(counts[-1]))
    return Counted(keys, counts, len(codes), len(codes))


class CategoricalColumn:
    """The column holds codes into `names`, which are sorted, so that ties by code are ties by text."""

    def __init__(self, column: Column, names: pa.Array, *, cached: int) -> None:
        self._column = column
        self._names = names
        self._listed: list[str] | None = names.to_pylist() if len(names) <= 10 * LISTED_VALUES else None
        self._period = lru_cache(cached)(lambda span: _count(column.of([span]), len(names)))

    def reference(self, spans: Sequence[Span], periods: Sequence[Span], *, keep: bool) -> tuple[Reference, Known]:
        """The baseline's own summary, and which values it has."""
        side = _count(self._column.of(spans), len(self._names))
        profile, commonest = self._profile(side)
        binned = commonest[:CATEGORY_BINS]
        known = Known(side.keys, np.full(len(side.keys) + 1, len(binned)))
        known.bins[binned] = np.arange(len(binned))
        if not side.rows:
            return Reference(profile, history=[Profile(0, 0, unique=0) for _ in periods]), known
        values = [value for value, _ in profile.top[:CATEGORY_BINS]]
        profile.bin_counts = _bin_counts(side, known.bins[:-1], len(values))
        reference = Reference(profile, Bins(values=values))
        for period in map(self._period, periods):
            places = side.keys.searchsorted(period.keys)
            counts = _bin_counts(period, known.bins[places], len(values))
            own = int(np.dot(period.counts, side.counts[places] == period.counts))
            reference.history.append(Profile(period.rows, period.present, counts, unique=len(period.keys), unseen=own))
        if keep:
            reference.bin_hashes = [value_hash(value) for value in values]
            reference.hashes = np.sort(self._hashes(side.keys))[:MOST_HASHES].tolist()
        return reference, known

    def compare(self, summary: ColumnSummary, span: Span, reference: Reference, known: Known | None) -> None:
        """Fill in the current side. Without the baseline's own values, its stored hashes stand in."""
        side = self._period(span)
        summary.current = profile = self._profile(side)[0]
        if reference.bins is None:
            return
        keys, bins = side.keys, len(reference.profile.bin_counts) - 2
        if known is None:
            keys, known = self._hashes(keys), _from_hashes(reference)
        places = known.places(keys)
        profile.bin_counts = _bin_counts(side, known.bins[places], bins)
        unseen = places == len(known.keys)
        profile.unseen = int(side.counts[unseen].sum())
        if len(known.keys) < (reference.profile.unique or 0) and not reference.hashes:
            # The pushdown engine keeps no hashes of a column with too many values to fetch.
            profile.unseen = None
        elif len(known.keys) < (reference.profile.unique or 0):
            # Of the values that have no bin, only those that hash below the cut can be looked up.
            unbinned = known.bins[places] == bins
            sampled = unbinned & (keys <= reference.hashes[-1])
            share = side.counts[unseen & sampled].sum() / max(side.counts[sampled].sum(), 1)
            profile.unseen = round(share * side.counts[unbinned].sum())
            summary.approximate.add("unseen_share")

    def _texts(self, keys: Integers) -> list[str]:
        if self._listed is None:
            return list(take(self._names, keys).to_pylist())
        return list(map(self._listed.__getitem__, keys.tolist()))

    def _hashes(self, keys: Integers) -> Integers:
        return np.fromiter(map(value_hash, self._texts(keys)), np.int64, len(keys))

    def _profile(self, side: Counted) -> tuple[Profile, Integers]:
        commonest = np.argsort(-side.counts, kind="stable")[:LISTED_VALUES]
        top = list(zip(self._texts(side.keys[commonest]), side.counts[commonest].tolist(), strict=True))
        return Profile(side.rows, side.present, unique=len(side.keys), top=top), commonest


def _bin_counts(side: Counted, bins: Integers, values: int) -> list[int]:
    return [*np.bincount(bins, side.counts, values + 1).astype(int).tolist(), side.rows - side.present]


def _from_hashes(reference: Reference) -> Known:
    binned = np.array(reference.bin_hashes, np.int64)
    keys = np.union1d(np.array(reference.hashes, np.int64), binned)
    known = Known(keys, np.full(len(keys) + 1, len(binned)))
    known.bins[keys.searchsorted(binned)] = np.arange(len(binned))
    return known
