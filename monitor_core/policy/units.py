"""Numbers whose unit has changed. The fault lasts until they are back at their usual size."""

import math
from collections import Counter
from collections.abc import Hashable
from statistics import median

from monitor_core.policy.case import Case, Setting
from monitor_core.policy.dated import is_constant, is_named_for_calendar
from monitor_core.policy.noise import Point, quantile, usual
from monitor_core.policy.phrases import movement, number
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.columns import ColumnSummary, Profile

# The least factor that counts as another unit; anything smaller is left to the drift policy.
UNIT_FLOOR = 4.0
# Where the last digit has moved, the size must have gone this part of the same way.
DIGIT_AGREEMENT = 0.2


def _size(profile: Profile) -> float:
    """The root of the mean square, which a change of unit multiplies whatever the values' signs."""
    return math.hypot(profile.mean or 0.0, profile.std or 0.0)


def rescaled(case: Case, column: ColumnSummary) -> Verdict | None:
    """A breach if the values are of another size altogether."""
    setting, current = case.setting, column.current
    periods = [(period, season) for period, season in setting.periods(column) if _size(period)]
    normal = median(_size(period) for period, _ in periods) if periods else _size(column.baseline)
    if not (0 < normal < math.inf and 0 < _size(current) < math.inf) or current.count < 5:
        return None
    factor = _size(current) / normal
    if 0.9 < factor < 1.1 or is_named_for_calendar(setting, column):
        return None
    profiles = [period for period, _ in periods]
    moved = _digit_move(profiles, current)
    # A change of unit nearly always moves the last digit, so without that it takes more to believe in one.
    limit = _size_limit(setting, periods, normal, factor, UNIT_FLOOR * (2 if moved == 0 else 1))
    is_beyond = (_size(current) >= limit) == (factor > 1) and _bulk_moved(setting, column, factor)
    is_beyond = is_beyond and (factor > 1 or _has_shrunk(column, profiles, factor))
    if not is_beyond:
        if not moved or not _follows_digit(current, 10.0**moved, factor):
            return None
        # The last digit shows a changed unit even in a column, such as a pollutant, whose level varies tenfold.
        limit, factor = normal * (10.0**moved) ** DIGIT_AGREEMENT, 10.0**moved
    change = f"values are about {_times(factor)} their usual size"
    if not column.redacted:
        means = [period.mean or 0.0 for period, _ in periods]
        change += ": " + movement("mean", median(means) if means else column.baseline.mean, current.mean or 0.0)
    # Only a jump is known to be the fault. If the period before was the same, this may be the return from one.
    is_jump = not periods or abs(math.log(_size(current) / _size(periods[-1][0]))) > abs(math.log(factor)) / 5
    anchor = {"factor": factor, "size": None if column.redacted else normal} if is_jump else {}
    return case.breach("size", _size(current) / normal, limit / normal, change, critical=True, **anchor)


def _size_limit(
    setting: Setting, periods: list[tuple[Profile, Hashable]], normal: float, factor: float, least: float
) -> float:
    floor = math.log(least) * math.sqrt(setting.strictness.min_effect)
    points = [Point(math.log(_size(period) / normal), 0.0, season) for period, season in periods]
    now = Point(0.0, 0.0, setting.season)
    band = usual(points, now, setting.strictness, pooled=0.0, tails=1.0)
    return normal * math.exp(min(max(band.high, floor), 200) if factor > 1 else min(band.low, -floor))


def _has_shrunk(column: ColumnSummary, periods: list[Profile], factor: float) -> bool:
    """Whether the spread fell with the size, and below nearly all periods. A calm day is no change of unit."""
    if column.role == "score":
        return False
    current = column.current
    spread = median(period.std or 0.0 for period in periods or [column.baseline])
    smallest = quantile(map(_size, periods), 0.04) if len(periods) >= 7 else math.inf
    if (column.baseline.min or 0.0) >= 0:
        spread = max(spread, column.baseline.std or 0.0)
    return (current.std or 0.0) <= spread * factor**0.7 and _size(current) < smallest / 2


def _times(factor: float) -> str:
    return f"{number(float(f'{factor:.2g}'))} times" if factor > 1 else f"1/{number(float(f'{1 / factor:.2g}'))} of"


def _bulk_moved(setting: Setting, column: ColumnSummary, factor: float) -> bool:
    """Whether ordinary values moved too, since a few from a long tail can multiply a mean square by themselves."""
    before, now = column.baseline.percentiles, column.current.percentiles
    if not before or not now:
        return True
    # The quartiles, unless most values are 0; then the outer tenths, if enough rows lie beyond them.
    for at in (3, 2, 1) if column.current.count >= 200 else (3,):
        old, new = (max(abs(points[at]), abs(points[-1 - at])) for points in (before, now))
        if old and new:
            moved = math.log(new / old) / math.log(factor)
            return moved > 0.5 and abs(math.log(new / old)) > _quartile_noise(setting, column, before)
    return False


def _quartile_noise(setting: Setting, column: ColumnSummary, percentiles: list[float]) -> float:
    """How far sampling can move the log of the upper quartile, judged by the distance to the ninth decile."""
    quartile, decile = (max(abs(percentiles[at]), abs(percentiles[-1 - at])) for at in (3, 2))
    if not quartile:
        return 0.0
    rows = 1 / (1 / column.current.count + 1 / column.baseline.count)
    return setting.strictness.z * 2.3 * math.log(decile / quartile) / math.sqrt(rows)


def _digit_move(periods: list[Profile], current: Profile) -> int | None:
    """By how many places the last digit has moved to the left, if the periods agree on where it was."""
    if is_constant(current) or (now := _last_digit(current)) is None:
        return None
    places = Counter(_last_digit(period) for period in periods if not is_constant(period))
    if places.total() < 5:
        return None
    [(place, count)] = places.most_common(1)
    if place is None or count < 0.7 * places.total():
        return None
    return 0 if places[now] > places.total() // 14 else now - place


def _follows_digit(current: Profile, shift: float, factor: float) -> bool:
    """Whether the size has moved the way that the last digit did."""
    # A few imputed values bring more digits too, but hardly to the largest value.
    largest = max(abs(current.min or 0.0), abs(current.max or 0.0))
    if 2 * shift < factor < 1 and _is_whole(largest * shift / 10.0 ** (_last_digit(current) or 0)):
        return False
    return math.log(factor) / math.log(shift) > DIGIT_AGREEMENT


def _last_digit(profile: Profile) -> int | None:
    """The place of the values' last digit, as far as their extremes, sum and sum of squares show it."""
    low, high, mean, count = profile.min or 0.0, profile.max or 0.0, profile.mean or 0.0, profile.count
    if not 1e-30 < (largest := max(-low, high)) < 1e30:
        return None
    squares = (profile.std or 0.0) ** 2 * (count - 1) + mean * mean * count
    first = math.floor(math.log10(largest))
    for place in range(first, first - 6, -1):
        unit = 10.0**place
        multiples = (low / unit, high / unit, mean * count / unit, squares / unit**2)
        # Rounding leaves nothing to read in a very large sum.
        if all(_is_whole(one) for one in multiples if abs(one) < 1e10):
            return place
    return None


def _is_whole(value: float) -> bool:
    return abs(value - round(value)) < 1e-3


def still_rescaled(case: Case, column: ColumnSummary) -> Verdict:
    factor, normal = case.recalled("factor"), case.recalled("size")
    if normal is None:
        # The anchor of a redacted column has no size, but the baseline shows one: from before the fault, or with it.
        before, since = case.setting.split(map(_size, column.history), case.anchor or {})
        earlier = [size for size in before if size] or [size / factor for size in since if size]
        whole = _size(column.baseline) / (1 if case.setting.baseline.is_fixed else factor)
        normal = median(earlier) if earlier else whole
    if not normal or not _size(column.current):
        return case.skip("size", "the values are all 0")
    now, limit = _size(column.current) / normal, math.sqrt(factor)
    if (now >= limit) == (factor > 1):
        return case.lasts("size", now, limit, f"values are still {_times(now)} their usual size")
    return case.in_order("size", now, limit, "values are back at their usual size")
