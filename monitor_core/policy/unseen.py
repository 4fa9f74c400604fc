"""Categories that the baseline never had. Where they replace the usual ones, the fault lasts until those are back."""

import re

from monitor_core.policy.case import Case, Setting
from monitor_core.policy.dated import breaks_weekly_cycle, is_named_for_calendar
from monitor_core.policy.noise import Share, usual_rate
from monitor_core.policy.phrases import movement, percent
from monitor_core.policy.verdict import Verdict
from monitor_core.summary.columns import CATEGORY_BINS, QUOTABLE_COUNT, ColumnSummary, Profile
from monitor_core.summary.references import value_hash

# The rise in the share of new values that counts, and the one that is critical.
FLOOR = 0.08
GRAVE = 0.3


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
    _, normal, limit = usual_rate(periods, expected, now, setting.strictness.deviations, tails=1.0)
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
