"""A classifier with any number of classes, and a score for each if it has scores."""

from collections.abc import Iterator

from monitor_core.errors import listing
from monitor_core.tasks.task import OutputColumns, SeenClasses, Task


class Multiclass(Task):
    name = "multiclass"
    scores_each_class = True
    headline = ("accuracy", "macro[f1]", "rocauc", "logloss")

    def column_problems(self, columns: OutputColumns) -> Iterator[str]:
        if isinstance(columns.score, str):
            yield "columns.score: A multiclass model has a column for each class. Write {class: column, ...}."
        else:
            yield from super().column_problems(columns)

    def class_problems(self, seen: SeenClasses, positive: str | None) -> Iterator[str]:
        yield from super().class_problems(seen, positive)
        labels, predictions, scored = seen
        if len(labels) > 1 and len(predictions) > 1 and labels.isdisjoint(predictions):
            yield ", with no class in common. Spell both columns alike in source.query."
        if scored and len(labels | predictions) > 1 and scored.isdisjoint(labels | predictions):
            yield f", but columns.score has {{{listing(scored)}}}. Spell its keys as the data does."
