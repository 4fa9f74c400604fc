"""Finds the stored windows that the warehouse no longer agrees with."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from monitor_core.engines.base import Request, Tally
from monitor_core.observation import Due, Stamp
from monitor_core.plan import Plan
from monitor_core.policy.judging import label_policies
from monitor_core.store.database import Store
from monitor_core.store.runs import breached_columns, stamps_since
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary
from monitor_core.summary.groups import Summary
from monitor_core.windows import Window


def out_of_date(plan: Plan, store: Store, newest: Window) -> list[Due]:
    """Those whose rows, labels or breached columns have changed, whose baseline has, or whose wait has ended."""
    monitor, calendar = plan.monitor, plan.monitor.calendar
    with store.reading() as connection:
        stored = stamps_since(connection, monitor.name, since := newest.start - monitor.lookback)
    stored = {one: stored[one] for one in sorted(stored) if one < newest and calendar.latest(one.end) == one}
    if not stored or monitor.is_snapshot:
        return []
    baselines = {window: plan.watched(window)[1:] for window in stored}
    watched = {period for periods in baselines.values() for period in periods}
    aged = {period for period in watched - {*stored, *plan.watched(newest)} if period.end <= since}
    tallies = plan.probe.tallies(list({*stored, *watched}), aged)
    expired = _expired(plan, stored, tallies)
    changed, corrected, relabelled = set(), set(), set()
    for window, old in stored.items():
        if window in expired:
            continue
        new = plan.stamp(window, tallies, sum(tallies[period].rows for period in baselines[window]))
        if _has_changed(old, new):
            changed.add(window)
        if new.rows < old.rows:
            corrected.add(window)
        if new.rows and old.differs_only_in_labels(new) and label_policies(monitor):
            relabelled.add(window)
    unread = (stored.keys() - expired - changed) | corrected | relabelled
    corrected.update(_repaired(plan, store, sorted(unread - plan.probe.unchanged)))
    corrected |= {one for one in stored.keys() - expired if not corrected.isdisjoint(baselines[one])}
    return [Due(window, stored[window] if window in relabelled - corrected else None) for window in changed | corrected]


def _has_changed(old: Stamp, new: Stamp) -> bool:
    """A baseline that has only lost rows is left to retention."""
    is_comparable = old.settings == new.settings
    own = new.own != old.own or (is_comparable and new.own_unlabelled != old.own_unlabelled)
    baseline = new.baseline != old.baseline or (is_comparable and new.baseline_unlabelled != old.baseline_unlabelled)
    return own or (baseline and new.baseline_rows >= old.baseline_rows)


def _expired(plan: Plan, stored: Mapping[Window, Stamp], tallies: Mapping[Window, Tally]) -> set[Window]:
    """The windows that retention has reached, whose stored results are better than new ones.

    Retention takes the oldest rows first. A window that has lost some while the one before it is whole was corrected.
    """
    expired = set()
    lost = [one for one, old in stored.items() if tallies[one].rows < old.rows or tallies[one].labelled < old.labelled]
    before = {window: plan.monitor.calendar.previous(window, 1)[0] for window in lost}
    earlier_tallies = plan.probe.tallies(list(before.values()))
    for window in lost:
        old, now, earlier = stored[window], tallies[window], earlier_tallies[before[window]]
        is_emptied = (old.rows and not now.rows) or (old.labelled and not now.labelled)
        is_oldest = before[window] in expired or not earlier.rows or (old.labelled and not earlier.labelled)
        if is_emptied or is_oldest:
            expired.add(window)
    return expired


def _repaired(plan: Plan, store: Store, windows: Sequence[Window]) -> Iterator[Window]:
    """No checksum covers the features, so the columns in which a window is in breach are read again."""
    with store.reading() as connection:
        breached = list(breached_columns(connection, plan.monitor.name, set(windows))) if windows else []
    names = {name for _, columns, _ in breached for name in columns}
    if not breached:
        return
    readings = (
        reading
        for some in plan.probe.in_reads([window for window, _, _ in breached], len(names))
        for reading in plan.engines.summarize(list(map(Request, some)), plan.now, names)
    )
    for (window, columns, summaries), reading in zip(breached, readings, strict=True):
        now = {plan.privacy.group(one.group): one for one in reading.summary.groups}
        if any(_differs(one, now[one.group], name) for one in summaries if one.group in now for name in columns):
            yield window


def _differs(stored: Summary, fresh: Summary, name: str) -> bool:
    """A column that has since been dropped leaves the stored window as it is."""
    old, new = stored.columns.get(name), fresh.columns.get(name)
    if new is None or not new.current.rows or new.problem:
        return False
    if old is None or old.problem:
        return bool(new.current.count)
    pairs = zip(_profile(old), _profile(replace(new, redacted=old.redacted).withheld()), strict=True)
    is_alike = all(math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-12) for one, other in pairs)
    # A respelt category keeps its count, so the commonest values are compared too.
    common = {value for value, count in old.current.top if count >= QUOTABLE_COUNT}
    return old.kind == new.kind and not (is_alike and common <= {value for value, _ in new.current.top})


def _profile(column: ColumnSummary) -> list[float]:
    """The numbers that every engine gives exactly."""
    now = column.current
    shares = sum(count * count for _, count in now.top)
    return [now.count, now.unique or 0, shares, *(value or 0 for value in (now.min, now.max, now.mean, now.std))]
