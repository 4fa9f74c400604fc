"""A whole monitor, and what follows from its settings."""

import re
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, ValidationInfo, model_validator

from monitor_core.config.airflow import AirflowSettings, CronLine, default_schedule
from monitor_core.config.channels import Channels, DashboardUrl
from monitor_core.config.columns import BinChoice, BinCount, Columns, Segmentation
from monitor_core.config.custom_metrics import CustomMetric, Function
from monitor_core.config.expectations import Check, Expectation, checks_of
from monitor_core.config.fields import ClassName, Duration, Many, Section, Word, folded, lower_case
from monitor_core.config.memory import default_memory_mb
from monitor_core.config.policies import Policy, Sensitivity
from monitor_core.config.sources import Baseline, FilePath, Labels, Source
from monitor_core.errors import suggest
from monitor_core.metrics.custom import Expression, expression_metric, function_metric
from monitor_core.metrics.metric import Input, Metric
from monitor_core.metrics.registry import BUILT_IN, Registry
from monitor_core.summary.columns import Kind, Role
from monitor_core.summary.groups import Group
from monitor_core.tasks.registry import TASKS
from monitor_core.tasks.task import Task, TaskName
from monitor_core.windows import Calendar, Unit, Window

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WINDOWS = (*get_args(Unit), "week_to_date", "month_to_date", "quarter_to_date", "year_to_date")

_ROLLING = re.compile(r"([1-9]\d{0,3}) *(hour|day|week)s?")


def _window(text: str) -> str:
    if text not in WINDOWS and not _ROLLING.fullmatch(text):
        raise ValueError(f"{text!r} is not a window. {suggest(text, [*WINDOWS, '7 days', '6 hours'])}")
    return text


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone. {suggest(name, available_timezones())}") from None


def _month(given: object) -> object:
    short = str(given)[:3].lower()
    return MONTHS.index(short) + 1 if short in MONTHS else given


def as_monitor_name(text: str) -> str:
    """The nearest valid name. A long text keeps its end, where paths differ."""
    return re.sub(r"[^A-Za-z0-9_.-]+", "-", text)[-200:].strip("_.-") or "monitor"


class Monitor(Section):
    """One monitor file."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,199}$")]
    """Letters, digits, dots, dashes and underscores. Results are stored under it."""
    task: Word[TaskName]
    source: Source
    columns: Columns = Field(default_factory=Columns)
    positive_class: ClassName | None = None
    """Binary: default 1, or true. Multiclass: adds the binary metrics for this class against the rest."""
    threshold: float = 0.5
    """Binary with no prediction column: a score at this or on its positive side predicts the positive class."""

    positive_scores: Word[Literal["high", "low"]] = "high"
    """Binary: `low` where a low score means the positive class, as points on a scorecard mean default."""
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    """Cuts the windows, and is the zone of timestamps that carry none."""
    schedule: CronLine | None = None
    """A cron line in that zone. Default: shortly after each window is complete."""
    delay: Duration = timedelta(0)
    """A window is complete this long after its end."""
    window: Annotated[str, BeforeValidator(lower_case), AfterValidator(_window)] = "day"
    week_start: Word[Weekday] = "monday"
    fiscal_year_start: Annotated[int, Field(ge=1, le=12), BeforeValidator(_month)] = 1
    """The month, by name or number, on whose first day years and quarters start."""
    baseline: Baseline | None = None
    """Default: the 28 windows before for hours and days, else 4."""
    exact: bool = False
    """Always read the baseline's rows. Otherwise one of more than a million comes from what the store remembers."""
    labels: Labels = Field(default_factory=Labels)
    revisit: Duration | None = None
    """How far back a run looks for late rows and labels. Default: the labels' wait plus 31 days (2 for hours)."""

    segments: Annotated[Many[Segmentation], Field(max_length=100)] = ()
    max_segments: Annotated[int, Field(ge=1, le=1000)] = 100
    """For each entry of `segments`; the smallest past this number are pooled."""
    bins: BinCount | dict[str, BinChoice] = 10
    """The number of numeric bins, or for each named column a number or a list of edges."""
    metrics: Many[str] = ()
    """Costlier metrics to compute although no policy names them."""
    custom_metrics: Annotated[Many[CustomMetric], Field(max_length=100)] = ()

    policies: Many[Policy] = ()
    disable: Many[str] = ()
    """Default policies to switch off, by name; or `all`."""
    sensitivity: Word[Sensitivity] = "normal"
    """How readily the default and calibrated policies breach."""
    expectations: Many[Expectation] = ()
    """Great Expectations checks to run on each window, or suite files of them."""
    suite: FilePath | None = None
    """Short for `expectations: {suite: FILE}`."""
    notify: Channels = ()
    remind: Duration = timedelta(days=7)
    """How often an incident that still breaches is announced again; 0 for never."""
    retire_after: Duration = timedelta(days=7)
    """A model that has been absent this long is retired, as is an incident that can no longer be judged."""
    dashboard_url: DashboardUrl | None = None
    """Where the dashboard is served, for links in messages."""

    compute: Word[Literal["auto", "local", "pushdown"]] = "auto"
    memory_mb: Annotated[int, Field(ge=1, default_factory=default_memory_mb)]
    """How much the local engine may hold of the rows at once."""
    explain: Word[Literal["always", "on_breach", "never"]] = "always"
    """When a run looks for the features and slices behind a change."""
    predict: Function | dict[str, Function] | None = None
    """The model's own `module:function`, or one for each model, for feature impact. Default: a surrogate."""
    explain_timeout: Duration = timedelta(seconds=10)
    """The longest that an explanation may hold up an alert."""
    airflow: AirflowSettings = Field(default_factory=AirflowSettings)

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
        if rolling := _ROLLING.fullmatch(self.window):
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
                registry.add(expression_metric(custom.name, Expression(custom.expression, registry, unusable), traits))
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
        return checks_of(self)

    @cached_property
    def _selected(self) -> dict[str, Metric]:
        asked = [*self.metrics, *(policy.metric for policy in self.policies)]
        return self.registry.select(self.task, self.inputs, asked)

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        # Imported here because the checks are written against this class.
        from monitor_core.config.consistency import problems

        context = info.context or {}
        found = list(problems(self))
        if self.is_snapshot and self.kind.has_model and not context.get("frames"):
            found.insert(0, "columns.timestamp: Name the column that says when each prediction was made.")
        if found:
            raise ValueError("\n".join(found))
        self._file = context.get("file", self._file)
        self._definition = context.get("definition", self._definition)
        return self
