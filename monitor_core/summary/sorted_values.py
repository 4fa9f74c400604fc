"""A numeric column of which every value is at hand, in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor_core.arrays import Floats, Integers
from monitor_core.summary.moments import Moments
from monitor_core.summary.quantiles import Quantiles


@dataclass(slots=True)
class Sorted:
    """Finite values in order."""

    values: Floats

    @property
    def count(self) -> int:
        return len(self.values)

    def at(self, ranks: Sequence[int] | Integers) -> list[float]:
        found: list[float] = self.values.take(ranks).tolist()
        return found

    def cumulative(self, points: Floats, *, strictly: bool = False) -> Integers:
        return self.values.searchsorted(points, "left" if strictly else "right")

    def grid(self) -> Quantiles:
        return Quantiles.on_grid(self.count, self._knots_at)

    def _knots_at(self, ranks: Integers) -> Quantiles:
        knots = self.values[ranks]
        knots = knots[np.append(True, knots[1:] > knots[:-1])] if len(knots) else knots
        return Quantiles(
            knots, self.cumulative(knots, strictly=True).astype(float), self.cumulative(knots).astype(float)
        )


@dataclass(slots=True)
class SortedSide:
    moments: Moments
    ordered: Sorted

    def reached(self, points: Floats) -> list[int]:
        found: list[int] = self.ordered.values.searchsorted(points, "right").tolist()
        return found
