"""Every metric by name. Validation, the dashboard and the reference page all read this."""

from collections.abc import Iterable, Iterator, Set
from graphlib import CycleError, TopologicalSorter

from monitor_core.errors import suggest
from monitor_core.metrics import binary, classification, drift, profile, regression
from monitor_core.metrics.custom import Expression
from monitor_core.metrics.estimates import estimates_of
from monitor_core.metrics.metric import Input, Metric
from monitor_core.tasks.task import TaskName

_SETTING: dict[Input, str] = {
    "label": "columns.label",
    "prediction": "columns.prediction",
    "score": "columns.score",
    "positive class": "positive_class",
}


class Registry:
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics: list[Metric] = []
        self._by_name: dict[str, Metric] = {}
        for metric in metrics:
            self.add(metric)

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._metrics)

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._by_name

    def __getitem__(self, name: str) -> Metric:
        """The metric with this name or other name, in any letter case."""
        return self._by_name[name.lower()]

    def copy(self) -> "Registry":
        return Registry(self)

    def add(self, metric: Metric) -> None:
        for name in (metric.name, *metric.aliases):
            if name in self:
                raise ValueError(f"There is already a metric named {name!r}. Choose another name.")
            self._by_name[name.lower()] = metric
        self._metrics.append(metric)

    def unusable(self, name: str, task: TaskName, inputs: Set[Input]) -> str | None:
        """Why a monitor with this task and these inputs cannot have the metric, if it cannot."""
        if name not in self:
            return f"There is no metric {name!r}. {suggest(name, self._by_name)}"
        metric = self[name]
        if task not in metric.tasks:
            return f"{metric.name} is for {' and '.join(metric.tasks)} models, and this task is {task}."
        if absent := [_SETTING[needed] for needed in metric.inputs if needed not in inputs]:
            return f"{metric.name} needs {' and '.join(absent)}."
        return None

    def select(self, task: TaskName, inputs: Set[Input], asked: Iterable[str]) -> dict[str, Metric]:
        """The metrics that apply. Costly ones are left out unless asked for, or used in an expression."""
        wanted = {self[name].name for name in asked if name in self}
        wanted |= {used for names in self._uses().values() for used in names}
        return {
            metric.name: metric
            for metric in self
            if not self.unusable(metric.name, task, inputs) and (metric.name in wanted or not metric.on_request)
        }

    def check_expressions(self) -> None:
        """Refuse an expression that names no metric of a whole model, or that depends on itself."""
        try:
            TopologicalSorter(self._uses()).prepare()
        except CycleError as cycle:
            raise ValueError(f"These metrics depend on each other: {' -> '.join(cycle.args[1])}.") from None

    def _uses(self) -> dict[str, list[str]]:
        uses: dict[str, list[str]] = {}
        for metric in self:
            if isinstance(metric.formula, Expression):
                for name in metric.formula.names:
                    if name not in self or self[name].by_column:
                        usable = (other.name for other in self if not other.by_column)
                        raise ValueError(f"{metric.name}: {name!r} is not a metric of a model. {suggest(name, usable)}")
                    if self[name].family == "estimate":
                        raise ValueError(f"{metric.name}: {name!r} is an estimate, which no expression can use.")
                uses[metric.name] = [self[name].name for name in metric.formula.names]
        return uses


_PERFORMANCE = [*classification.METRICS, *binary.METRICS, *regression.METRICS]
BUILT_IN = Registry([*profile.METRICS, *drift.METRICS, *_PERFORMANCE, *estimates_of(_PERFORMANCE)])
