"""A numeric column in NumPy. One sort gives the percentiles, and any bin count by binary search."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from monitor_core.arrays import Floats
from monitor_core.engines.local.layout import Column, Span
from monitor_core.summary.columns import ColumnSummary, Profile
from monitor_core.summary.moments import Moments
from monitor_core.summary.numeric import DISTANCE_METRICS, Binning, cuts_of, numeric_baseline, numeric_profile
from monitor_core.summary.sketches import NumericSketch
from monitor_core.summary.sorted_values import Sorted, SortedSide
from monitor_core.summary.stored import ColumnBaseline

# Deviations are summed in blocks that stay in the processor's cache.
_BLOCK = 1 << 16


def sort(raw: Floats) -> SortedSide:
    values, infinite = np.sort(raw), 0
    if len(values) and not (math.isfinite(values[0]) and math.isfinite(values[-1])):
        # NaN sorts last, after infinity.
        start, not_nan = values.searchsorted((-np.inf, np.inf), "right").tolist()
        values = values[start : values.searchsorted(np.inf)]
        infinite = not_nan - len(values)
    if not len(values):
        return SortedSide(Moments(len(raw), 0, infinite), Sorted(values))
    low, high = values.item(0), values.item(-1)
    moments = (low, 0.0, 0.0) if low == high else mean_and_squares(values)
    return SortedSide(Moments(len(raw), len(values), infinite, low, high, *moments), Sorted(values))


def mean_and_squares(values: Floats) -> tuple[float, float, float]:
    """The mean in two parts, and the sum of squared deviations from it, by the corrected two-pass algorithm."""
    centre = float(np.add.reduce(values)) / len(values)
    squares = drift = 0.0
    for start in range(0, len(values), _BLOCK):
        deviations = values[start : start + _BLOCK] - centre
        drift += float(np.add.reduce(deviations))
        deviations *= deviations
        squares += float(np.add.reduce(deviations))
    offset = drift / len(values) if math.isfinite(drift) else 0.0
    return centre, offset, max(squares - drift * offset, 0.0)


class NumericColumn:
    """`distances` says whether ks and wasserstein are wanted, and `cached` how many sorted periods to hold."""

    def __init__(self, column: Column, bins: Binning, *, distances: bool, cached: int) -> None:
        self._bins = bins
        self._distances = distances
        self._column = column
        self._period = lru_cache(cached)(lambda span: sort(column.of([span])))

    def baseline(
        self, spans: Sequence[Span], periods: Sequence[Span], *, storable: bool
    ) -> tuple[ColumnBaseline, Floats]:
        """With its sorted values."""
        side = self._period(spans[0]) if len(spans) == 1 and spans[0] in periods else sort(self._column.of(spans))
        return numeric_baseline(side, map(self._period, periods), self._bins, grid=storable), side.ordered.values

    def current(self, span: Span) -> SortedSide:
        return self._period(span)

    def profile(self, side: SortedSide, baseline: ColumnBaseline) -> Profile:
        return numeric_profile(side, cuts_of(baseline), percentiles=True)

    def compare(
        self, summary: ColumnSummary, side: SortedSide, baseline: ColumnBaseline, values: Floats | None
    ) -> None:
        """Without the baseline's values, distances come from its stored grid."""
        before = np.array(baseline.grid) if values is None else values
        if self._distances and len(before) and side.ordered.count:
            summary.ks, summary.earth_mover = _distances(before, side.ordered.values)
            if len(before) < baseline.profile.count:
                summary.approximate |= DISTANCE_METRICS

    def sketch(self, side: SortedSide) -> NumericSketch:
        return NumericSketch(side.moments, side.ordered.grid())


def _distances(baseline: Floats, current: Floats) -> tuple[float, float]:
    """The largest gap between two cumulative distributions, and the area between them."""
    both = np.concatenate([baseline, current])
    # The stable sort merges two sorted runs in linear time.
    order = both.argsort(kind="stable")
    from_baseline = np.cumsum(order < len(baseline))
    gaps = np.abs(from_baseline / len(baseline) - (np.arange(1, len(both) + 1) - from_baseline) / len(current))[:-1]
    widths = np.diff(both[order])
    return float(gaps.max(where=widths > 0, initial=0.0)), float((gaps * widths).sum())
