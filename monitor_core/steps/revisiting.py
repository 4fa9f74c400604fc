"""Finds the stored windows that the warehouse no longer agrees with."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from monitor_core.engines.base import Request, Tally
from monitor_core.engines.choosing import choose_engine
from monitor_core.steps.reader import Reader
from monitor_core.store.database import Store
from monitor_core.store.runs import Stamp, breached_columns
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary
from monitor_core.summary.groups import Summary
from monitor_core.windows import Window


def out_of_date(reader: Reader, store: Store, stored: Mapping[Window, Stamp]) -> list[Window]:
    """Those whose rows, labels or breached columns have changed, whose baseline has, or whose wait has ended."""
    calendar = reader.monitor.calendar
    stored = {window: stored[window] for window in sorted(stored) if calendar.latest(window.end) == window}
    if not stored or reader.monitor.is_snapshot:
        return []
    before = {window: calendar.previous(window, 1)[0] for window in stored}
    periods = {*before.values(), *(period for window in stored for period in reader.watched(window))}
    tallies = reader.engine.tally(list(periods), reader.now)
    expired = _expired(stored, tallies, before)
    stored = {window: stamp for window, stamp in stored.items() if window not in expired}
    changed, corrected = set(), set()
    baselines = {window: reader.watched(window)[1:] for window in stored}
    for window, old in stored.items():
        new = reader.stamp(window, tallies, sum(tallies[period].rows for period in baselines[window]))
        if new.own != old.own or (new.baseline != old.baseline and new.baseline_rows >= old.baseline_rows):
            changed.add(window)
        if new.rows < old.rows:
            corrected.add(window)
    corrected.update(_repaired(reader, store, [window for window in stored if window not in changed - corrected]))
    changed |= corrected | {window for window in stored if not corrected.isdisjoint(baselines[window])}
    return sorted(changed)


def _expired(
    stored: Mapping[Window, Stamp], tallies: Mapping[Window, Tally], before: Mapping[Window, Window]
) -> set[Window]:
    """The windows that retention has reached, whose stored results are better than new ones.

    Retention takes the oldest rows first. A window that has lost some while the one before it is whole was corrected.
    """
    expired = set()
    for window, old in stored.items():
        now, earlier = tallies[window], tallies[before[window]]
        has_lost = now.rows < old.rows or now.labelled < old.labelled
        is_emptied = (old.rows and not now.rows) or (old.labelled and not now.labelled)
        is_oldest = before[window] in expired or not earlier.rows or (old.labelled and not earlier.labelled)
        if has_lost and (is_emptied or is_oldest):
            expired.add(window)
    return expired


def _repaired(reader: Reader, store: Store, windows: Sequence[Window]) -> Iterator[Window]:
    """No checksum covers the features, so the columns in which a window is in breach are read again."""
    with store.reading() as connection:
        breached = list(breached_columns(connection, reader.monitor.name, set(windows))) if windows else []
    names = {name for _, columns, _ in breached for name in columns}
    if not breached:
        return
    features = replace(reader.features, measured=[one for one in reader.features.measured if one.name in names])
    engine = choose_engine(reader.log, features, [window for window, _, _ in breached], [])
    readings = engine.summarize([Request(window) for window, _, _ in breached], reader.now)
    for (window, columns, summaries), reading in zip(breached, readings, strict=True):
        now = {reader.privacy.group(one.group): one for one in reading.summary.groups}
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
