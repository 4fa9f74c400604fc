"""Merges the sketches of one column, over a baseline's periods, into what a window is compared with."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import numpy as np

from monitor_core.arrays import Integers
from monitor_core.summary.categories import ValueCounts, categorical_baseline, commonest_by_code
from monitor_core.summary.columns import CATEGORY_BINS, LISTED_VALUES
from monitor_core.summary.moments import Moments, merged_moments
from monitor_core.summary.numeric import (
    BINNED_METRICS,
    Binning,
    NumericSide,
    cuts_of,
    inexact_metrics,
    numeric_baseline,
    with_counts,
)
from monitor_core.summary.quantiles import Quantiles, cumulative_of_each
from monitor_core.summary.sketches import (
    EVERY_HASH,
    CategorySketch,
    CategorySketches,
    NumericSketch,
    NumericSketches,
)
from monitor_core.summary.sorted_values import Sorted, SortedSide
from monitor_core.summary.stored import ColumnBaseline, stand_in

Places = Sequence[int | None]
"""A group's place in each period; None where it has no rows."""

_NO_NUMBERS = NumericSketch(Moments(), Quantiles())
_NO_CATEGORIES = CategorySketch(0, 0, 0, np.zeros(0, np.int64), np.zeros(0, np.int64))


def merged_numeric(
    periods: Sequence[NumericSketches | None], groups: Sequence[tuple[Places, bool]], bins: Binning, *, grid: bool
) -> Iterator[ColumnBaseline]:
    """For each group, which says too whether its history is wanted. A period that is None does not count."""
    for places, wants_history in groups:
        parts = [
            _NO_NUMBERS if one is None or at is None else one.groups[at]
            for one, at in zip(periods, places, strict=True)
        ]
        baseline = numeric_baseline(_whole(parts), (), bins, grid=grid)
        if wants_history:
            cuts = cuts_of(baseline)
            reached = np.rint(cumulative_of_each([one.ordered for one in parts], cuts.points if cuts else np.zeros(0)))
            pairs = zip(parts, reached.astype(int).tolist(), strict=True)
            baseline.history = [with_counts(one.moments.profile(), counts, cuts) for one, counts in pairs]
        baseline.approximate = inexact_metrics(bins, is_counted=False)
        yield baseline


def _whole(parts: Sequence[NumericSketch]) -> NumericSide:
    moments, each = merged_moments([one.moments for one in parts]), [one.ordered for one in parts]
    if sum(len(one.values) for one in each) == moments.present:
        # The sketches of a small segment have every value, and a plain sort is several times faster.
        return SortedSide(moments, Sorted(np.sort(np.concatenate([one.values for one in each]))))
    return NumericSketch(moments, Quantiles.merged(each))


def merged_categorical(
    periods: Sequence[CategorySketches | None], groups: Sequence[tuple[Places, bool]]
) -> Iterator[ColumnBaseline]:
    """As `merged_numeric`. Counts are exact unless a period had too many distinct values."""
    vocabulary = _SketchedVocabulary([one for one in periods if one])
    for places, wants_history in groups:
        parts = [
            _NO_CATEGORIES if one is None or at is None else one.groups[at]
            for one, at in zip(periods, places, strict=True)
        ]
        counted = [ValueCounts(vocabulary.codes(one.hashes), one.counts, one.rows, one.present) for one in parts]
        codes, inverse = np.unique(np.concatenate([one.codes for one in counted]), return_inverse=True)
        counts = np.bincount(inverse, np.concatenate([one.counts for one in counted])).astype(np.int64)
        whole = ValueCounts(codes, counts, sum(one.rows for one in parts), sum(one.present for one in parts))
        baseline, _ = categorical_baseline(whole, counted if wants_history else (), vocabulary, hashes=True)
        baseline.profile.unnamed = vocabulary.unnamed
        baseline.redacted = any(one and one.is_hidden for one in periods)
        if _has_unordered_tie(baseline):
            baseline.approximate |= BINNED_METRICS
        if (limit := min(one.limit for one in parts)) < EVERY_HASH:
            _estimate_from_sample(baseline, parts, limit)
        yield baseline


class _SketchedVocabulary:
    """The values whose names are known come first, in the order of those, and the others by hash."""

    def __init__(self, periods: Sequence[CategorySketches]) -> None:
        self._names = {key: name for period in periods for key, name in period.names.items()}
        self._sorted = np.unique(np.concatenate([np.zeros(0, np.int64), *(period.order for period in periods)]))
        named = np.array(sorted(self._names, key=self._names.__getitem__), np.int64)
        self._hashes = np.concatenate([named, np.setdiff1d(self._sorted, named, assume_unique=True)])
        self._codes = self._hashes.argsort()
        self._periods = periods
        self.unnamed: dict[str, int] = {}
        """The stand-ins that `texts` last gave."""

    def codes(self, hashes: Integers) -> Integers:
        return self._codes[self._sorted.searchsorted(hashes)]

    def hashes(self, codes: Integers) -> Integers:
        return self._hashes[codes]

    def texts(self, codes: Integers) -> list[str]:
        keys = self._hashes[codes].tolist()
        texts = [self._names[key] if key in self._names else stand_in(at) for at, key in enumerate(keys, 1)]
        self.unnamed = {text: key for text, key in zip(texts, keys, strict=True) if key not in self._names}
        return texts

    def commonest(self, side: ValueCounts) -> Integers:
        """A tie for the last bin is decided by a topological sort of the orders that the periods have stored."""
        places = commonest_by_code(side)
        if (
            len(places) <= CATEGORY_BINS
            or (last := side.counts[places[CATEGORY_BINS - 1]]) > side.counts[places[CATEGORY_BINS]]
        ):
            return places
        tied = np.flatnonzero(side.counts == last)
        if len(tied) > LISTED_VALUES or side.codes[tied[-1]] < len(self._names):
            return places
        is_tied, sorter = np.zeros(len(self._hashes), bool), TopologicalSorter[int]()
        is_tied[side.codes[tied]] = True
        for code in side.codes[tied].tolist():
            sorter.add(code)
        for order in self._orders:
            for earlier, later in pairwise(order[is_tied[order]].tolist()):
                sorter.add(later, earlier)
        at = np.flatnonzero(side.counts[places] == last)
        # A long text is ordered by itself or by its digest, so two periods may disagree.
        with suppress(CycleError):
            places[at] = side.codes.searchsorted(list(sorter.static_order()))[: len(at)]
        return places

    @cached_property
    def _orders(self) -> list[Integers]:
        return [self.codes(period.order) for period in self._periods]


def _has_unordered_tie(baseline: ColumnBaseline) -> bool:
    """Whether the last bin went to one of several equally common values, whose order may be only partly known."""
    top = baseline.profile.top
    if len(top) <= CATEGORY_BINS or top[CATEGORY_BINS - 1][1] > top[CATEGORY_BINS][1]:
        return False
    return any(rows == top[CATEGORY_BINS][1] and value in baseline.profile.unnamed for value, rows in top)


def _estimate_from_sample(baseline: ColumnBaseline, parts: Sequence[CategorySketch], limit: int) -> None:
    """The values that hash up to the limit are a fair sample of the distinct ones: a K-minimum-values estimate."""
    samples = [(one.hashes[is_drawn], one.counts[is_drawn]) for one in parts for is_drawn in [one.hashes <= limit]]
    drawn, periods = np.unique(np.concatenate([hashes for hashes, _ in samples]), return_counts=True)
    estimate = round(len(drawn) * EVERY_HASH / limit) if len(drawn) else 0
    baseline.profile.unique = min(max(estimate, *(one.unique for one in parts)), baseline.profile.count)
    baseline.hashes = [one for one in baseline.hashes if one <= limit]
    baseline.approximate |= {*BINNED_METRICS, "unique", "unseen_share"}
    for profile, part, (hashes, counts) in zip(baseline.history, parts, samples, strict=False):
        unbinned = counts * ~np.isin(hashes, baseline.bin_hashes)
        share = unbinned[periods[drawn.searchsorted(hashes)] == 1].sum() / max(unbinned.sum(), 1)
        profile.unique, profile.unseen = part.unique, round(share * profile.bin_counts[-2])
