"""Finds the slices of traffic that carry a change in a mean over rows.

With m the baseline's mean, a slice carries share x (its mean - m) now, less the same in the baseline. Over any
partition these add up to the whole change. A hotspot carries far more than its share of the rows would explain.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from monitor_core.arrays import Floats, Mask
from monitor_core.explain.codes import MISSING, OTHER, WIDTH, Coded
from monitor_core.explain.rows import FEWEST_ROWS, ModelRows, some_of
from monitor_core.explain.trees import Grid, tallies
from monitor_core.summary.explanations import Hotspot

_MOST_OF_A_KIND = 3
_ROWS = 5000
_CANDIDATES = 40
_FEWEST_IN_SLICE = 10
_LARGEST_SHARE = 0.6
_LEAST_CONTRIBUTION = 0.15
# A second condition must sharpen the slice by this factor to be worth reading.
_SHARPER = 1.08
_LONGEST_VALUE = 60


class Measure(NamedTuple):
    kind: Literal["performance", "output", "drift"]
    name: str
    values: Floats
    """For each row; NaN where it has none."""
    is_percent: bool = False
    column: str | None = None
    """The feature that it speaks of, which cannot also cut its slices."""


class Condition(NamedTuple):
    """A place past WIDTH keeps the numbers above an edge; a lower one those up to it, one category, or the missing."""

    column: Coded
    place: int

    def holds(self) -> Mask:
        codes, code = self.column.codes, self.place % WIDTH
        if self.place >= WIDTH:
            return np.isin(codes, np.arange(code + 1, MISSING))
        lowest = code if code == MISSING or self.column.kind == "categorical" else 0
        return np.isin(codes, np.arange(lowest, code + 1))

    def __str__(self) -> str:
        column, code = self.column, self.place % WIDTH
        if code == MISSING:
            return f"{column.name} is missing"
        if column.kind == "numeric":
            return f"{column.name} {'>' if self.place >= WIDTH else '<='} {column.edges[code]:.12g}"
        value = column.values[code]
        shown = value[:_LONGEST_VALUE] + ("..." if len(value) > _LONGEST_VALUE else "")
        return f"{column.name} = {shown if shown.strip() == shown and shown else repr(shown)}"


def find_hotspots(rows: ModelRows, drifted: Sequence[str]) -> list[Hotspot]:
    """Of performance, of the first drifted feature that has any, and of the output."""
    by_name = {one.name: one for one in rows.shared}
    found: list[Hotspot] = []
    for measures in (_losses(rows), (_drift(rows, by_name[name]) for name in drifted), _outputs(rows)):
        found += next(filter(None, (list(_Search(rows, one).hotspots()) for one in measures)), [])
    return found


def _losses(rows: ModelRows) -> Iterator[Measure]:
    if not rows.monitor.label_column:
        return
    errors = np.abs(rows.predictions - rows.labels)
    if rows.monitor.kind.predicts_numbers:
        yield Measure("performance", "mean absolute error", errors)
        return
    yield Measure("performance", "error rate", np.sign(errors), is_percent=True)
    if rows.scores and not ((rows.outputs < 0) | (rows.outputs > 1)).any():
        truth = rows.indicators(rows.labels)[:, [rows.classes.index(name) for name in rows.scores]]
        chances = np.column_stack(list(rows.rising_scores.values()))
        yield Measure("performance", "Brier score", np.square(chances - truth).sum(axis=1) + 0 * rows.labels)


def _outputs(rows: ModelRows) -> Iterator[Measure]:
    task = rows.monitor.kind
    if task.predicts_numbers or (task.has_two_classes and rows.scores):
        yield Measure("output", "mean score" if rows.scores else "mean prediction", rows.outputs[:, 0])
    elif task.has_model:
        given = rows.indicators(rows.predictions)
        rise = given[rows.current].mean(axis=0) - given[rows.baseline].mean(axis=0)
        at = 1 if task.has_two_classes else int(rise.argmax())
        yield Measure("output", f"share predicted {rows.classes[at]}", given[:, at] + 0 * rows.predictions, True)


def _drift(rows: ModelRows, column: Coded) -> Measure:
    """The share of rows in that part of the feature's range which has grown most."""
    before, now = (
        _by_condition(tallies(column.codes[None, side], [None]), [column]).ravel() / len(side)
        for side in (rows.baseline, rows.current)
    )
    both = (before + now) / 2
    rise = (now - before) / np.sqrt(np.abs(both * (1 - both)) + 0.01)
    condition = Condition(column, MISSING if column.redacted or rise.max() <= 0 else int(rise.argmax()))
    return Measure("drift", f"share of rows where {condition}", condition.holds().astype(float), True, column.name)


def _by_condition(sums: Floats, columns: Sequence[Coded]) -> Floats:
    """Sums by column and code, as sums by column and a condition's place. What cannot be named sums to 0."""
    codes, up_to = np.arange(WIDTH), sums.cumsum(axis=-1)
    is_edge = codes < np.array([len(one.edges) for one in columns])[:, None]
    is_value = (codes < np.array([len(one.values) for one in columns])[:, None]) | (codes == MISSING)
    return np.concatenate([sums * is_value + up_to * is_edge, (up_to[..., OTHER, None] - up_to) * is_edge], axis=-1)


@dataclass
class _Search:
    rows: ModelRows
    measure: Measure

    def hotspots(self) -> Iterator[Hotspot]:
        values = self.measure.values
        before, now = (
            some_of(side[np.isfinite(values[side])], _ROWS) for side in (self.rows.baseline, self.rows.current)
        )
        self._columns = [one for one in self.rows.slicers if one.name != self.measure.column]
        if min(len(before), len(now)) < FEWEST_ROWS or not self._columns:
            return
        self._at, self._is_now = np.concatenate([before, now]), np.arange(len(before) + len(now)) >= len(before)
        # Summed over a slice, these are what it carries.
        self._parts = (values[self._at] - values[before].mean()) / np.where(self._is_now, len(now), -len(before))
        change = self._parts.sum()
        if change < 0 and self.measure.kind == "performance":
            return
        self._left = self._parts * np.sign(change)
        self._hurdle = math.sqrt(2 * math.log(len(self._columns) * WIDTH)) + 0.3
        self._grid: Grid | None = None
        for _ in range(_MOST_OF_A_KIND):
            is_real = self._left.sum() > 2 * math.sqrt(np.square(self._left).sum())
            if not (is_real and (conditions := self._best())):
                return
            inside = np.logical_and.reduce([condition.holds()[self._at] for condition in conditions])
            if self._left[inside].sum() < _LEAST_CONTRIBUTION * abs(change):
                return
            spot = self._described(conditions, inside, change)
            # That a feature rose where a related number rose too locates nothing.
            if spot.kind != "drift" or spot.mix < 0.5 or all(one.column.kind == "categorical" for one in conditions):
                yield spot
            self._left = np.where(inside, 0, self._left)

    def _best(self) -> list[Condition]:
        """One condition, or two where the second sharpens it."""
        everywhere = np.ones(len(self._at), bool)
        if self._grid is None:
            self._grid = Grid.of(self._columns).at(self._at)
            if len(self._columns) > _CANDIDATES:
                kept = np.sort(np.argsort(-self._strengths(self._grid, everywhere)[0].max(axis=1))[:_CANDIDATES])
                self._columns = [self._columns[at] for at in kept]
                self._grid = Grid(self._grid.codes[kept], self._grid.categorical[kept])
        loose, strict = self._strengths(self._grid, everywhere)
        best, strength = [self._strongest(strict)], strict.max()
        needed = strength * _SHARPER
        for column in np.argsort(-loose.max(axis=1), kind="stable")[:3]:
            if loose[column].max() > 0:
                first = Condition(self._columns[column], int(loose[column].argmax()))
                _, within = self._strengths(self._grid, first.holds()[self._at], extra=0.5)
                if within.max() > needed:
                    best, strength = [first, self._strongest(within)], (needed := within.max())
        return best if strength > 0 else []

    def _strongest(self, strengths: Floats) -> Condition:
        column, place = divmod(int(strengths.argmax()), 2 * WIDTH)
        return Condition(self._columns[column], place)

    def _strengths(self, grid: Grid, among: Mask, extra: float = 0) -> tuple[Floats, Floats]:
        """How far each condition's slice stands out; and the same, but 0 unless it could be shown as a hotspot."""
        left, is_now = self._left, self._is_now
        # Features drift together, and one that merely marks out the current rows locates nothing.
        weight = 1.0 if self.measure.kind == "drift" else 0.5
        shares = np.where(is_now, weight / is_now.sum(), (1 - weight) / (~is_now).sum())
        weights = [one[among] for one in (shares, is_now.astype(float), left, np.square(left))]
        sums = tallies(grid.codes.compress(among, axis=1), weights)[:, 0]
        share, rows, carried, squares = _by_condition(sums, self._columns)
        excess = carried - share * left.sum()
        usable = (rows >= max(_FEWEST_IN_SLICE, 0.005 * is_now.sum())) & (share < 0.99)
        loose = np.where(usable, excess / np.sqrt(np.abs(share * (1 - share)) + 1e-9), 0)
        noise = np.sqrt(np.abs(squares * (1 - share) ** 2 + (np.square(left).sum() - squares) * share**2))
        return loose, loose * ((share <= _LARGEST_SHARE) & (excess > (self._hurdle + extra) * noise))

    def _described(self, conditions: list[Condition], inside: Mask, change: float) -> Hotspot:
        measure, values = self.measure, self.measure.values[self._at]
        before, now = values[inside & ~self._is_now], values[inside & self._is_now]
        share, baseline_share = len(now) / self._is_now.sum(), len(before) / (~self._is_now).sum()
        carried = self._parts[inside].sum()
        # With next to no rows in the baseline the slice is new traffic, which is all mix.
        was = float(before.mean()) if len(before) >= _FEWEST_IN_SLICE / 2 else None
        within = 0 if was is None else share * (now.mean() - was)
        return Hotspot(
            measure.kind,
            measure.name,
            measure.is_percent,
            " and ".join(map(str, conditions)),
            list(dict.fromkeys(one.column.name for one in conditions)),
            float(share),
            float(baseline_share),
            float(now.mean()),
            was,
            float(carried / change),
            float(np.clip(1 - within / carried, 0, 1)) if carried else 0.0,
        )
