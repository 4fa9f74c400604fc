"""A quantile sketch: a piecewise-linear cumulative distribution whose rank error is bounded, and which merges.

Its knots are order statistics with exact ranks, so a value that many rows share stays a step of its true height.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from monitor_core.arrays import Floats, Integers, Mask

GRID_STEPS = 4096
"""An engine gives the values at so many equal steps of rank, which is an error of at most 0.00025."""
HEAVY_TIE, NEAR_TIE = 200, 1024
"""A bin may be very small where it begins at a value that more than one row in HEAVY_TIE has. So an engine also gives
values at doubling distances from each such tie, as far as one row in NEAR_TIE."""

# Thinning may add a rank error of this many times 1 / sqrt(rows), which is below the sampling error, within limits.
_TOLERANCE, _LEAST_TOLERANCE, _MOST_TOLERANCE = 0.2, 0.0002, 0.0005
# At a distance of d rows from a heavy tie or an end, the error is also held to this many times sqrt(d).
_NEAR_TOLERANCE = 0.3
_STRIDES = (256, 128, 64, 32, 16, 8, 2, 1)
# A value is rounded to 2^-this of the gap to its nearest neighbour, so that it compresses.
_KEPT_BITS = 4
_FEWEST_ROUNDED = 100
# Cells whose widths differ by more than 2^this are summed apart, or the narrow ones' rounding would swamp the wide.
_BAND_BITS = 24


@dataclass(slots=True)
class Quantiles:
    """Distinct values in order. The rows between two of them are taken to lie evenly."""

    values: Floats = field(default_factory=lambda: np.zeros(0))
    below: Floats = field(default_factory=lambda: np.zeros(0))
    """For each value, how many are less."""
    upto: Floats = field(default_factory=lambda: np.zeros(0))
    """For each value, how many are no greater."""

    @classmethod
    def on_grid(cls, count: int, knots_at: Callable[[Integers], Self]) -> Self:
        """Of so many values, given a way to find those at some rising ranks."""
        if count <= GRID_STEPS:
            return knots_at(np.arange(count))
        grid = knots_at(ranks := np.arange(GRID_STEPS + 1) * (count - 1) // GRID_STEPS)
        if not (is_heavy := grid._is_heavy()).any():
            return grid
        distances = 2 ** np.arange((count // NEAR_TIE).bit_length()) - 1
        near = [grid.upto[is_heavy, None] + distances, grid.below[is_heavy, None] - 1 - distances]
        return knots_at(np.sort(np.append(ranks, np.clip(near, 0, count - 1).astype(int))))

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """The sum of the parts' cumulative distributions. Its rank error is the weighted mean of theirs."""
        if len(parts := [one for one in parts if len(one.values)]) < 2:
            return parts[0] if parts else cls()
        knots = np.concatenate([one.values for one in parts])
        below, upto = np.concatenate([one.below for one in parts]), np.concatenate([one.upto for one in parts])
        values, places = np.unique(knots, return_inverse=True)
        steps = np.bincount(places, upto - below)
        # From one part's last knot to the next part's first, this is negative.
        between = below[1:] - upto[:-1]
        cells = np.flatnonzero(between > 0)
        spread = _spread_evenly(values, places[cells], places[cells + 1], between[cells])
        reached = np.cumsum(steps + np.append(0.0, spread))
        return cls(values, reached - steps, reached)

    @property
    def count(self) -> int:
        return round(self.upto.item(-1)) if len(self.upto) else 0

    def at(self, ranks: Sequence[int] | Integers) -> list[float]:
        """The order statistics at these ranks, which count from 0."""
        middles = np.add(ranks, 0.5)
        after = self.upto.searchsorted(middles).clip(max=len(self.upto) - 1)
        found = self.values[after]
        if (is_between := self.below[after] > middles).any():
            after, middles = after[is_between], middles[is_between]
            low, high, reached = self.values[after - 1], self.values[after], self.upto[after - 1]
            share = (middles - reached) / (self.below[after] - reached)
            found[is_between] = (low * (1 - share) + high * share).clip(low, high)
        return list(found.tolist())

    def cumulative(self, points: Floats, *, strictly: bool = False) -> Floats:
        """How many values are no greater than each point, or `strictly` less."""
        found: Floats = cumulative_of_each([self], points, strictly=strictly)[0]
        return found

    def thinned(self, precision: float) -> "Quantiles":
        """Without the knots that a straight line stands in for. A higher `precision` divides the error allowed."""
        if (size := len(self.values)) < 3:
            return self
        # Among few values, a single one may be a level of a discrete column, which must be met exactly.
        is_continuous = size >= _FEWEST_ROUNDED and (self.upto - self.below).max() == 1
        values, below, upto = _rounded(self.values) if is_continuous else self.values, self.below, self.upto
        most = self.count * min(max(_TOLERANCE / math.sqrt(self.count), _LEAST_TOLERANCE), _MOST_TOLERANCE) / precision
        if most < 1:
            return Quantiles(values, below, upto)
        allowed, is_kept = np.minimum(self._allowed_near_steps(), most), np.zeros(size, bool)
        is_kept[:: 2 * _STRIDES[0]] = is_kept[-1] = True
        for stride in _STRIDES:
            kept = np.flatnonzero(is_kept)
            cell = np.append(np.repeat(np.arange(len(kept) - 1), np.diff(kept)), len(kept) - 2)
            left, right = kept[cell], kept[cell + 1]
            line = upto[left] + _share(values, values[left], values[right]) * (below[right] - upto[left])
            is_off = (np.maximum(line - below, upto - line) > allowed) & ~is_kept
            if not is_off.any():
                break
            is_kept[::stride] |= (np.bincount(cell, is_off) > 0)[cell[::stride]]
        return Quantiles(values[is_kept], below[is_kept], upto[is_kept])

    def _is_heavy(self) -> Mask:
        return (self.upto - self.below) * HEAVY_TIE > self.count

    def _allowed_near_steps(self) -> Floats:
        """At each knot, in rows."""
        count = self.count
        is_heavy = self._is_heavy()
        since = self.below - np.maximum.accumulate(np.where(is_heavy, self.upto, 0))
        until = np.minimum.accumulate(np.where(is_heavy, self.below, count)[::-1])[::-1] - self.upto
        allowed: Floats = _NEAR_TOLERANCE * np.sqrt(np.minimum(since, until).clip(min=0))
        return allowed


def cumulative_of_each(parts: Sequence[Quantiles], points: Floats, *, strictly: bool = False) -> Floats:
    """`Quantiles.cumulative`, with a row for each part."""
    values, below, upto = (
        np.concatenate([getattr(one, name) for one in parts]) for name in ("values", "below", "upto")
    )
    if not len(values):
        return np.zeros((len(parts), len(points)))
    after = np.array([one.values.searchsorted(points, "left" if strictly else "right") for one in parts])
    sizes = np.array([[len(one.values)] for one in parts])
    starts = sizes.cumsum(axis=0) - sizes
    left, right = (
        (starts + at).clip(0, len(values) - 1) for at in (np.maximum(after - 1, 0), np.minimum(after, sizes - 1))
    )
    share = _share(points, values[left], values[right])
    return np.where(after > 0, upto[left] + share * np.maximum(below[right] - upto[left], 0), 0)


def _share(points: Floats, low: Floats, high: Floats) -> Floats:
    """How far each point lies from low to high. Halves cannot overflow."""
    widths = high / 2 - low / 2
    shares: Floats = np.divide(points / 2 - low / 2, widths, out=np.zeros(widths.shape), where=widths > 0)
    return shares


def _rounded(values: Floats) -> Floats:
    """Each inner value to the fewest bits that keep its place between its neighbours."""
    halves = np.diff(values / 2)
    step = np.ldexp(1.0, np.frexp(np.minimum(halves[:-1], halves[1:]))[1] - _KEPT_BITS)
    with np.errstate(all="ignore"):
        inner = np.round(values[1:-1] / step) * step
    rounded = np.concatenate([values[:1], inner, values[-1:]])
    return rounded if (rounded[1:] > rounded[:-1]).all() else values


def _spread_evenly(values: Floats, starts: Integers, stops: Integers, rows: Floats) -> Floats:
    """The rows between neighbouring values, when each cell's lie evenly from the value at its start to its stop."""
    halves, size = values / 2, len(values)
    gaps, widths = np.diff(halves), np.maximum(halves[stops] - halves[starts], np.finfo(float).smallest_subnormal)
    exponents, spread = np.frexp(widths)[1], np.zeros(size - 1)
    widest = int(exponents.max(initial=-1100))
    bands = (widest - exponents) // _BAND_BITS
    for band in np.flatnonzero(np.bincount(bands)).tolist():
        own, scale = bands == band, band * _BAND_BITS - widest
        first, last, densities = starts[own], stops[own], rows[own] / np.ldexp(widths[own], scale)
        density = np.cumsum(np.bincount(first, densities, size) - np.bincount(last, densities, size))[:-1]
        is_covered = np.cumsum(np.bincount(first, minlength=size) - np.bincount(last, minlength=size))[:-1] > 0
        spread += np.maximum(density, 0) * np.ldexp(gaps * is_covered, scale)
    return spread
