"""When a monitor runs, and the settings of its Airflow tasks."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from monitor_core.config.fields import Duration, Many, Section
from monitor_core.windows import MONTHS_IN, Calendar

_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
}
_HOUR = timedelta(hours=1)
_SHORTLY = timedelta(minutes=10)
_SHORTEST_MONTH = 28


def _cron_line(given: str) -> str:
    from cronsim import CronSim, CronSimError

    fields = _PRESETS.get(given.strip().lower(), given).split()
    cause = "it needs five fields"
    if len(fields) == 5:
        try:
            CronSim(" ".join(fields), datetime.now(UTC))
        except CronSimError as error:
            cause = str(error).lower()
        else:
            return " ".join(fields)
    raise ValueError(
        f'{given!r} is not a cron line: {cause}. Write minute, hour, day, month and weekday, like "0 3 * * *".'
    )


def _positive(span: timedelta) -> timedelta:
    if not span:
        raise ValueError("A time limit of 0 would stop every task. Write it like '1 hour'.")
    return span


CronLine = Annotated[str, AfterValidator(_cron_line)]
# The narrowest of the columns in which Airflow keeps these names.
Name = Annotated[str, Field(min_length=1, max_length=100)]


class AirflowSettings(Section):
    """How Airflow runs the monitor."""

    retries: Annotated[int, Field(ge=0, le=100)] = 3
    """Of a task whose warehouse, store or channel is unavailable."""
    retry_delay: Duration = timedelta(minutes=5)
    time_limit: Annotated[Duration, AfterValidator(_positive)] = _HOUR
    """For each try of a task."""
    wait_for_data: Duration | None = None
    """How long a scheduled run waits for the window's first row. Default: 2 hours, or 30 minutes for hours."""
    pool: Name | None = None
    queue: Name | None = None
    owner: Name | None = None
    tags: Many[Name] = ()
    """Besides `driftline`."""
    assets: Many[Annotated[str, Field(min_length=1, max_length=1500)]] = ()
    """Run when each of these Airflow assets, given by name or URI, has been updated."""

    def patience(self, calendar: Calendar) -> timedelta:
        if self.wait_for_data is not None:
            return self.wait_for_data
        return _HOUR / 2 if calendar.unit == "hour" else 2 * _HOUR


def default_schedule(calendar: Calendar, delay: timedelta, *, after_assets: bool) -> str:
    """A cron line that fires shortly after each window is complete.

    Where assets start the runs it fires late instead, so that a producer that has stopped is still noticed.
    """
    if calendar.unit == "hour":
        offset = delay + (_HOUR - _SHORTLY if after_assets else _SHORTLY)
        return f"{offset.seconds // 60 % 60} * * * *"
    offset = delay + (22 * _HOUR if after_assets else _SHORTLY)
    year = datetime.now(UTC).year
    changes_clocks = len({datetime(year, month, 1, tzinfo=calendar.zone).utcoffset() for month in (1, 7)}) > 1
    if changes_clocks and delay >= _HOUR and not after_assets:
        # When the clocks go forward, the delay ends an hour later by the wall clock.
        offset += _HOUR
    time = f"{offset.seconds // 60 % 60} {offset.seconds // 3600}"
    if calendar.unit == "day" or calendar.to_date or offset.days >= _SHORTEST_MONTH:
        return f"{time} * * *"
    if calendar.unit == "week":
        return f"{time} * * {(calendar.first_weekday + 1 + offset.days) % 7}"
    step = MONTHS_IN[calendar.unit]
    months = ",".join(str(month) for month in range(1, 13) if (month - calendar.first_month) % step == 0)
    return f"{time} {1 + offset.days} {'*' if step == 1 else months} *"
