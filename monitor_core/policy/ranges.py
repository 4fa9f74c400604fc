"""Numbers far out of range, or in another unit."""

import math
from bisect import bisect_left
from statistics import median

from monitor_core.policy.case import Case, Setting
from monitor_core.policy.dated import is_named_for_calendar
from monitor_core.policy.noise import quantile
from monitor_core.policy.phrases import movement, number
from monitor_core.policy.units import rescaled, still_rescaled
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.columns import ColumnSummary, Profile

# A value is far out when it lies this many times as far from the median as the baseline's own extremes.
FAR = 3.0


def out_of_range(case: Case, column: ColumnSummary) -> Verdict:
    """The values are of another size altogether, or some lie far beyond all that the baseline had."""
    if not column.current.count:
        return case.skip("max", "the window has no values")
    if case.recalled("factor") is not None:
        return still_rescaled(case, column)
    if case.recalled("side") and (lasting := _still_far_out(case, column)):
        return lasting
    if not column.baseline.count:
        return case.skip("max", "the baseline has no values")
    verdict = rescaled(case, column) or _far_out(case, column, 1) or _far_out(case, column, -1)
    absorbed = bool(case.anchor) and not case.recalled("side")
    return verdict or case.in_order("max", _shown(column, column.current.max), None, "in range", absorbed=absorbed)


def _shown(column: ColumnSummary, value: float | None) -> float | None:
    return None if column.redacted else value


def extreme(profile: Profile, side: int) -> float:
    return (profile.max if side > 0 else profile.min) or 0.0


def _far_out(case: Case, column: ColumnSummary, side: int) -> Verdict | None:
    setting, current, baseline = case.setting, column.current, column.baseline
    if not baseline.percentiles or not current.percentiles:
        return None
    if column.role == "score" and 0 <= extreme(current, side) <= 1:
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
    return case.breach(metric, value, shown, change, critical=many, side=side, limit=shown)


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
    return FAR * furthest * doubt * math.sqrt(setting.strictness.min_effect * max(1.0, furthest / typical / 2))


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
