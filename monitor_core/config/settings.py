"""The keys of a monitor file, each checked by itself."""

import re
from datetime import timedelta
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field

from monitor_core.config.airflow import AirflowSettings, CronLine
from monitor_core.config.channels import Channels, DashboardUrl
from monitor_core.config.columns import BinChoice, BinCount, Columns, Segmentation
from monitor_core.config.custom_metrics import CustomMetric, Function
from monitor_core.config.expectations import Expectation
from monitor_core.config.fields import ClassName, Duration, Many, Section, Word, lower_case
from monitor_core.config.memory import default_memory_mb
from monitor_core.config.policies import Policy, Sensitivity
from monitor_core.config.sources import Baseline, FilePath, Labels, Source
from monitor_core.errors import suggest
from monitor_core.tasks.task import TaskName
from monitor_core.windows import Unit

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WINDOWS = (*get_args(Unit), "week_to_date", "month_to_date", "quarter_to_date", "year_to_date")

ROLLING = re.compile(r"([1-9]\d{0,3}) *(hour|day|week)s?")


def _window(text: str) -> str:
    if text not in WINDOWS and not ROLLING.fullmatch(text):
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


class MonitorSettings(Section):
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
