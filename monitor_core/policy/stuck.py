"""Columns that freeze at one value. The fault lasts until they vary again."""

import math
from bisect import bisect_left
from statistics import fmean, variance

from monitor_core.policy.case import Case, Setting
from monitor_core.policy.dated import breaks_weekly_cycle, constant_of, is_constant, is_dated
from monitor_core.policy.phrases import number
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary, Profile

# Few columns come near being constant by chance, so each may have this many shares of the chance of a false breach.
STUCK_CHANCE = 40


def stuck(case: Case, column: ColumnSummary) -> Verdict:
    """Every value is the same, in a column where that does not happen by itself."""
    setting, current = case.setting, column.current
    metric = "std" if column.kind == "numeric" else "unique"
    level = float(column.kind != "numeric")
    if current.count < 2:
        return case.skip(metric, "the column has too few values")
    if not is_constant(current):
        return case.in_order(metric, None if column.redacted else current.std or current.unique, level, "varies again")
    if not column.baseline.count:
        return case.skip(metric, "the baseline has no values")
    varies = bool(case.recalled("varies"))
    if not varies and is_dated(setting, column):
        if breaks_weekly_cycle(setting, column) and not current.unseen:
            return case.breach(metric, level, level, "not the value that this weekday always has", critical=True)
        return case.in_order(metric, level, change="follows the calendar")
    if not varies and _chance_of_constant(setting, column) >= STUCK_CHANCE * setting.strictness.chance:
        return case.in_order(metric, level, absorbed=bool(case.anchor) and _is_as_lately(case, column))
    varies = varies or not is_constant(column.baseline)
    if current.count < QUOTABLE_COUNT or column.redacted:
        value = "one value"
    else:
        value = number(current.min) if current.min is not None else f'"{current.top[0][0][:60]}"'
    change = f"stuck at {value} in all {current.count:,} values"
    if (column.baseline.unique or 0) > 1:
        change += f"; the baseline has {column.baseline.unique:,} distinct ones"
    elif not column.redacted and not is_constant(column.baseline) and column.baseline.percentiles:
        low, *_, high = map(number, column.baseline.percentiles)
        change += f"; the baseline runs from {low} to {high}"
    elif not column.redacted and is_constant(column.baseline) and column.baseline.min is not None:
        change += f"; the baseline is always {number(column.baseline.min)}"
    return case.breach(metric, level, level, change, critical=varies, varies=varies)


def _is_as_lately(case: Case, column: ColumnSummary) -> bool:
    _, since = case.setting.split(column.history, case.anchor or {})
    return any(is_constant(one) and constant_of(one) == constant_of(column.current) for one in since if one.count)


def _chance_of_constant(setting: Setting, column: ColumnSummary) -> float:
    """How likely a window is to hold only this value, by a beta-binomial fitted to its share in each period."""
    current, baseline = column.current, column.baseline
    periods = [period for period, _ in setting.periods(column) if period.count > 1]
    varied = [period for period in periods if not is_constant(period)]
    others = [constant_of(period) for period in periods if is_constant(period) and 2 * period.count > current.count]
    others = [value for value in others if value != constant_of(current)]
    at = _common_bin(column)
    if len(set(others)) > 1 and len(others) >= max(2, len(periods) / 10):
        return 1.0
    if at is None:
        # In a sparse column, the few values of a window may all come from one reading.
        is_sparse = current.count < min(current.rows / 4, 50)
        return 1.0 if is_sparse else 0.2 ** (current.count - 1)
    if 4 * len(varied) >= 3 * len(periods) and _chance_of_all(varied, at, current.count) < 1e-6:
        # Nothing else comes near the constant periods, so they were faults.
        periods = varied
    return _chance_of_all(periods or [baseline], at, current.count)


def _common_bin(column: ColumnSummary) -> int | None:
    """The bin of the window's one value, if the baseline often has that value."""
    bins, value = column.bins, column.current.min
    if bins is None:
        return None
    if value is None:
        at = int(constant_of(column.current))
        return at if at < len(column.current.bin_counts) - 2 else None
    edges = bins.edges or []
    has_own_bin = value in edges and math.nextafter(value, -math.inf) in edges
    is_common = has_own_bin or (column.baseline.percentiles or []).count(value) > 1
    return bisect_left(edges, value) if is_common else None


def _chance_of_all(periods: list[Profile], at: int, count: int) -> float:
    if not periods:
        return 1.0
    shares = [period.bin_counts[at] / period.count for period in periods]
    total = sum(period.count for period in periods)
    mean = (fmean(shares) * total + 0.5) / (total + 1)
    beyond = variance(shares) / (mean * (1 - mean)) - len(periods) / total if len(periods) > 1 else 0.0
    weight = 1 / min(max(beyond, 1 / (total + 1)), 0.99) - 1
    hits = mean * weight
    return math.exp(math.lgamma(hits + count) - math.lgamma(hits) - math.lgamma(weight + count) + math.lgamma(weight))
