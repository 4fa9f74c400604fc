"""A classifier with a positive class and a negative one."""

from collections.abc import Iterator, Mapping, Set

from monitor_core.tasks.task import OutputColumns, SeenClasses, Task


class Binary(Task):
    name = "binary"
    has_two_classes = True
    default_positive = "1"
    headline = ("rocauc", "accuracy", "precision", "recall", "f1", "logloss")

    def column_problems(self, columns: OutputColumns) -> Iterator[str]:
        if isinstance(columns.score, Mapping):
            yield "columns.score: A binary model has one score column, that of the positive class."
        else:
            yield from super().column_problems(columns)

    def class_problems(self, seen: SeenClasses, positive: str | None) -> Iterator[str]:
        if len(seen.predictions) > 2 and sum(name.startswith("0.") for name in seen.predictions) > 1:
            yield ", which look like probabilities. Name that column as columns.score instead."
        yield from super().class_problems(seen, positive)
        if len(seen.labels | seen.predictions | {positive}) > 2:
            yield (
                f", but a binary model has two classes, one of them positive_class ({positive}). "
                "Set positive_class, list what means no label under labels.unknown, or spell both columns alike."
            )


def negative_class(positive: str, classes: Set[str]) -> str:
    """The name for a score under the threshold."""
    others = classes - {positive}
    return min(others) if others else {"1": "0", "0": "1"}.get(positive, f"not {positive}")
