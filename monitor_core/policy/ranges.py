"""Data faults in the size of numbers: a changed unit, and values far out of range."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable
from statistics import median

from monitor_core.policy.case import Case, Setting
from monitor_core.policy.dated import is_constant, is_named_for_calendar
from monitor_core.policy.noise import Point, quantile, usual
from monitor_core.policy.phrases import movement, number
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.columns import ColumnSummary, Profile

# The least change of size that counts as another unit; anything smaller is left to the drift policy.
UNIT_FLOOR = 4.0
# A value is far out when it lies this many times as far from the median as the baseline's own extremes.
FAR = 3.0
UNIT_TAILS = 1.0


def out_of_range(case: Case, column: ColumnSummary) -> Verdict:
    """The values are of another size altogether, or some lie far beyond all that the baseline had."""
    if not column.current.count:
        return case.skip("max", "the window has no values")
    if case.recalled("factor") is not None:
        return _still_rescaled(case, column)
    if case.recalled("side") and (lasting := _still_far_out(case, column)):
        return lasting
    if not column.baseline.count:
        return case.skip("max", "the baseline has no values")
    verdict = _rescaled(case, column) or _far_out(case, column, 1) or _far_out(case, column, -1)
    absorbed = bool(case.anchor) and not case.recalled("side")
    return verdict or case.in_order("max", _shown(column, column.current.max), None, "in range", absorbed=absorbed)


def _shown(column: ColumnSummary, value: float | None) -> float | None:
    return None if column.redacted else value


def _size(profile: Profile) -> float:
    """The root of the mean square, which a change of unit multiplies whatever the values' signs."""
    return math.hypot(profile.mean or 0.0, profile.std or 0.0)


def _rescaled(case: Case, column: ColumnSummary) -> Verdict | None:
    setting, current = case.setting, column.current
    periods = [(period, season) for period, season in setting.periods(column) if _size(period)]
    normal = median(_size(period) for period, _ in periods) if periods else _size(column.baseline)
    if not (0 < normal < math.inf and 0 < _size(current) < math.inf) or current.count < 5:
        return None
    factor = _size(current) / normal
    if 0.9 < factor < 1.1 or is_named_for_calendar(setting, column):
        return None
    limit = _size_limit(setting, periods, normal, factor)
    is_beyond = (_size(current) >= limit) == (factor > 1) and _bulk_moved(setting, column, factor)
    is_beyond = is_beyond and (factor > 1 or _has_shrunk(column, [period for period, _ in periods], factor))
    if not is_beyond:
        if not (shift := _decimal_shift([period for period, _ in periods], current, factor)):
            return None
        limit, factor = normal, shift
    change = f"values are about {_times(factor)} their usual size"
    if not column.redacted:
        means = [period.mean or 0.0 for period, _ in periods]
        change += ": " + movement("mean", median(means) if means else column.baseline.mean, current.mean or 0.0)
    # Only a jump is known to be the fault. If the period before was the same, this may be the return from one.
    is_jump = not periods or abs(math.log(_size(current) / _size(periods[-1][0]))) > abs(math.log(factor)) / 5
    anchor = {"factor": factor, "size": _shown(column, normal)} if is_jump else {}
    return case.breach("size", _size(current) / normal, limit / normal, change, grave=True, **anchor)


def _size_limit(setting: Setting, periods: list[tuple[Profile, Hashable]], normal: float, factor: float) -> float:
    floor = math.log(UNIT_FLOOR) * math.sqrt(setting.strictness.floors)
    points = [Point(math.log(_size(period) / normal), 0.0, season) for period, season in periods]
    now = Point(0.0, 0.0, setting.season)
    band = usual(points, now, setting.strictness.deviations, pooled=0.0, tails=UNIT_TAILS)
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
    return setting.strictness.deviations * 2.3 * math.log(decile / quartile) / math.sqrt(rows)


def _decimal_shift(periods: list[Profile], current: Profile, factor: float) -> float | None:
    """The power of ten by which the last digit has moved, if the values' size has moved the same way.

    This finds a changed unit in a column such as a pollutant, whose level varies tenfold by itself.
    """
    if is_constant(current) or (now := _last_digit(current)) is None:
        return None
    places = Counter(_last_digit(period) for period in periods if not is_constant(period))
    if places.total() < 5:
        return None
    [(place, count)] = places.most_common(1)
    if place is None or place == now or count < 0.7 * places.total() or places[now] > places.total() // 14:
        return None
    shift = 10.0 ** (now - place)
    # A few imputed values bring more digits too, but hardly to the largest value.
    largest = max(abs(current.min or 0.0), abs(current.max or 0.0))
    if shift < 1 and _is_whole(largest / 10.0**place) and factor > 2 * shift:
        return None
    return shift if math.log(factor) / math.log(shift) > 0.2 else None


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


def _still_rescaled(case: Case, column: ColumnSummary) -> Verdict:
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


def extreme(profile: Profile, side: int) -> float:
    return (profile.max if side > 0 else profile.min) or 0.0


def _far_out(case: Case, column: ColumnSummary, side: int) -> Verdict | None:
    setting, current, baseline = case.setting, column.current, column.baseline
    if not baseline.percentiles or not current.percentiles:
        return None
    middle = baseline.percentiles[4]
    reach = side * (extreme(current, side) - middle)
    if reach <= FAR * (baseline.percentiles[-2] - baseline.percentiles[1]) / 2:
        return None
    allowed = _allowed_reach(setting, column, middle, side)
    # One stray value must be wilder than a whole percent of them.
    many = side * (current.percentiles[-1 if side > 0 else 0] - middle) > allowed and current.count >= 100
    limit = middle + side * allowed * (1 if many else FAR)
    if not allowed or side * extreme(current, side) <= side * limit:
        return None
    metric = "max" if side > 0 else "min"
    change = f"{metric} is far out of range"
    if not column.redacted:
        change = f"{movement(metric, extreme(baseline, side), extreme(current, side))}, far out of range"
    value, shown = _shown(column, extreme(current, side)), _shown(column, limit)
    return case.breach(metric, value, shown, change, grave=many, side=side, limit=shown)


def _allowed_reach(setting: Setting, column: ColumnSummary, middle: float, side: int) -> float:
    """How far from the median values may lie. The longer the baseline's tail, the further beyond it."""
    baseline, percentiles = column.baseline, column.baseline.percentiles or []
    reaches = sorted(side * (extreme(period, side) - middle) for period, _ in setting.periods(column))
    furthest = side * (extreme(baseline, side) - middle)
    typical = max(percentiles[-2] - middle, middle - percentiles[1])
    # Periods that were themselves far out do not widen the range, if the others agree closely.
    if len(reaches) >= 4 and typical and 0 < (ordinary := quantile(reaches, 0.6)) < 2 * quantile(reaches, 0.25):
        furthest = max(reach for reach in reaches if reach <= FAR**2 * ordinary)
    if is_named_for_calendar(setting, column):
        return max(3 * abs(middle), 3 * furthest, 31.0) if furthest > 1 else 0.0
    furthest = max(furthest, typical)
    typical = typical or baseline.std or furthest
    if not furthest:
        return 0.0
    # The fewer values the baseline has away from its median, and the more the window has, the less it knows its tail.
    away = baseline.count - baseline.bin_counts[bisect_left((column.bins and column.bins.edges) or [], middle)]
    doubt = (1 + 50 / max(away, 1)) * math.sqrt(max(1.0, column.current.count / baseline.count))
    return FAR * furthest * doubt * math.sqrt(setting.strictness.floors * max(1.0, furthest / typical / 2))


def _still_far_out(case: Case, column: ColumnSummary) -> Verdict | None:
    side, limit = case.recalled("side"), case.recalled("limit")
    now = extreme(column.current, side)
    if limit is None:
        # The anchor of a redacted column has no limit, so the window must stay about as far out as those since.
        _, since = case.setting.split(column.history, case.anchor or {})
        extremes = [extreme(period, side) for period in since if period.count]
        if not extremes or not column.baseline.percentiles:
            return None
        limit = (median(extremes) + column.baseline.percentiles[4]) / 2
    if side * now <= side * limit:
        return None
    metric = "max" if side > 0 else "min"
    change = f"{metric} is still far out of range" + ("" if column.redacted else f", at {number(now)}")
    return case.lasts(metric, _shown(column, now), _shown(column, limit), change)
