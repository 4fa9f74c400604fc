"""One spelling for each class, so that labels and predictions of different types meet."""

import re
from collections.abc import Set

from monitor_core.errors import DataError, listing
from monitor_core.summary.groups import Task

MOST_CLASSES = 1000

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0*")
_TRUTH = {"true": "1", "false": "0"}


def class_name(value: object) -> str:
    """`1`, `1.0`, `"1"` and `true` are all the class "1"."""
    text = str(value).strip()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else _TRUTH.get(text.lower(), text)


def check_classes(task: Task, labels: Set[str], predictions: Set[str], scored: Set[str], positive: str | None) -> None:
    """Refuse labels and predictions that do not speak of the same classes."""
    found = f"The labels are {{{listing(labels)}}} and the predictions are {{{listing(predictions)}}}"
    if task == "binary" and len(predictions) > 2 and sum(name.startswith("0.") for name in predictions) > 1:
        raise DataError(f"{found}, which look like probabilities. Name that column as columns.score instead.")
    if len(labels | predictions) > MOST_CLASSES:
        raise DataError(f"{found}: more than {MOST_CLASSES:,} classes. If they are quantities, set task: regression.")
    if task == "binary" and len(labels | predictions | {positive}) > 2:
        raise DataError(
            f"{found}, but a binary model has two classes, one of them positive_class ({positive}). "
            "Set positive_class, or spell both columns alike in source.query."
        )
    if task == "multiclass" and len(labels) > 1 and len(predictions) > 1 and labels.isdisjoint(predictions):
        raise DataError(f"{found}, with no class in common. Spell both columns alike in source.query.")
    if task == "multiclass" and scored and len(labels | predictions) > 1 and scored.isdisjoint(labels | predictions):
        raise DataError(f"{found}, but columns.score has {{{listing(scored)}}}. Spell its keys as the data does.")
