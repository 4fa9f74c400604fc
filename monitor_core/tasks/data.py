"""A table that is watched with no model."""

from collections.abc import Iterator

from monitor_core.tasks.task import OutputColumns, Task


class DataOnly(Task):
    name = "data"
    has_model = False

    def column_problems(self, columns: OutputColumns) -> Iterator[str]:
        if columns.prediction or columns.score or columns.has_label:
            yield "task: A data monitor has no prediction, score or label. Remove them, or name the model's task."
