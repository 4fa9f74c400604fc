"""Rules about labels and classes that every engine follows."""

from collections.abc import Set
from datetime import datetime

from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Tally
from monitor_core.errors import DataError, listing
from monitor_core.privacy.rules import values_for_error
from monitor_core.summary.groups import Task
from monitor_core.windows import Window

# Fewer labels than this in the source's own column can all be positive by chance.
_TOO_MANY_FOR_CHANCE = 20
MOST_CLASSES = 1000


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


def check_classes(task: Task, labels: Set[str], predictions: Set[str], scored: Set[str], positive: str | None) -> None:
    """Refuse labels and predictions that do not speak of the same classes."""
    found = f"The labels are {values_for_error(labels)} and the predictions are {values_for_error(predictions)}"
    if task == "binary" and len(predictions) > 2 and sum(name.startswith("0.") for name in predictions) > 1:
        raise DataError(f"{found}, which look like probabilities. Name that column as columns.score instead.")
    if len(labels | predictions) > MOST_CLASSES:
        raise DataError(f"{found}: more than {MOST_CLASSES:,} classes. If they are quantities, set task: regression.")
    if task == "binary" and len(labels | predictions | {positive}) > 2:
        raise DataError(
            f"{found}, but a binary model has two classes, one of them positive_class ({positive}). "
            "Set positive_class, list what means no label under labels.unknown, or spell both columns alike."
        )
    if task == "multiclass" and len(labels) > 1 and len(predictions) > 1 and labels.isdisjoint(predictions):
        raise DataError(f"{found}, with no class in common. Spell both columns alike in source.query.")
    if task == "multiclass" and scored and len(labels | predictions) > 1 and scored.isdisjoint(labels | predictions):
        raise DataError(f"{found}, but columns.score has {{{listing(scored)}}}. Spell its keys as the data does.")
