"""Changes in a model's output that drift over deciles cannot see."""

from monitor_core.policy.case import Case, Setting
from monitor_core.policy.noise import Point, Share, usual, usual_rate
from monitor_core.policy.phrases import movement, number
from monitor_core.policy.ranges import extreme
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.columns import ColumnSummary, Profile

# The share in a tail comes in bursts, so its spread gets a larger allowance than others.
TAIL_TAILS = 2.0
# A rate must move by this share of the smaller of itself and its complement, and a tail must hold this much.
RATE_FLOOR = 0.25
TAIL_FLOOR = 0.03
# And its percentile must move by this share of the distance from p01 to p99.
TAIL_MOVE = 0.08


def positive_rate(case: Case, column: ColumnSummary) -> Verdict:
    """The share of rows that are given the positive class, which deciles of the score can miss."""
    setting, positive = case.setting, case.setting.monitor.positive or ""
    if not column.current.count or not column.baseline.count:
        return case.skip("positive_rate", "there are no predictions to compare")
    values = (column.bins and column.bins.values) or []

    def positives(profile: Profile) -> int:
        return profile.bin_counts[values.index(positive)] if positive in values else dict(profile.top).get(positive, 0)

    periods, baseline, now = setting.shares(column, positives)
    low, normal, high = usual_rate(periods, baseline, now, setting.strictness)
    floor = max(RATE_FLOOR * min(normal, 1 - normal), 1e-4) * setting.strictness.min_effect
    limit = max(high, normal + floor) if now.rate > normal else min(low, normal - floor)
    change = movement("predicted positives", normal, now.rate, is_percent=True)
    if (now.rate - limit) * (limit - normal) < 0:
        return case.in_order("positive_rate", now.rate, limit, change, absorbed=case.is_still_off(now.rate))
    critical = abs(now.rate - normal) >= max(2 * abs(limit - normal), 4 * floor)
    return case.breach("positive_rate", now.rate, limit, change, critical=critical, normal=normal, onset=now.rate)


def tails(case: Case, column: ColumnSummary) -> Verdict:
    """Too many outputs lie beyond the baseline's 1% or 99% point, or the outer 1% lie beyond all usual extremes."""
    current = column.current
    if current.tails is None or not current.percentiles or not column.baseline.percentiles:
        return case.skip("tail_share", "there are no values to compare")
    if breach := _tail(case, column, 1) or _tail(case, column, -1):
        return breach
    at = case.recalled("at")
    absorbed = at is not None and case.is_still_off(current.percentiles[at])
    return case.in_order("tail_share", max(current.tails) / current.count, None, "ordinary tails", absorbed=absorbed)


def _tail(case: Case, column: ColumnSummary, side: int) -> Verdict | None:
    setting = case.setting
    at, name, beyond = (-1, "p99", "above") if side > 0 else (0, "p01", "below")
    before, after = ((profile.percentiles or [])[at] for profile in (column.baseline, column.current))
    periods, whole, now = setting.shares(column, lambda profile: (profile.tails or (0, 0))[at])
    low, *_, high = column.baseline.percentiles or []
    min_effect = setting.strictness.min_effect
    if (
        now.rate < TAIL_FLOOR * min_effect
        or now.hits < 3
        or side * (after - before) < TAIL_MOVE * min_effect * (high - low)
    ):
        return None
    moved, anchor = movement(name, before, after), {"at": at, "normal": before, "onset": after}
    # Ties can leave the baseline's own tail empty.
    whole = Share(max(whole.hits, 0.01 * whole.rows), whole.rows)
    limit = usual_rate(periods, whole, now, setting.strictness, tails=TAIL_TAILS).high
    if now.rate >= limit:
        share = movement(f"values {beyond} {number(before)}", whole.rate, now.rate, is_percent=True)
        return case.breach("tail_share", now.rate, limit, f"{share}, {moved}", critical=False, **anchor)
    edge = _usual_extreme(setting, column, side)
    return case.breach(name, after, edge, moved, critical=False, **anchor) if side * after > side * edge else None


def _usual_extreme(setting: Setting, column: ColumnSummary, side: int) -> float:
    middle = (column.baseline.percentiles or [])[4]
    points = [Point(side * (extreme(one, side) - middle), 0.0, season) for one, season in setting.periods(column)]
    furthest = side * (extreme(column.baseline, side) - middle)
    if len(points) < 7:
        return middle + side * 2 * furthest
    band = usual(points, Point(0.0, 0.0, setting.season), setting.strictness)
    return middle + side * max(band.high, 1.25 * sorted(point.value for point in points)[-2])
