"""The performance metrics that can be estimated before labels arrive, each under a name of its own."""

from collections.abc import Iterable
from dataclasses import replace

from monitor_core.metrics.metric import Metric, UndefinedError
from monitor_core.summary.explanations import estimated
from monitor_core.tasks.task import TaskName

ESTIMABLE: dict[TaskName, tuple[str, ...]] = {
    "binary": ("rocauc", "accuracy", "precision", "recall", "f1", "specificity"),
    "multiclass": ("accuracy", "macro[f1]", "rocauc", "macro[precision]", "macro[recall]"),
    "regression": ("mae", "rmse", "mse"),
    "data": (),
}


def _not_from_a_summary(_: object) -> float:
    raise UndefinedError("an estimate is made from rows, so no expression can use it")


def estimates_of(metrics: Iterable[Metric]) -> list[Metric]:
    return [
        replace(
            metric,
            name=estimated(metric.name),
            family="estimate",
            formula=_not_from_a_summary,
            description=f"What {metric.name} is expected to be once the labels are in",
            tasks=tasks,
            aliases=(),
            on_request=True,
            remark=None,
        )
        for metric in metrics
        if (tasks := tuple(task for task, names in ESTIMABLE.items() if metric.name in names))
    ]
