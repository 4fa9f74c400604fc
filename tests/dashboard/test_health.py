"""When a monitor counts as stale or failed."""

from datetime import datetime

import pytest

import monitor_core
from monitor_core.alerts.failures import announce_failure
from monitor_core.dashboard.monitors import overview
from monitor_core.dashboard.records import all_records
from monitor_core.jobs.backfill import backfill
from monitor_core.store.database import Store
from tests.support.logs import day, make_log

QUIET = {"disable": "all", "explain": "never"}


def status(moment):
    with Store() as store, store.reading() as connection:
        return overview(connection, all_records(connection), datetime.fromisoformat(moment))["monitors"][0]["status"]


@pytest.mark.parametrize(
    ("settings", "still_fine", "overdue"),
    [
        ({}, "2024-03-10T04:00Z", "2024-03-10T06:00Z"),
        ({"delay": "6 hours"}, "2024-03-09T10:00Z", "2024-03-09T12:00Z"),
        ({"window": "hour"}, "2024-03-09T02:00Z", "2024-03-09T03:00Z"),
        ({"window": "week"}, "2024-03-11T12:00Z", "2024-03-11T16:00Z"),
        # 9 March is a Saturday, and no run is expected before Monday.
        ({"schedule": "0 6 * * 1-5"}, "2024-03-11T10:00Z", "2024-03-11T12:00Z"),
        ({"schedule": "@weekly"}, "2024-03-10T04:00Z", "2024-03-10T06:00Z"),
        # New York's clocks go forward that night.
        ({"schedule": "0 9 * * *", "timezone": "America/New_York"}, "2024-03-10T17:30Z", "2024-03-10T18:30Z"),
    ],
)
def test_a_monitor_turns_stale_some_time_after_its_next_run_was_due(files, settings, still_fine, overdue):
    files.run(make_log("data", days=10, rows=48), "data", as_of=day(8), **settings, **QUIET)
    assert (status(still_fine), status(overdue)) == ("ok", "stale")


def test_a_backfill_does_not_hide_that_the_runs_have_stopped(files):
    files.run(make_log("data", days=10, rows=48), "data", as_of=day(4), **QUIET)
    backfill(files.monitor("data", **QUIET), day(4), day(8))
    assert status("2024-03-10T01:00Z") == "stale"


def test_a_failed_run_shows_until_one_succeeds(files):
    result = files.run(make_log("data", days=10, rows=48), "data", as_of=day(8), **QUIET)
    monitor = files.monitor("data", **QUIET)
    with Store() as store:
        announce_failure(monitor, store, result.window, "The warehouse is down.")
    assert status("2024-03-09T01:00Z") == "failed"
    monitor_core.run(monitor, as_of=day(8))
    assert status("2024-03-09T01:00Z") == "ok"
