"""The points of a ROC curve, from the scores of each class in order."""

from typing import Protocol

import numpy as np

from monitor_core.arrays import Floats, Integers
from monitor_core.summary.numeric import Ordered
from monitor_core.summary.outcomes import CURVE_POINTS


class Cumulative(Ordered, Protocol):
    def cumulative(self, points: Floats, *, strictly: bool = False) -> Floats | Integers: ...


def curve_ranks(count: int, both: int) -> Integers:
    """The ranks, among one class's scores, of its thresholds. `both` counts the two classes."""
    return np.linspace(0, count - 1, CURVE_POINTS // 2).astype(int) if both > CURVE_POINTS else np.arange(count)


def roc_curve(positives: Cumulative, negatives: Cumulative, *, sign: int) -> list[tuple[float, int, int]]:
    """As `Scores.roc`. The scores are turned so that high is positive, and `sign` turns them back."""
    both = positives.count + negatives.count
    levels = {
        level for side in (positives, negatives) if side.count for level in side.at(curve_ranks(side.count, both))
    }
    thresholds = np.array(sorted(levels, reverse=True))
    false, true = (
        np.rint(side.count - side.cumulative(thresholds, strictly=True)).astype(int).tolist()
        for side in (negatives, positives)
    )
    return list(zip((sign * thresholds).tolist(), false, true, strict=True))
