"""Boosted regression trees on coded columns.

They are written here because LightGBM, and scikit-learn more so, takes longer to load than these take to fit. A split
must beat what noise alone would gain, so a column that does not matter is never used, and data with no signal is done
with at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor_core.arrays import Floats, Integers, Mask
from monitor_core.deadlines import checkpoint
from monitor_core.explain.codes import WIDTH, Coded, Codes

_RATE = 0.35
_LEAF_ROWS = 8
# Of many columns, trees use those that looked best at the last screening.
_CANDIDATES = 24
_SCREEN_EVERY = 8
_MOST_PROBES = 12
# The share of the targets' variance that is not worth another tree.
_CLOSE_ENOUGH = 0.004


class Grid(NamedTuple):
    """Coded columns side by side."""

    codes: Codes
    """A row for each column."""
    categorical: Mask

    @classmethod
    def of(cls, columns: Sequence[Coded]) -> "Grid":
        return cls(np.array([one.codes for one in columns]), np.array([one.kind == "categorical" for one in columns]))

    def at(self, rows: Integers) -> "Grid":
        return Grid(self.codes.take(rows, axis=1), self.categorical)


class _Tree(NamedTuple):
    """Node n has the children 2n and 2n + 1, from the root at 1. A node that is not split sends every row left."""

    columns: Integers
    goes_right: Mask
    """For each node and code."""
    leaves: Floats
    """For each leaf and target."""

    def predict(self, codes: Codes) -> Floats:
        rows = np.arange(codes.shape[1])
        node = np.ones(len(rows), np.intp)
        for _ in range(len(self.leaves).bit_length() - 1):
            node = 2 * node + self.goes_right.take(node * WIDTH + codes.take(self.columns[node] * len(rows) + rows))
        return self.leaves.take(node - len(self.leaves), axis=0)

    @property
    def used(self) -> set[int]:
        return set(self.columns[self.goes_right.any(axis=1)].tolist())


@dataclass(slots=True)
class Boosted:
    mean: Floats
    trees: list[_Tree]

    def predict(self, grid: Grid) -> Floats:
        """A row for each row, and a column for each target."""
        return sum((tree.predict(grid.codes) for tree in self.trees), np.tile(self.mean, (grid.codes.shape[1], 1)))

    def movement(self, grid: Grid, random: np.random.Generator) -> Floats:
        """For each column, the mean distance that predictions move when it is shuffled."""
        codes, moved = grid.codes.copy(), np.zeros(len(grid.codes))
        before = [(tree, tree.used, tree.predict(codes)) for tree in self.trees]
        order = random.permutation(codes.shape[1])
        for column in set().union(*(used for _, used, _ in before)):
            checkpoint()
            codes[column] = grid.codes[column][order]
            change = sum(tree.predict(codes) - was for tree, used, was in before if column in used)
            moved[column], codes[column] = np.abs(change).sum() / len(order), grid.codes[column]
        return moved


def boost(
    grid: Grid, targets: Floats, *, rounds: int, depth: int, roaming: bool = False, caution: float = 1
) -> Boosted:
    """Fit targets that have a row for each row.

    A `roaming` fit offers each tree half of the columns, so that one strong column hides no other. Where no single
    column helps, it also tries each as a first cut, which finds a change in how two of them go together.
    Less `caution` lets weaker splits through, which suits a fit that predicts and blames no column.
    """
    random, model = np.random.default_rng(0), Boosted(targets.mean(axis=0), [])
    left = targets - model.mean
    whole, spent = np.square(left).sum(), np.zeros(targets.shape[1], bool)
    # About the largest gain, in variances, that so many columns of noise would show.
    hurdle = caution * (2 * np.log(len(grid.codes)) + 9)
    candidates, probes = np.arange(len(grid.codes)), None
    for turn in range(rounds):
        checkpoint()
        losses = np.square(left).sum(axis=0)
        if spent.all() or losses.sum() <= _CLOSE_ENOUGH * whole:
            break
        at = int(np.where(spent, -1, losses).argmax())
        target = np.ascontiguousarray(left[:, at])
        if len(grid.codes) > _CANDIDATES and turn % _SCREEN_EVERY == 0:
            gains, _ = _splits(grid, np.zeros(len(target), np.intp), 1, target)
            candidates = np.sort(np.argsort(-gains[0], kind="stable")[:_CANDIDATES])
        offers = [random.permutation(candidates)[: (len(candidates) + 1) // 2]] if roaming else []
        tree = next(filter(None, (_grow(grid, some, left, at, depth, hurdle) for some in (*offers, candidates))), None)
        if roaming and probes is None:
            probes = iter(candidates[:_MOST_PROBES].tolist() * 2)
        while not tree and probes and (first := next(probes, None)) is not None:
            tree = _grow(grid, candidates, left, at, 2, hurdle + 5, first)
        if tree:
            model.trees.append(tree)
            left = left - tree.predict(grid.codes)
        else:
            spent[at] = True
    return model


def _grow(
    grid: Grid, columns: Integers, left: Floats, at: int, depth: int, hurdle: float, first: int | None = None
) -> _Tree | None:
    """A tree that splits for one target and has leaves for all. `first` is a column to halve at the root."""
    own, target = Grid(grid.codes[columns], grid.categorical[columns]), np.ascontiguousarray(left[:, at])
    rows = np.arange(len(target))
    chosen, goes_right = np.zeros(1 << depth, np.intp), np.zeros((1 << depth, WIDTH), bool)
    node, has_gained = np.zeros(len(rows), np.intp), False
    for size in (1 << level for level in range(depth)):
        nodes = slice(size, 2 * size)
        if size == 1 and first is not None:
            chosen[1], goes_right[1] = first, np.arange(WIDTH) > np.median(grid.codes[first])
        else:
            gains, rights = _splits(own, node, size, target)
            each, best = np.arange(size), gains.argmax(axis=1)
            worthwhile = gains[each, best] > hurdle
            if not (has_gained := has_gained or worthwhile.any()):
                return None
            chosen[nodes], goes_right[nodes] = columns[best], rights[each, best] & worthwhile[:, None]
        codes = grid.codes.take(chosen[nodes][node] * len(rows) + rows)
        node = 2 * node + goes_right[nodes].take(node * WIDTH + codes)
    counts = np.bincount(node, minlength=1 << depth) + 1
    leaves = np.column_stack([np.bincount(node, one, 1 << depth) / counts for one in left.T])
    return _Tree(chosen, goes_right, _RATE * leaves)


def tallies(codes: Codes, weights: Sequence[Floats | None], groups: Integers | None = None, size: int = 1) -> Floats:
    """The sum of each weight, or for None the count, by group, column and code."""
    cells: NDArray[np.intp] = codes + np.arange(len(codes))[:, None] * WIDTH
    if groups is not None and size > 1:
        cells += groups * (len(codes) * WIDTH)
    sums = [
        np.bincount(cells.ravel(), None if one is None else np.tile(one, len(codes)), size * len(codes) * WIDTH)
        for one in weights
    ]
    return np.array(sums, float).reshape(len(weights), size, len(codes), WIDTH)


def _splits(grid: Grid, node: Integers, size: int, target: Floats) -> tuple[Floats, Mask]:
    """For each node and column: the best split's gain in the node's variances, and which codes it sends right."""
    counts, sums = tallies(grid.codes, [None, target], node, size)
    rows = np.maximum(counts[:, :1].sum(axis=2, keepdims=True), 1)
    sums -= counts * (mean := sums[:, :1].sum(axis=2, keepdims=True) / rows)
    variance = np.bincount(node, target * target, size)[:, None, None] / rows - mean * mean
    places, kinds = np.tile(np.arange(WIDTH), (size, len(grid.codes), 1)), grid.categorical
    # Putting categories in their best order gains about this much from noise.
    allowance = 0.7 * kinds * np.maximum(np.count_nonzero(counts, axis=2) - 2, 0)
    if kinds.any():
        order = np.argsort(sums[:, kinds] / (counts[:, kinds] + _LEAF_ROWS), axis=2, kind="stable")
        places[:, kinds] = np.argsort(order, axis=2)
        for tally in (counts, sums):
            tally[:, kinds] = np.take_along_axis(tally[:, kinds], order, axis=2)
    below = counts.cumsum(axis=2)
    allowed = (below >= _LEAF_ROWS) & (rows - below >= _LEAF_ROWS) & (variance > 1e-12 * target.var())
    spread = below * (rows - below) / rows * variance
    gains = np.divide(np.square(sums.cumsum(axis=2)), spread, out=np.zeros_like(spread), where=allowed)
    return gains.max(axis=2) - allowance, places > gains.argmax(axis=2)[..., None]
