"""The count, range, mean and variance of a numeric column, in a form that merges exactly."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from monitor_core.summary.columns import Profile


class Moments(NamedTuple):
    """The mean is `centre + offset`. Kept in two parts, it stays right to the last digits of 1e9 +- 0.01."""

    rows: int = 0
    present: int = 0
    infinite: int = 0
    low: float = 0.0
    high: float = 0.0
    centre: float = 0.0
    offset: float = 0.0
    squares: float = 0.0
    """The sum of squared deviations from the mean."""

    @property
    def mean(self) -> float:
        return self.centre + self.offset

    def profile(self) -> Profile:
        profile = Profile(self.rows, self.present, [], self.infinite)
        if self.present:
            profile.min, profile.max, profile.mean = self.low, self.high, self.mean
            profile.std = math.sqrt(max(self.squares, 0.0) / (self.present - 1)) if self.present > 1 else None
        return profile


def merged_moments(parts: Sequence[Moments]) -> Moments:
    """By the parallel algorithm of Chan, Golub and LeVeque."""
    rows, infinite = sum(one.rows for one in parts), sum(one.infinite for one in parts)
    if not (parts := [one for one in parts if one.present]):
        return Moments(rows, 0, infinite)
    counts = [one.present for one in parts]
    low, high, centre = min(one.low for one in parts), max(one.high for one in parts), parts[0].centre
    if low == high:
        return Moments(rows, sum(counts), infinite, low, high, low)
    centre += weighted_mean([one.centre - centre for one in parts], counts)
    offset, gaps = centred([one.centre - centre + one.offset for one in parts], counts)
    squares = sum(one.squares + one.present * gap * gap for one, gap in zip(parts, gaps, strict=True))
    return Moments(rows, sum(counts), infinite, low, high, centre, offset, squares)


def weighted_mean(values: Sequence[float], weights: Sequence[int]) -> float:
    total = sum(weights)
    return sum(value * (weight / total) for value, weight in zip(values, weights, strict=True))


def centred(means: Sequence[float], weights: Sequence[int]) -> tuple[float, list[float]]:
    """The mean of the means, and each one's deviation from it."""
    mean = means[0] if min(means) == max(means) else weighted_mean(means, weights)
    return mean, [one - mean for one in means]
