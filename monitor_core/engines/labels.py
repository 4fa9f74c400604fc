"""Rules about labels and classes that every engine follows."""

from collections.abc import Iterable, Set
from datetime import datetime

from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Request, Tally
from monitor_core.errors import DataError
from monitor_core.privacy.rules import values_for_error
from monitor_core.summary.outcomes import LabelCounts
from monitor_core.tasks.binary import negative_class
from monitor_core.tasks.task import SeenClasses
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


def only_positives(monitor: Monitor, seen: LabelCounts) -> str | None:
    """Why performance cannot be trusted, if the labels so far are just the positives."""
    labels = monitor.labels
    if not monitor.kind.has_two_classes or seen.classes != {monitor.positive} or seen.labelled == seen.rows:
        return None
    if labels.missing_means is not None:
        return "only positives are labelled until the wait is over"
    if labels.is_given or seen.labelled >= _TOO_MANY_FOR_CHANCE:
        return "every label is positive and the other rows have none; if that means negative, set labels.missing_means"
    return None


def repeated_labels_note(repeated: int, conflicting: int) -> str:
    disagree = f"; for {conflicting:,} they disagree, so those count as unlabelled" if conflicting else ""
    return f"Duplicate labels: more than one row matches {repeated:,} of the predictions{disagree}."


def settle_classes(monitor: Monitor, seen: SeenClasses, requests: Iterable[Request] = ()) -> tuple[Set[str], str]:
    """Every class, and a binary model's negative one. Labels and predictions must speak of the same classes."""
    stored = [request.stored for request in requests if request.stored]
    labels = {*seen.labels, *filter(None, [monitor.labels.missing_means])}.union(
        *(one.labels.classes for one in stored)
    )
    predictions = set(seen.predictions).union(*(one.classes for one in stored))
    for problem in monitor.kind.class_problems(SeenClasses(labels, predictions, seen.scored), monitor.positive):
        given, predicted = values_for_error(labels), values_for_error(predictions)
        raise DataError(f"The labels are {given} and the predictions are {predicted}{problem}")
    negative = negative_class(str(monitor.positive), labels | predictions)
    return {*labels, *predictions, *seen.scored, *([negative] if monitor.kind.has_two_classes else ())}, negative
