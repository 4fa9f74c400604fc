"""Decides which columns' values must not leave the run."""

import re
from collections.abc import Iterable

from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Reading
from monitor_core.errors import DataError, listing
from monitor_core.summary.columns import Bins, ColumnSummary
from monitor_core.summary.groups import WindowSummary
from monitor_core.warehouse.features import Feature

ADDRESS = re.compile(r"\w@[\w-]+\.\w")
_ENOUGH_VALUES = 100


def redact(reading: Reading, features: Iterable[Feature]) -> None:
    """Mark the columns that the monitor redacts, and the inferred text that looks like ids, addresses or free text."""
    groups, hidden, found = reading.summary.groups, set[str](), []
    # A segment's name shows its value, so there would be no hiding these.
    shown = {name for group in groups for name, _ in group.group.segment}
    for feature in features:
        whole = (group.columns[feature.name] for group in groups if not group.group.segment)
        if feature.redacted:
            hidden.add(feature.name)
        elif feature.inferred_text and feature.kind == "categorical":
            found += [feature.name] * any(map(_has_addresses if feature.name in shown else _looks_personal, whole))
    if found:
        reading.summary.notes.append(
            f"Redacted, since their values are mostly distinct or hold e-mail addresses: {listing(found)}. "
            "List a column under columns.categorical to see its values."
        )
    for name in hidden.union(found):
        for group in groups:
            if name in group.columns:
                group.columns[name].redacted = True
        for kept in reading.kept.values():
            if (reference := kept.columns.get(name)) is None:
                continue
            if reference.profile.unique is None:
                # A numeric column's edges are values, so nothing of use can be kept.
                del kept.columns[name]
            else:
                reference.redacted, reference.bins = True, reference.bins and Bins()
                reference.profile = reference.profile.counts_only()


def refuse_personal_segments(monitor: Monitor, window: WindowSummary) -> None:
    for name, value in (pair for group in window.groups for pair in group.group.segment):
        if value and ADDRESS.search(value) and name not in (monitor.columns.categorical or ()):
            raise DataError(
                f"segments: {name!r} holds e-mail addresses, which would be stored and sent as the segments' names. "
                "Segment by another column, or list this one under columns.categorical to allow that."
            )


def _has_addresses(column: ColumnSummary) -> bool:
    return any("@" in value and ADDRESS.search(value) for value, _ in (*column.current.top, *column.baseline.top))


def _looks_personal(column: ColumnSummary) -> bool:
    sides = (column.current, column.baseline)
    if _has_addresses(column):
        return True
    if any(side.count >= _ENOUGH_VALUES and (side.unique or 0) >= 0.9 * side.count for side in sides):
        return True
    return 2 * sum(side.unique or 0 for side in sides) > sum(side.count for side in sides)
