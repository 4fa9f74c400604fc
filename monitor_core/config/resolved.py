"""What follows from a monitor's settings alone: its calendar, outputs, periods and metrics."""

from datetime import date, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast, get_args
from zoneinfo import ZoneInfo

from pydantic import PrivateAttr

from monitor_core.config.airflow import default_schedule
from monitor_core.config.expectations import Check, checks_of
from monitor_core.config.fields import folded
from monitor_core.config.settings import ROLLING, MonitorSettings, Weekday
from monitor_core.config.sources import Baseline
from monitor_core.metrics.custom import Expression, expression_metric, function_metric
from monitor_core.metrics.metric import Input, Metric
from monitor_core.metrics.registry import BUILT_IN, Registry
from monitor_core.summary.columns import Kind, Role
from monitor_core.summary.groups import Group
from monitor_core.tasks.registry import TASKS
from monitor_core.tasks.task import Task
from monitor_core.windows import Calendar, Unit, Window


class ResolvedMonitor(MonitorSettings):
    _file: Path | None = PrivateAttr(default=None)
    _definition: dict[str, Any] = PrivateAttr(default_factory=dict)

    @property
    def file(self) -> Path | None:
        return self._file

    @property
    def folder(self) -> Path:
        return self._file.parent if self._file else Path.cwd()

    @property
    def definition(self) -> dict[str, Any]:
        """The settings as written, with `${VAR}` unexpanded and secrets masked."""
        return self._definition

    @cached_property
    def calendar(self) -> Calendar:
        unit, length = self.window.removesuffix("_to_date"), 1
        if rolling := ROLLING.fullmatch(self.window):
            unit, length = ("day", 7 * int(rolling[1])) if rolling[2] == "week" else (rolling[2], int(rolling[1]))
        return Calendar(
            ZoneInfo(self.timezone),
            cast(Unit, unit),
            length,
            to_date=self.window.endswith("_to_date"),
            first_weekday=get_args(Weekday).index(self.week_start),
            first_month=self.fiscal_year_start,
        )

    @property
    def cron(self) -> str:
        """The schedule that is given, or else the default."""
        return self.schedule or default_schedule(self.calendar, self.delay, after_assets=bool(self.airflow.assets))

    @property
    def kind(self) -> Task:
        return TASKS[self.task]

    @property
    def is_snapshot(self) -> bool:
        return self.columns.timestamp is None

    @property
    def positive(self) -> str | None:
        return self.positive_class or self.kind.default_positive

    @property
    def spelt_columns(self) -> list[str]:
        """The model and segment columns of which a policy names a value."""
        model = [self.columns.model] if self.columns.model and any(one.models for one in self.policies) else []
        return [*model, *(name for policy in self.policies for name in policy.spelt_columns)]

    @property
    def score_sign(self) -> int:
        """Times this, the positive class has the higher scores."""
        return -1 if self.positive_scores == "low" else 1

    def predicts_positive(self, scores: Any) -> Any:
        """Of a number, or of an array of them."""
        return scores <= self.threshold if self.positive_scores == "low" else scores >= self.threshold

    @property
    def label_column(self) -> str | None:
        """The label's name in results."""
        return self.columns.label or self.labels.column or ("label" if self.labels.is_given else None)

    @cached_property
    def output_roles(self) -> dict[str, Role]:
        """The outputs and the label by their names in results. A prediction made from scores is `prediction`."""
        columns = self.columns
        made = "predicted_class" if "prediction" in (*columns.outputs, *columns.features) else "prediction"
        roles: dict[str, Role] = {columns.prediction or made: "prediction"} if self.kind.has_model else {}
        roles |= dict.fromkeys(columns.score_columns, "score")
        return roles | ({self.label_column: "label"} if self.label_column else {})

    def output_kind(self, role: Role) -> Kind:
        return "numeric" if role == "score" or self.kind.predicts_numbers else "categorical"

    @property
    def memory_bytes(self) -> int:
        return self.memory_mb << 20

    def needs_history(self, group: Group) -> bool:
        """Whether the group's baseline is summarised period by period too, to learn what is ordinary."""
        wanting = (one for one in self.policies if one.calibrate or one.metric.lower() == "unique")
        return not group.segment or any(policy.watches(group) for policy in wanting)

    @property
    def label_join(self) -> dict[str, str]:
        """Each column of the source with its match in the labels' own table, if they have one."""
        return (self.labels.join or {key: key for key in self.columns.id}) if self.labels.is_given else {}

    @property
    def lookback(self) -> timedelta:
        if self.revisit is not None:
            return self.revisit
        return self.labels.wait + timedelta(days=2 if self.calendar.unit == "hour" else 31)

    @cached_property
    def main_baseline(self) -> Baseline:
        short = self.calendar.unit in ("hour", "day") and self.calendar.length == 1
        return self.baseline or Baseline(previous=28 if short else 4)

    @cached_property
    def baselines(self) -> list[Baseline]:
        """The monitor's own, then each other one that a policy names."""
        return list(dict.fromkeys([self.main_baseline, *(one.baseline for one in self.policies if one.baseline)]))

    @property
    def has_functions(self) -> bool:
        """Whether a Python metric is measured, which takes whole rows."""
        return any(one.function and one.enabled and one.name in self.measured for one in self.custom_metrics)

    def window_as_of(self, moment: date | datetime) -> Window:
        """The last window that is complete at this moment."""
        return self.calendar.latest(self.calendar.instant(moment) - self.delay)

    def periods(self, baseline: Baseline, window: Window) -> list[Window]:
        """The periods of the source that make up a baseline; none where it is another table."""
        calendar = self.calendar
        if baseline.previous:
            return calendar.previous(window, baseline.previous)
        if baseline.same_weekday:
            return calendar.same_weekday(window, baseline.same_weekday)
        if baseline.years_ago:
            return calendar.years_ago(window, baseline.years_ago)
        if baseline.start and baseline.end:
            span = Window(calendar.instant(baseline.start), calendar.instant(baseline.end))
            return calendar.within(span, without=window)
        return []

    def bins_for(self, column: str) -> int | tuple[float, ...]:
        if isinstance(self.bins, int):
            return self.bins
        return next((choice for name, choice in self.bins.items() if folded(name) == folded(column)), 10)

    @cached_property
    def inputs(self) -> frozenset[Input]:
        """What this monitor can give a metric."""
        columns = self.columns
        has: dict[Input, object] = {
            "label": self.label_column,
            "prediction": columns.prediction or columns.score,
            "score": columns.score,
            "positive class": self.positive,
        }
        return frozenset(name for name, given in has.items() if given)

    @cached_property
    def registry(self) -> Registry:
        """The built-in metrics and this monitor's own."""
        if not self.custom_metrics:
            return BUILT_IN
        registry = BUILT_IN.copy()
        enabled = [custom for custom in self.custom_metrics if custom.enabled]
        for custom in enabled:
            needs: dict[Input, bool] = {"score": custom.needs_scores, "positive class": custom.needs_positive_class}
            traits = custom.model_dump(include={"aliases", "is_percent", "full_name", "abbreviation", "hidden"}) | {
                "description": custom.description or custom.expression or custom.function,
                "better": "lower" if custom.lower_is_better else "higher",
                "tasks": custom.tasks or (self.task,),
                "inputs": tuple(name for name, needed in needs.items() if needed),
            }
            if custom.expression:
                unusable = partial(registry.unusable, task=self.task, inputs=self.inputs)
                registry.add(
                    expression_metric(
                        custom.name, Expression(custom.expression, registry.__getitem__, unusable), traits
                    )
                )
            else:
                registry.add(function_metric(custom.name, traits))
        return registry

    @cached_property
    def measured(self) -> dict[str, Metric]:
        """The metrics that a run computes, by name."""
        return {name: metric for name, metric in self._selected.items() if metric.family != "estimate"}

    @cached_property
    def estimates(self) -> list[Metric]:
        """The estimates that are asked for by name, and so are made before the window is judged."""
        return [metric for metric in self._selected.values() if metric.family == "estimate"]

    @cached_property
    def checks(self) -> tuple[Check, ...]:
        return checks_of(self.expectations, self.suite)

    @cached_property
    def _selected(self) -> dict[str, Metric]:
        asked = [*self.metrics, *(policy.metric for policy in self.policies)]
        return self.registry.select(self.task, self.inputs, asked)
