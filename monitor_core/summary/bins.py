"""The rule that makes numeric bins from a baseline."""

import math
from collections import Counter
from collections.abc import Sequence


def rank_of(count: int, step: int, steps: int) -> tuple[int, int]:
    """Where the step/steps point of `count` sorted values lies: an index, and how many steps past it.

    Whole numbers keep rounding from moving a point off a data value.
    """
    return divmod(step * (count - 1), steps)


def interpolate(low: float, high: float, past: int, steps: int) -> float:
    """The point `past` steps of the way from one sorted value to the next."""
    if not past or low == high:
        return low
    point = low + (high - low) * past / steps
    if not math.isfinite(point):
        point = low / steps * (steps - past) + high / steps * past
    return min(point, math.nextafter(high, low))


def edges_from(points: Sequence[float]) -> list[float]:
    """Edges from evenly spaced quantiles, 0% to 100%: the inner ones, and a bin of its own for any that repeats."""
    repeated = [value for value, times in Counter(points).items() if times > 1]
    return sorted({*points[1:-1], *repeated, *(math.nextafter(value, -math.inf) for value in repeated)})


def tail_cuts(percentiles: Sequence[float]) -> tuple[float, float]:
    """Values up to the first cut are in the low tail, and those past the second in the high one."""
    return math.nextafter(percentiles[0], -math.inf), percentiles[-1]
