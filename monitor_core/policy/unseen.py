"""Categories that the baseline never had. Where they replace the usual ones, the fault lasts until those are back."""

import re

from monitor_core.hashing import key_id, value_hash
from monitor_core.policy.case import Case, Setting
from monitor_core.policy.dated import breaks_weekly_cycle, is_named_for_calendar
from monitor_core.policy.noise import LONGEST_SPELL, Share, usual_rate
from monitor_core.policy.phrases import movement, percent
from monitor_core.policy.verdict import Anchor, Verdict
from monitor_core.summary.columns import CATEGORY_BINS, QUOTABLE_COUNT, ColumnSummary, Profile

# The rise in the share of new values that counts, and the one that is critical.
FLOOR = 0.08
CRITICAL = 0.3


def unseen(case: Case, column: ColumnSummary) -> Verdict:
    """More values are new than in any ordinary window. In an id most are new each time, which is ordinary."""
    setting, current, baseline = case.setting, column.current, column.baseline
    if not current.count or not baseline.count:
        return case.skip("unseen_share", f"the {'baseline' if current.count else 'window'} has no values")
    if case.recalled("usual"):
        return _still_respelled(case, column)
    if case.recalled("new") and (lasting := _still_new(case, column)):
        return lasting
    if not current.unseen and not case.anchor:
        return case.in_order("unseen_share", 0.0)
    periods, _, now = setting.shares(column, lambda profile: profile.unseen or 0)
    expected = Share(_seen_once(baseline), baseline.count)
    periods = periods if len(periods) >= 3 else []
    _, normal, limit = usual_rate(periods, expected, now, setting.strictness, tails=1.0)
    limit = max(limit, normal + FLOOR * setting.strictness.min_effect)
    if max([expected.rate, *(period.rate for period in periods)]) < 0.8 and current.count >= QUOTABLE_COUNT:
        limit = min(limit, 1.0)
    change = movement("unseen values", normal, now.rate, is_percent=True)
    if now.rate < limit or _is_next_date(setting, column):
        absorbed = bool(case.recalled("new")) and _share_of(current, case.recalled("new")) >= FLOOR / 2
        return case.in_order("unseen_share", now.rate, min(limit, 1.0), change, absorbed=absorbed)
    known, listed = {value for value, _ in baseline.top}, len(baseline.top) == baseline.unique
    new = [(value, count) for value, count in current.top if listed and value not in known][:CATEGORY_BINS]
    if quoted := [f'"{value[:60]}"' for value, count in new[:3] if count >= QUOTABLE_COUNT and not column.redacted]:
        change += f", such as {', '.join(quoted)}"
    critical = now.rate - normal >= CRITICAL
    common = _marked(column, baseline.top[:CATEGORY_BINS])
    share = sum(common.values()) / baseline.count
    # New values beside the old ones are a drift, which may be absorbed. New values in their place are a fault.
    is_fault = critical and share >= 0.5 and _share_of(current, list(common)) < share / 2
    usual: Anchor = {"usual": list(common), "share": share}
    anchor: Anchor = usual if is_fault else {"new": list(_marked(column, new)), "limit": limit}
    if any(isinstance(mark, int) for mark in anchor["usual" if is_fault else "new"]):
        anchor["key"] = key_id()
    return case.breach("unseen_share", now.rate, limit, change, critical=critical, **anchor)


def _marked(column: ColumnSummary, values: list[tuple[str, int]]) -> dict[str | int, int]:
    """Counts by what an anchor may hold: a value that can be quoted, and otherwise its keyed hash."""
    unnamed = column.baseline.unnamed
    return {
        unnamed.get(value) or (value_hash(value) if column.redacted or count < QUOTABLE_COUNT else value): count
        for value, count in values
    }


def _share_of(profile: Profile, marks: list[str | int]) -> float:
    has_hashes = any(isinstance(mark, int) for mark in marks)
    found = (count for value, count in profile.top if value in marks or (has_hashes and value_hash(value) in marks))
    return sum(found) / profile.count


def _still_respelled(case: Case, column: ColumnSummary) -> Verdict:
    before, now = case.recalled("share"), _share_of(column.current, case.recalled("usual"))
    facts = ("unseen_share", 1 - now, 1 - before / 2, movement("the usual values", before, now, is_percent=True))
    return case.lasts(*facts) if now < before / 2 else case.in_order(*facts)


def _still_new(case: Case, column: ColumnSummary) -> Verdict | None:
    """One period is enough to make a value seen, but not to make it usual."""
    before, since = case.setting.split(column.history, case.anchor or {})
    share, limit = _share_of(column.current, case.recalled("new")), case.recalled("limit")
    if share < limit or not since or len(since) > LONGEST_SPELL * (len(before) + len(since)):
        return None
    return case.lasts("unseen_share", share, limit, f"the new values make up {percent(share)}")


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
