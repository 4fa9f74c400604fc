"""Rules about late labels that every engine follows."""

from collections.abc import Set
from datetime import datetime

from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Tally
from monitor_core.windows import Window

# Fewer labels than this in the source's own column can all be positive by chance.
_TOO_MANY_FOR_CHANCE = 20


def labels_are_in(monitor: Monitor, period: Window, tally: Tally, now: datetime) -> bool:
    """Whether the wait is over or enough rows have a label. Before that, the labels are a biased sample."""
    labels = monitor.labels
    return not labels.wait or period.end + labels.wait <= now or tally.labelled >= labels.enough * tally.rows


def filled_before(monitor: Monitor, now: datetime) -> datetime:
    """`missing_means` applies to rows before this moment."""
    return monitor.calendar.latest(now - monitor.labels.wait).end


def only_positives(monitor: Monitor, classes: Set[str], labelled: int, rows: int) -> str | None:
    """Why performance cannot be trusted, if the labels so far are just the positives."""
    labels = monitor.labels
    if monitor.task != "binary" or classes != {monitor.positive} or labelled == rows:
        return None
    if labels.missing_means is not None:
        return "only positives are labelled until the wait is over"
    if labels.is_given or labelled >= _TOO_MANY_FOR_CHANCE:
        return "every label is positive and the other rows have none; if that means negative, set labels.missing_means"
    return None


def negative_class(positive: str, labels: Set[str]) -> str:
    """The name for a score under the threshold."""
    others = labels - {positive}
    return min(others) if others else {"1": "0", "0": "1"}.get(positive, f"not {positive}")


def repeated_labels_note(repeated: int, conflicting: int) -> str:
    disagree = f"; for {conflicting:,} they disagree, so those count as unlabelled" if conflicting else ""
    return f"Duplicate labels: more than one row matches {repeated:,} of the predictions{disagree}."
