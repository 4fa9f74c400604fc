from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from cronsim import CronSim

from monitor_core.errors import ConfigError


@pytest.mark.parametrize("assets", [[], ["scores"]])
@pytest.mark.parametrize("delay", [0, "45 minutes", "6 hours", "50 hours", "40 days"])
@pytest.mark.parametrize("window", ["hour", "day", "7 days", "week", "month", "quarter", "year", "month_to_date"])
def test_the_default_schedule_meets_each_window_soon_after_it_is_complete(files, window, delay, assets):
    monitor = files.monitor(
        window=window,
        delay=delay,
        timezone="America/New_York",
        week_start="sunday",
        fiscal_year_start="feb",
        airflow={"assets": assets},
    )
    calendar, first_ticks = monitor.calendar, {}
    count = 30 if window == "year" and delay != "40 days" else 400
    for tick in islice(CronSim(monitor.cron, datetime(2024, 3, 1, tzinfo=calendar.zone)), count):
        first_ticks.setdefault(monitor.window_as_of(tick), tick.astimezone(UTC))
    first, *later = first_ticks
    assert later == list(islice(calendar.following(first.end), len(later)))
    soon = timedelta(hours=1 if window == "hour" else 25 if assets else 2.2)
    assert all(first_ticks[one] - one.end - monitor.delay <= soon for one in later)


@pytest.mark.parametrize(
    ("given", "cron"), [(None, "10 0 * * *"), ("@Daily", "0 0 * * *"), (" 0  3 * * MON", "0 3 * * MON")]
)
def test_a_schedule_is_a_plain_cron_line(files, given, cron):
    assert files.monitor(schedule=given).cron == cron


@pytest.mark.parametrize("given", ["daily", "0 3 * *", "0 0 3 * * *", "0 24 * * *", "0 0 31 2 *"])
def test_a_bad_cron_line_is_an_error_in_the_file(files, given):
    with pytest.raises(ConfigError, match=r"schedule: .* is not a cron line"):
        files.monitor(schedule=given)
