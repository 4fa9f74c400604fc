"""How far an ordinary window strays: by sampling, and because real periods differ from each other."""

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist, median, median_high, median_low
from typing import NamedTuple

from monitor_core.config.policies import Sensitivity

# For each sensitivity: the chance of a breach by sampling alone, and a factor on the least effects that matter.
SETTINGS: dict[Sensitivity, tuple[float, float]] = {"low": (1e-5, 2.0), "normal": (2e-3, 1.0), "high": (5e-2, 0.5)}
# The spread is read at this quantile of the periods' distances from their median, so the worst few do not count.
USUAL_SHARE = 0.87
_USUAL_DEVIATIONS = NormalDist().inv_cdf((1 + USUAL_SHARE) / 2)
# An incident stops counting as one once it fills this share of the baseline.
LONGEST_SPELL = 0.4
# Real periods have longer tails than a normal curve.
LONG_TAILS = 1.25


@dataclass(frozen=True, slots=True)
class Strictness:
    """What the sensitivity comes to in one window."""

    z: float
    min_effect: float
    is_breaching: bool = False
    """Whether the subject was already in breach, so that the newest periods may be a part of that."""

    @classmethod
    def of(cls, sensitivity: Sensitivity, tests: int) -> "Strictness":
        """The chance of a false breach is shared among the tests, so that a wide table is as quiet as a narrow one."""
        chance, min_effect = SETTINGS[sensitivity]
        return cls(-NormalDist().inv_cdf(chance / (2 * max(tests, 1))), min_effect)

    @property
    def chance(self) -> float:
        return NormalDist().cdf(-self.z)

    def chi_squared(self, degrees_of_freedom: float) -> float:
        """The level that chance alone hardly reaches, by Wilson and Hilferty's approximation."""
        ninth = 2 / (9 * degrees_of_freedom)
        return degrees_of_freedom * (1 - ninth + self.z * math.sqrt(ninth)) ** 3


class Point(NamedTuple):
    """A number for one period of the baseline."""

    value: float
    variance: float
    """The part of its variance that sampling explains."""
    season: Hashable = None
    """Its weekday or hour, where windows have one."""


class Band(NamedTuple):
    """Where an ordinary window lies."""

    low: float
    centre: float
    high: float


def quantile(values: Iterable[float], share: float) -> float:
    ordered = sorted(values)
    position = share * (len(ordered) - 1)
    below = ordered[int(position)]
    return below + (ordered[math.ceil(position)] - below) * (position % 1)


def usual(
    points: Sequence[Point],
    now: Point,
    strictness: Strictness,
    *,
    pooled: float | None = None,
    tails: float = LONG_TAILS,
) -> Band:
    """The band around the periods' median, and around that of the periods in the same season as `now`.

    `pooled` is the whole baseline's number. With fewer than two periods it leaves sampling noise as the only guide.
    """
    spell = odd_spell(points, may_be_ongoing=strictness.is_breaching)
    # In a baseline of one week the weekend is such a spell, and still the only guide to the next one.
    in_season = [at for at, point in enumerate(points) if point.season == now.season]
    like = [points[at].value for at in [at for at in in_season if at not in spell] or in_season]
    points = [*points[: spell.start], *points[spell.stop :]]
    centres = [median(point.value for point in points)] if points else []
    spread = _spread([(point.value - centres[0], point.variance) for point in points])
    centres += [median(like)] if like else []
    centres += [] if pooled is None else [pooled]
    if spread and len(like) >= 2 and (seasonal := _seasonal_spread(points)) < spread / 2:
        centres, spread = [median(like), median_low(like), median_high(like)], seasonal
    width = strictness.z * math.hypot(math.sqrt(now.variance), tails * spread)
    return Band(min(centres) - width, centres[0], max(centres) + width)


def odd_spell(points: Sequence[Point], *, may_be_ongoing: bool) -> range:
    """A run of periods that stands far apart from all the others, as an incident does, and so sets no example.

    A long run that ends the baseline is the new normal, unless a breach that began with it is still open.
    """
    for spell in far_apart(points):
        first, last = min(spell), max(spell)
        if last - first < len(spell) and (may_be_ongoing or len(spell) == 1 or last < len(points) - 1):
            return range(first, last + 1)
    return range(0)


def far_apart(points: Sequence[Point]) -> Iterator[list[int]]:
    """Each set of periods that a wide gap parts from the rest, the largest first."""
    count = len(points)
    if count < 3:
        return
    centre = median(point.value for point in points)
    order = sorted(range(count), key=lambda at: -abs(points[at].value - centre))
    for size in range(int(LONGEST_SPELL * count), 0, -1):
        inner, outer = points[order[size]], points[order[size - 1]]
        # The fewer the periods, the more easily a gap arises by itself.
        apart = 2.5 if count >= 9 and size >= 3 else 10
        if abs(outer.value - centre) > apart * math.hypot(inner.value - centre, math.sqrt(inner.variance)):
            yield order[:size]


def _spread(gaps: Sequence[tuple[float, float]]) -> float:
    """The standard deviation between periods, beyond what sampling explains. A few periods give a cautious one."""
    count = len(gaps)
    if count < 2:
        return 0.0
    caution = 1 + 2 / (count - 1)
    beyond = (math.sqrt(max(gap * gap - 3 * caution * variance, 0.0)) for gap, variance in gaps)
    return caution * quantile(beyond, USUAL_SHARE) / _USUAL_DEVIATIONS


def _seasonal_spread(points: Sequence[Point]) -> float:
    seasons: dict[Hashable, list[Point]] = {}
    for point in points:
        seasons.setdefault(point.season, []).append(point)
    gaps = [
        (point.value - median(other.value for other in season if other is not point), point.variance)
        for season in seasons.values()
        if len(season) >= 2
        for point in season
    ]
    return _spread(gaps) if 2 * len(gaps) > len(points) else math.inf


class Share(NamedTuple):
    """So many of some rows."""

    hits: float
    rows: int
    season: Hashable = None

    @property
    def rate(self) -> float:
        return self.hits / self.rows

    @property
    def point(self) -> Point:
        """On the arcsine scale, where sampling noise does not depend on the rate."""
        return Point(math.asin(math.sqrt(min(self.rate, 1.0))), 1 / (4 * self.rows), self.season)


def usual_rate(
    periods: Sequence[Share], baseline: Share, now: Share, strictness: Strictness, *, tails: float = LONG_TAILS
) -> Band:
    """The band of a rate."""
    noise = now.point._replace(variance=now.point.variance + baseline.point.variance)
    band = usual([period.point for period in periods], noise, strictness, pooled=baseline.point.value, tails=tails)
    low, centre, high = (math.sin(min(max(angle, 0.0), math.pi / 2)) ** 2 for angle in band)
    # Counts are whole, and the scale overstates how rare a count of 0 is.
    return Band(low - 1 / now.rows, centre, high + 0.5 / now.rows)
