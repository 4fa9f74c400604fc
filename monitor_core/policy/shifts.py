"""Drift: a distribution has moved further than ordinary windows do. A rolling baseline may absorb it."""

import math
from collections.abc import Callable, Sequence
from operator import mul, sub
from statistics import median

from monitor_core.metrics.drift import FREE_TEXT, is_free_text, js, psi
from monitor_core.policy.case import Case, Setting
from monitor_core.policy.dated import is_dated
from monitor_core.policy.noise import Band, Point, usual
from monitor_core.policy.phrases import movement, number
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary, Profile

PSI_FLOOR = 0.1
# How many times a normal curve's allowance the periods' own spread gets, in each of the three tests.
SHAPE_TAILS, RANK_TAILS, MEAN_TAILS = 1.25, 1.0, 1.3
# The mean is consulted once the window's mean rank is this far from the middle, where 0.5 is the very end.
RANK_END = 0.35
# How many times the largest earlier episode a new one may be.
EPISODE = 2.5


def drift(case: Case, column: ColumnSummary) -> Verdict:
    """The values present are spread over the bins as in no ordinary window."""
    setting, current, baseline = case.setting, column.current, column.baseline
    if not current.count or not baseline.count:
        return case.skip("psi", f"the {'baseline' if current.count else 'window'} has no values")
    if is_free_text(column):
        return case.skip("psi", FREE_TEXT)
    value, floor = psi(baseline.bin_counts, current.bin_counts), PSI_FLOOR * setting.strictness.min_effect
    excess = unusualness(setting, column, floor) if value >= floor else 0.0
    if excess < 1:
        limit = value / excess if excess else floor if value < floor else None
        change = describe(column, f"psi {number(value)}") if case.anchor else ""
        return case.in_order("psi", value, limit, change, absorbed=is_absorbed(case, column))
    critical = column.role != "feature" and excess >= 4 and value >= 1
    return case.breach(
        "psi", value, max(floor, value / excess), describe(column, f"psi {number(value)}"), critical=critical
    )


def unusualness(setting: Setting, column: ColumnSummary, floor: float = 0.0) -> float:
    """The window's divergence from the baseline as a multiple of the most that is ordinary; 0 if under the floor."""
    before, now = column.baseline.bin_counts[:-1], column.current.bin_counts[:-1]
    if not any(before) or not any(now) or psi(before, now) < floor:
        return 0.0
    shape, location = _shape(setting, column, []), _location(setting, column, [])
    # History only widens the limits, so it need not be read where sampling explains the difference.
    if max(shape, location) < 1:
        return max(shape, location)
    if is_dated(setting, column):
        return 0.0
    periods = setting.periods(column)
    return max(_shape(setting, column, periods), _location(setting, column, periods))


def likelihood_ratio(before: Sequence[int], now: Sequence[int]) -> tuple[float, float, float]:
    """The G statistic of two sets of counts, the mean that chance gives it, and the rows that it grows with."""
    old, new = sum(before), sum(now)
    total, smaller = old + new, min(old, new)
    statistic = expected = 0.0
    for a, b in zip(before, now, strict=True):
        if both := a + b:
            statistic += (a * math.log(a * total / (both * old)) if a else 0.0) + (
                b * math.log(b * total / (both * new)) if b else 0.0
            )
            # A bin that should get less than a row adds less than a degree of freedom, and one of a few rows more.
            due = both * smaller / total
            expected += 2 * due * math.log1p(1 / due) if due < 0.5 else 1 + 0.2 / max(due, 1.0)
    return 2 * statistic, max(expected - 1, 1.0), old * new / total


def _pooling(column: ColumnSummary) -> Callable[[Profile], list[int]]:
    """Bin counts in which a category that may owe its bin to luck joins the others, or it would seem to fall."""
    if column.kind == "numeric":
        return lambda profile: profile.bin_counts[:-1]
    baseline, current = column.baseline, column.current
    *binned, others, _ = baseline.bin_counts
    cut = min(binned) if others else 0
    lucky, scale = cut + 5 * math.sqrt(cut) + 4, current.count / baseline.count
    kept = [at for at, count in enumerate(binned) if count >= lucky or current.bin_counts[at] >= 3 * count * scale + 8]

    def counts(profile: Profile) -> list[int]:
        own = [profile.bin_counts[at] for at in kept]
        return [*own, profile.count - sum(own)]

    return counts


def _shape(setting: Setting, column: ColumnSummary, periods: Sequence[tuple[Profile, object]]) -> float:
    pooled = _pooling(column)
    whole, points = pooled(column.baseline), []
    for period, season in periods if len(periods) > 1 else ():
        counts = pooled(period)
        statistic, degrees_of_freedom, rows = likelihood_ratio(list(map(sub, whole, counts)), counts)
        beyond = max(statistic - degrees_of_freedom - 2 * math.sqrt(2 * degrees_of_freedom), 0.0)
        points.append(Point(math.sqrt(beyond / rows), 0.0, season))
    strictness, ordinary = setting.strictness, 0.0
    if points:
        ordinary = usual(points, Point(0.0, 0.0, setting.season), strictness, tails=SHAPE_TAILS).high
        episodes = sum(point.value > 0 for point in points)
        if max(column.baseline.bin_counts[:-2]) / sum(whole) > (0.5 if episodes > 1 else 0.9):
            # Mostly one value, with episodes such as rain: those are too rare for a quantile to see.
            ordinary = max(ordinary, EPISODE * max(point.value for point in points))
    statistic, degrees_of_freedom, rows = likelihood_ratio(whole, pooled(column.current))
    return statistic / (math.sqrt(strictness.chi_squared(degrees_of_freedom + 1)) + ordinary * math.sqrt(rows)) ** 2


def _location(setting: Setting, column: ColumnSummary, periods: Sequence[tuple[Profile, object]]) -> float:
    """Like `_shape`, for the mean rank among the baseline's values. It finds a plain shift in far fewer rows."""
    whole, total = column.baseline.bin_counts[:-1], column.baseline.count
    if column.kind != "numeric" or 2 * max(whole) > total:
        return 0.0
    ranks, below = [], 0
    for count in whole:
        ranks.append((below + count / 2) / total - 0.5)
        below += count
    spread = sum(count * rank * rank for count, rank in zip(whole, ranks, strict=True)) / total

    def point(profile: Profile, season: object) -> Point:
        return Point(sum(map(mul, profile.bin_counts, ranks)) / profile.count, spread / profile.count, season)

    now = point(column.current, setting.season)
    now = now._replace(variance=now.variance + spread / total)
    band = usual([point(*pair) for pair in periods], now, setting.strictness, pooled=0.0, tails=RANK_TAILS)
    by_rank = _excess(now.value, band)
    if len(periods) < 2 or by_rank >= 1 or column.role == "score":
        return by_rank
    # Ranks stop at the baseline's ends. The mean goes on, so it can leave a band that holds every rank.
    by_chance = _excess(now.value, usual([], now, setting.strictness, pooled=0.0))
    means = [Point(period.mean or 0.0, 0.0, season) for period, season in periods]
    std, mean = column.baseline.std or 0.0, column.current.mean or 0.0
    noise = Point(mean, std * std / column.current.count, setting.season)
    by_mean = _excess(mean, usual(means, noise, setting.strictness, tails=MEAN_TAILS))
    # In a long tail the mean moves without the bulk.
    return max(by_rank, min(by_mean, by_chance)) if abs(now.value) > RANK_END else by_rank


def _excess(value: float, band: Band) -> float:
    """Squared, like a divergence."""
    width = band.high - band.low
    return ((2 * value - band.high - band.low) / width) ** 2 if 0 < width < math.inf else 0.0


def describe(column: ColumnSummary, score: str) -> str:
    """What moved most, followed by the score."""
    baseline, current = column.baseline, column.current
    if column.redacted or not baseline.count or not current.count:
        return score
    if baseline.mean is not None and current.mean is not None:
        before, now = baseline.std or 0.0, current.std or 0.0
        spreads = [period.std for period in column.history if period.std]
        if spreads and baseline.percentiles and current.percentiles and before > 10 * median(spreads):
            # A past fault in the baseline has spoilt its mean and deviation.
            return f"{movement('median', baseline.percentiles[4], current.percentiles[4])}, {score}"
        if abs(now - before) > abs(current.mean - baseline.mean):
            return f"{movement('std', before, now)}, {score}"
        return f"{movement('mean', baseline.mean, current.mean)}, {score}"
    values = (column.bins and column.bins.values) or []
    moves = [
        (abs(new / current.count - old / baseline.count), value, old / baseline.count, new / current.count)
        for value, old, new in zip(values, baseline.bin_counts, current.bin_counts, strict=False)
        if max(old, new) >= QUOTABLE_COUNT
    ]
    if not moves:
        return score
    _, value, before, now = max(moves)
    return f"""{movement(f'"{value[:60]}"', before, now, is_percent=True)}, {score}"""


def is_absorbed(case: Case, column: ColumnSummary) -> bool:
    """Whether the window is more like the periods since a breach began than like those before it."""
    setting = case.setting
    if not case.recalled("since") or not case.anchor or setting.baseline.is_fixed:
        return False
    if not column.history:
        # With nothing to tell by, never claim a recovery, except where the same window is judged again.
        return bool(case.anchor["since"] != setting.window.start.isoformat())
    before, since = (
        [sum(counts) for counts in zip(*(period.bin_counts for period in periods if period.rows), strict=True)]
        for periods in setting.split(column.history, case.anchor)
    )
    now = column.current.bin_counts
    return bool(since) and (not before or js(since, now) < js(before, now))
