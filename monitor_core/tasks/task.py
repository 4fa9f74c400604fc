"""What differs between the kinds of model."""

from collections.abc import Iterator, Mapping, Set
from typing import Literal, NamedTuple

from monitor_core.errors import listing

TaskName = Literal["binary", "multiclass", "regression", "data"]

MOST_CLASSES = 1000


class OutputColumns(NamedTuple):
    """What a monitor's file says of its model's outputs."""

    prediction: str | None
    score: str | Mapping[str, str] | None
    has_label: bool
    positive: str | None


class SeenClasses(NamedTuple):
    """The classes that the rows hold, and those that have a score column."""

    labels: Set[str]
    predictions: Set[str]
    scored: Set[str]


class Task:
    """The defaults are those of a classifier."""

    name: TaskName
    has_model = True
    predicts_numbers = False
    """Whether the prediction and the label are quantities, and not classes."""
    has_two_classes = False
    """Whether one score and a threshold decide between a positive class and a negative one."""
    scores_each_class = False
    default_positive: str | None = None
    agreement = "mcc"
    """The metric that is negative where the predictions run against the labels."""
    headline: tuple[str, ...] = ()
    """The metrics that a run prints."""

    def column_problems(self, columns: OutputColumns) -> Iterator[str]:
        """Each mistake in the file, as `key: what is wrong, and what to do`."""
        if not (columns.prediction or columns.score):
            yield "columns: A classifier needs a prediction or a score column."
        elif isinstance(columns.score, Mapping) and columns.positive and columns.positive not in columns.score:
            yield f"positive_class: {columns.positive!r} is not among the classes: {listing(columns.score)}."

    def class_problems(self, seen: SeenClasses, positive: str | None) -> Iterator[str]:
        """Why the labels and predictions do not speak of the same classes. Each continues a list of their values."""
        if len(seen.labels | seen.predictions) > MOST_CLASSES:
            yield f": more than {MOST_CLASSES:,} classes. If they are quantities, set task: regression."
