"""Data faults in which values go missing, freeze or are respelled. Each lasts until the data comes back."""

import math
import re
from bisect import bisect_left
from statistics import fmean, median, variance

from monitor_core.policy.case import Case, Setting
from monitor_core.policy.dated import breaks_weekly_cycle, constant_of, is_constant, is_dated, is_named_for_calendar
from monitor_core.policy.noise import Share, quantile, usual_rate
from monitor_core.policy.phrases import movement, number, percent
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.columns import CATEGORY_BINS, QUOTABLE_COUNT, ColumnSummary, Profile
from monitor_core.summary.references import value_hash

# The share of a column's usual values that must be lost, or new, for a warning and for a critical breach.
FLOOR = 0.08
PATCHY_FLOOR = 0.22
GRAVE = 0.3
COMMON = 0.9
NULL_TAILS = 1.0
STUCK_CHANCE = 40


def nulls(case: Case, column: ColumnSummary) -> Verdict:
    """More values are missing than in any ordinary window."""
    setting, current = case.setting, column.current
    now = Share(current.missing, current.rows, setting.season)
    baseline = Share(column.baseline.missing, column.baseline.rows)
    if not now.hits and not case.anchor:
        return case.in_order("null_rate", 0.0)
    seasons = zip(column.history, setting.seasons, strict=False)
    periods = [Share(period.missing, period.rows, season) for period, season in seasons if period.rows]
    normal, limit = _null_limit(setting, periods, baseline, now)
    if case.recalled("null_rate") is not None:
        normal, limit = case.recalled("null_rate"), min(limit, case.recalled("limit"))
    change = movement("nulls", normal, now.rate, is_percent=True)
    if now.rate < limit or now.rate <= normal:
        return case.in_order("null_rate", now.rate, min(limit, 1.0), change)
    grave = now.rate - normal >= GRAVE * (1 - normal)
    return case.breach("null_rate", now.rate, limit, change, grave=grave, null_rate=normal, limit=limit)


def _null_limit(setting: Setting, periods: list[Share], baseline: Share, now: Share) -> tuple[float, float]:
    """The usual null rate, and the one that breaches."""
    strictness = setting.strictness
    _, normal, limit = usual_rate(periods, baseline, now, strictness.deviations, tails=NULL_TAILS)
    rates = sorted(period.rate for period in periods) or [normal]
    present = 1 - normal
    if len(rates) >= 7:
        # However uneven the column, a large loss counts unless such losses are common.
        _, _, by_chance = usual_rate([], baseline, now, strictness.deviations, tails=0)
        is_patchy = quantile(rates, 0.75) > normal + 0.05 * present
        common = rates[-1] + 0.2 * present if is_patchy else quantile(rates, COMMON)
        limit = min(limit, max(by_chance, normal + GRAVE * strictness.floors * present, common + 0.05 * present))
        limit = max(limit, _in_season(periods, now) + FLOOR * present)
    # A column that has had gaps before needs a larger one.
    floor = min(FLOOR * present + 3 * max(rates[-1] - normal, 0), PATCHY_FLOOR * present)
    limit = max(limit, normal + floor * strictness.floors)
    # A sparse column may vary too much for any band, and still never have lost all its values.
    could_be_empty = (1 - (1 - rates[-1]) / 10) ** now.rows >= strictness.chance
    return normal, limit if could_be_empty else min(limit, 1.0)


def _in_season(periods: list[Share], now: Share) -> float:
    return median([period.rate for period in periods if period.season == now.season] or [0.0])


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
    if is_dated(setting, column) and not case.recalled("varies"):
        is_stuck, varies = breaks_weekly_cycle(setting, column), False
    else:
        varies = bool(case.recalled("varies")) or not is_constant(column.baseline)
        chance = STUCK_CHANCE * setting.strictness.chance
        is_stuck = bool(case.recalled("varies")) or _chance_of_constant(setting, column) < chance
    if not is_stuck:
        return case.in_order(metric, level, absorbed=bool(case.anchor) and _is_as_lately(case, column))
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
    return case.breach(metric, level, level, change, grave=varies, varies=varies)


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


def unseen(case: Case, column: ColumnSummary) -> Verdict:
    """More values are new than in any ordinary window. In an id most are new each time, which is ordinary."""
    setting, current, baseline = case.setting, column.current, column.baseline
    if not current.count or not baseline.count:
        return case.skip("unseen_share", f"the {'baseline' if current.count else 'window'} has no values")
    if lasting := _still_respelled(case, column):
        return lasting
    if not current.unseen and not case.anchor:
        return case.in_order("unseen_share", 0.0)
    periods, _, now = setting.shares(column, lambda profile: profile.unseen or 0)
    expected = Share(_seen_once(baseline), baseline.count)
    periods = periods if len(periods) >= 3 else []
    _, normal, limit = usual_rate(periods, expected, now, setting.strictness.deviations, tails=NULL_TAILS)
    limit = max(limit, normal + FLOOR * setting.strictness.floors)
    if max([expected.rate, *(period.rate for period in periods)]) < 0.8 and current.count >= QUOTABLE_COUNT:
        limit = min(limit, 1.0)
    change = movement("unseen values", normal, now.rate, is_percent=True)
    if now.rate < limit or _is_next_date(setting, column):
        absorbed = bool(case.anchor) and not case.recalled("usual") and _keeps_new_values(case, column)
        return case.in_order("unseen_share", now.rate, min(limit, 1.0), change, absorbed=absorbed)
    known, listed = {value for value, _ in baseline.top}, len(baseline.top) == baseline.unique
    if new := [value for value, count in current.top if listed and value not in known and _quotable(column, count)]:
        change += ", such as " + ", ".join(f'"{value[:60]}"' for value in new[:3])
    grave = now.rate - normal >= GRAVE
    common = {value_hash(value): count for value, count in baseline.top[:CATEGORY_BINS]}
    share = sum(common.values()) / baseline.count
    # New values beside the old ones are a drift, which may be absorbed. New values in their place are a fault.
    is_fault = grave and share >= 0.5 and _share_of(current, list(common)) < share / 2
    return case.breach(
        "unseen_share", now.rate, limit, change, grave=grave, usual=list(common) if is_fault else [], share=share
    )


def _quotable(column: ColumnSummary, count: int) -> bool:
    return not column.redacted and count >= QUOTABLE_COUNT


def _share_of(profile: Profile, hashes: list[int]) -> float:
    return sum(count for value, count in profile.top if value_hash(value) in hashes) / profile.count


def _still_respelled(case: Case, column: ColumnSummary) -> Verdict | None:
    if not (values := case.recalled("usual")):
        return None
    before, now = case.recalled("share"), _share_of(column.current, values)
    change = f"the usual values made up {percent(before)}, and now {percent(now)}"
    return case.lasts("unseen_share", 1 - now, 1 - before / 2, change) if now < before / 2 else None


def _keeps_new_values(case: Case, column: ColumnSummary) -> bool:
    """Whether the window is spread over bins that were empty before the breach began."""
    before, since = case.setting.split(column.history, case.anchor or {})
    if not since:
        return not case.setting.baseline.is_fixed and not column.history
    counts = column.current.bin_counts[:-1]
    new = sum(count for at, count in enumerate(counts) if not any(one.bin_counts[at] for one in before if one.count))
    return new + counts[-1] >= FLOOR / 2 * column.current.count


def _seen_once(baseline: Profile) -> float:
    """Good and Turing: new values come at the rate of those seen once. Any past the listed ones may be such."""
    return sum(count == 1 for _, count in baseline.top) + (baseline.unique or 0) - len(baseline.top)


def _is_next_date(setting: Setting, column: ColumnSummary) -> bool:
    """A new month, or the first holiday: a value that is written like the earlier ones."""
    if not is_named_for_calendar(setting, column) or breaks_weekly_cycle(setting, column):
        return False
    return {_shape(value) for value, _ in column.current.top} <= {_shape(value) for value, _ in column.baseline.top}


def _shape(value: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[a-z]+", "a", re.sub(r"[A-Z]+", "A", value)))
