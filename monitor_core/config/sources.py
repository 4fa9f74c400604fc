"""Where rows come from: the source, the baseline and the labels."""

from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from monitor_core.config.csv_format import CsvFormat
from monitor_core.config.fields import ClassName, Duration, Many, Section
from monitor_core.errors import ConfigError
from monitor_core.secrets import remember_url

MOST_PERIODS = 1000

_YEARS = range(1900, 3000)


def _from_folder(path: str, info: ValidationInfo) -> str:
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return str(folder / Path(path).expanduser())


def _database_url(url: str, info: ValidationInfo) -> str:
    remember_url(url)
    scheme, separator, rest = url.partition("://")
    if not separator:
        raise ValueError("This is not a database URL. Write it like postgresql://user:password@host/database.")
    if scheme.split("+")[0] in ("sqlite", "duckdb") and rest.removeprefix("/") not in ("", ":memory:"):
        return f"{scheme}:///{_from_folder(rest.removeprefix('/'), info)}"
    return url


def parse_moment(given: object) -> date | datetime:
    text = str(given).strip().replace("/", "-")
    with suppress(ValueError):
        moment = date.fromisoformat(text) if len(text) <= len("2013-06-08") else datetime.fromisoformat(text)
        if moment.year in _YEARS:
            return moment
    raise ValueError(f"{text!r} is not a date from 1900 to 2999. Write it like 2013-06-08 or 2013-06-08T14:00.")


def moment_from(given: object, key: str) -> date | datetime:
    """A date or time from a call."""
    try:
        return parse_moment(given)
    except ValueError as error:
        raise ConfigError(f"{key}: {error}") from None


FilePath = Annotated[str, AfterValidator(_from_folder)]
Moment = Annotated[datetime | date, BeforeValidator(parse_moment)]
Count = Annotated[int, Field(ge=1, le=MOST_PERIODS)]


class Place(Section):
    """A set of rows."""

    table: str | None = None
    """A table or view, with its schema if needed."""
    query: str | None = None
    """A SELECT statement in the warehouse's own SQL."""
    path: FilePath | None = None
    """Parquet or CSV files; `*` and `**` match many."""
    csv: CsvFormat | None = None
    """What CSV files leave open."""

    @property
    def is_given(self) -> bool:
        return bool(self.table or self.query or self.path)

    def describe(self) -> str:
        return f"table {self.table}" if self.table else self.path or "the query"


class Source(Place):
    """The log of predictions."""

    url: Annotated[str, AfterValidator(_database_url)] | None = Field(default=None, repr=False)
    """A SQLAlchemy URL."""
    connection: str | None = None
    """An Airflow connection id, in place of `url`."""
    timestamp_format: str | None = None
    """For timestamps that are not ISO 8601: a pattern such as `%d-%m-%Y`, or `epoch_seconds` or `epoch_millis`."""
    partition_date: str | None = None
    """A column with the timestamp's date, by which the table is partitioned. Queries then bound it too."""
    timeout: Duration = timedelta(hours=1)
    """How long one query may take; 0 for no limit."""

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        self.exactly_one("url", "connection", "path")
        return self.exactly_one("table", "query", "path")


class Baseline(Place):
    """What the current window is compared with."""

    previous: Count | None = None
    """This many windows before the current one."""
    same_weekday: Count | None = None
    """The same window in each of this many earlier weeks."""
    years_ago: Annotated[int, Field(ge=1, le=50)] | None = None
    """The same window this many years earlier."""
    start: Moment | None = None
    """The start of a fixed span of the source."""
    end: Moment | None = None
    """Its end, which is excluded."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.start is None) != (self.end is None):
            raise ValueError("A fixed baseline needs both start and end.")
        return self.exactly_one("previous", "same_weekday", "years_ago", "start", "table", "query", "path")

    @property
    def is_fixed(self) -> bool:
        return self.is_given or self.start is not None


class Labels(Place):
    """When labels arrive, and where they are if not in the source."""

    join: dict[str, str] | None = None
    """Columns of the source, each with its match among the labels. Default: `columns.id`."""
    column: str | None = None
    """The label's column in that table, if it is not named like `columns.label`."""
    wait: Duration = timedelta(0)
    """How long after a window's end its labels are all in."""
    enough: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The label coverage at which a window is judged without waiting."""
    missing_means: ClassName | None = None
    """The label of rows that have none after the wait, for a table of positives only."""
    unknown: Many[ClassName] = ()
    """Values that mean no label, such as -1 or pending."""

    @model_validator(mode="after")
    def _at_most_one_place(self) -> Self:
        return self.exactly_one("table", "query", "path") if self.is_given or self.join or self.column else self
