"""Summaries of a numeric column. One sort gives the percentiles, and any bin count by binary search."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from monitor_core.engines.local.layout import Column, Span
from monitor_core.summary.bins import edges_from, interpolate, rank_of, tail_cuts
from monitor_core.summary.columns import PERCENTILES, Bins, ColumnSummary, Profile
from monitor_core.summary.references import GRID_POINTS, Reference
from monitor_core.warehouse.arrays import Floats

# Deviations are summed in blocks that stay in the processor's cache.
_BLOCK = 1 << 16


class Sorted(NamedTuple):
    """The finite values of some rows, in order."""

    values: Floats
    rows: int
    infinite: int
    statistics: tuple[float, float, float, float | None] | tuple[()]
    """min, max, mean and std."""


def sort(raw: Floats) -> Sorted:
    values, infinite = np.sort(raw), 0
    if len(values) and not (math.isfinite(values[0]) and math.isfinite(values[-1])):
        # NaN sorts last, after infinity.
        start, not_nan = values.searchsorted((-np.inf, np.inf), "right").tolist()
        values = values[start : values.searchsorted(np.inf)]
        infinite = not_nan - len(values)
    if not (count := len(values)):
        return Sorted(values, len(raw), infinite, ())
    low, high = values.item(0), values.item(-1)
    mean, spread = (low, 0.0) if low == high else mean_and_spread(values)
    return Sorted(values, len(raw), infinite, (low, high, mean, math.sqrt(spread / (count - 1)) if count > 1 else None))


def mean_and_spread(values: Floats) -> tuple[float, float]:
    """The mean, and the sum of squared deviations from it. Two passes keep 1e9 +- 0.01 right."""
    mean = float(np.add.reduce(values)) / len(values)
    squares = drift = 0.0
    for start in range(0, len(values), _BLOCK):
        deviations = values[start : start + _BLOCK] - mean
        drift += float(np.add.reduce(deviations))
        deviations *= deviations
        squares += float(np.add.reduce(deviations))
    return mean, max(squares - drift * drift / len(values), 0.0)


def quantiles(values: Floats, steps: Sequence[int], of: int) -> list[float]:
    """The points of sorted values at these steps out of so many, by linear interpolation."""
    at = values.item
    ranks = (rank_of(len(values), step, of) for step in steps)
    return [interpolate(at(index), at(index + 1), past, of) if past else at(index) for index, past in ranks]


class NumericColumn:
    """`bins` is a number of bins or the user's edges; `distances` says whether ks and wasserstein are wanted."""

    def __init__(self, column: Column, bins: int | tuple[float, ...], *, distances: bool, cached: int) -> None:
        self._bins = bins
        self._distances = distances
        self._column = column
        self._period = lru_cache(cached)(lambda span: sort(column.of([span])))

    def reference(self, spans: Sequence[Span], periods: Sequence[Span], *, keep: bool) -> tuple[Reference, Floats]:
        """The baseline's own summary, and its sorted values."""
        side = self._period(spans[0]) if len(spans) == 1 and spans[0] in periods else sort(self._column.of(spans))
        values, reference = side.values, Reference(_profile(side, None, percentiles=True))
        if side.rows:
            edges = list(self._bins) if isinstance(self._bins, tuple) else []
            if isinstance(self._bins, int) and len(values):
                edges = edges_from(quantiles(values, range(self._bins + 1), self._bins))
            reference.bins = Bins(edges=edges)
        cuts = _cuts(reference)
        _count(reference.profile, values, cuts)
        reference.history = [_profile(self._period(span), cuts) for span in periods]
        if keep:
            points = min(len(values), GRID_POINTS)
            reference.grid = values[(2 * np.arange(points) + 1) * len(values) // max(2 * points, 1)].tolist()
        return reference, values

    def compare(self, summary: ColumnSummary, span: Span, reference: Reference, values: Floats | None) -> None:
        """Fill in the current side. Without the baseline's values, distances come from its stored grid."""
        side = self._period(span)
        summary.current = _profile(side, _cuts(reference), percentiles=True)
        baseline = np.array(reference.grid) if values is None else values
        if self._distances and len(baseline) and len(side.values):
            summary.ks, summary.earth_mover = _distances(baseline, side.values)
            if len(baseline) < reference.profile.count:
                summary.approximate |= {"ks", "wasserstein"}


class _Cuts(NamedTuple):
    """The bins' edges, then the two cuts of the tails if the baseline has values."""

    points: Floats
    edges: int


def _cuts(reference: Reference) -> _Cuts | None:
    if reference.bins is None:
        return None
    edges, percentiles = reference.bins.edges or [], reference.profile.percentiles
    return _Cuts(np.array([*edges, *(tail_cuts(percentiles) if percentiles else ())]), len(edges))


def _profile(side: Sorted, cuts: _Cuts | None, *, percentiles: bool = False) -> Profile:
    profile = Profile(side.rows, len(side.values), [], side.infinite, *side.statistics)
    if percentiles and profile.count:
        profile.percentiles = quantiles(side.values, PERCENTILES, 100)
    _count(profile, side.values, cuts)
    return profile


def _count(profile: Profile, values: Floats, cuts: _Cuts | None) -> None:
    if cuts is None:
        return
    reached = values.searchsorted(cuts.points, "right").tolist()
    if len(reached) > cuts.edges:
        profile.tails = (reached[-2], profile.count - reached[-1])
    reached[cuts.edges :] = profile.count, profile.rows
    profile.bin_counts = list(map(int.__sub__, reached, [0, *reached]))


def _distances(baseline: Floats, current: Floats) -> tuple[float, float]:
    """The largest gap between two cumulative distributions, and the area between them."""
    both = np.concatenate([baseline, current])
    # The stable sort merges two sorted runs in linear time.
    order = both.argsort(kind="stable")
    from_baseline = np.cumsum(order < len(baseline))
    gaps = np.abs(from_baseline / len(baseline) - (np.arange(1, len(both) + 1) - from_baseline) / len(current))[:-1]
    widths = np.diff(both[order])
    return float(gaps.max(where=widths > 0, initial=0.0)), float((gaps * widths).sum())
