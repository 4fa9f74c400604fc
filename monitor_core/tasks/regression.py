"""A model that predicts a quantity."""

from collections.abc import Iterator

from monitor_core.tasks.task import OutputColumns, Task


class Regression(Task):
    name = "regression"
    predicts_numbers = True
    agreement = "pearson"
    headline = ("mae", "rmse", "r2_score", "bias")

    def column_problems(self, columns: OutputColumns) -> Iterator[str]:
        if not columns.prediction or columns.score:
            yield "columns.prediction: A regression needs a prediction column, and has no score."
