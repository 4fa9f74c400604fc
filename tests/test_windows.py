from datetime import date, datetime, timedelta
from itertools import islice, pairwise

import pytest

from monitor_core.config.loading import build


def monitor(**settings):
    base = {"name": "m", "task": "data", "source": {"path": "x"}, "columns": {"timestamp": "ts"}}
    return build(base | {"timezone": "America/New_York"} | settings)


def spans(of, windows):
    return [window.describe(of.calendar.zone) for window in windows]


@pytest.mark.parametrize(
    ("settings", "as_of", "expected"),
    [
        ({}, "2013-06-08", "2013-06-07"),
        ({}, "2013-06-08T23:59", "2013-06-07"),
        ({}, "2013-06-08T03:59Z", "2013-06-06"),
        ({"delay": "2 hours"}, "2013-06-08T01:59", "2013-06-06"),
        ({"delay": "2 hours"}, "2013-06-08T02:00", "2013-06-07"),
        ({"window": "hour"}, "2013-06-08T10:30", "2013-06-08 09:00 to 10:00 EDT"),
        ({"window": "hour", "timezone": "Asia/Kolkata"}, "2013-06-08T10:15", "2013-06-08 09:00 to 10:00 IST"),
        ({"window": "6 hours"}, "2013-06-08T02:30", "2013-06-07 20:00 to 2013-06-08 02:00 EDT"),
        ({"window": "week"}, "2013-06-08", "2013-05-27 to 2013-06-02"),
        ({"window": "Week", "week_start": "Saturday"}, "2013-06-08", "2013-06-01 to 2013-06-07"),
        ({"window": "7 days"}, "2013-06-05", "2013-05-29 to 2013-06-04"),
        ({"window": "month"}, "2012-03-01", "2012-02-01 to 2012-02-29"),
        ({"window": "quarter"}, "2013-06-08", "2013-01-01 to 2013-03-31"),
        ({"window": "quarter", "fiscal_year_start": 2}, "2013-06-08", "2013-02-01 to 2013-04-30"),
        ({"window": "year", "fiscal_year_start": "October"}, "2013-06-08", "2011-10-01 to 2012-09-30"),
        ({"window": "week_to_date"}, "2013-06-05", "2013-06-03 to 2013-06-04"),
        ({"window": "month_to_date"}, "2013-06-01", "2013-05-01 to 2013-05-31"),
        ({"window": "quarter_to_date"}, "2013-06-08", "2013-04-01 to 2013-06-07"),
    ],
)
def test_the_window_as_of_a_moment(settings, as_of, expected):
    of = monitor(**settings)
    assert spans(of, [of.window_as_of(datetime.fromisoformat(as_of))]) == [expected]


@pytest.mark.parametrize(
    ("window", "baseline", "as_of", "expected"),
    [
        ("day", {"previous": 2}, "2013-03-12", ["2013-03-09", "2013-03-10"]),
        ("7 days", {"previous": 2}, "2013-06-22", ["2013-06-01 to 2013-06-07", "2013-06-08 to 2013-06-14"]),
        ("day", {"same_weekday": 2}, "2013-03-19", ["2013-03-04", "2013-03-11"]),
        ("hour", {"same_weekday": 1}, "2013-03-12T10:00", ["2013-03-05 09:00 to 10:00 EST"]),
        ("day", {"years_ago": 1}, "2012-03-01", ["2011-02-28"]),
        ("week", {"years_ago": 1}, "2013-06-10", ["2012-06-04 to 2012-06-10"]),
        ("month", {"years_ago": 1}, "2013-03-01", ["2012-02-01 to 2012-02-29"]),
        ("month_to_date", {"previous": 2}, "2013-03-31", ["2013-01-01 to 2013-01-30", "2013-02-01 to 2013-02-28"]),
        ("month_to_date", {"years_ago": 1}, "2013-03-11", ["2012-03-01 to 2012-03-10"]),
        ("day", {"start": "2013-03-01", "end": "2013-03-04"}, "2013-03-03", ["2013-03-01", "2013-03-03"]),
        (
            "month",
            {"start": "2013-01-20", "end": "2013-02-03"},
            "2013-06-01",
            ["2013-01-20 to 2013-01-31", "2013-02-01 to 2013-02-02"],
        ),
    ],
)
def test_baseline_periods(window, baseline, as_of, expected):
    of = monitor(window=window, baseline=baseline)
    assert spans(of, of.periods(of.main_baseline, of.window_as_of(datetime.fromisoformat(as_of)))) == expected


@pytest.mark.parametrize(("window", "count"), [("hour", 28), ("day", 28), ("7 days", 4), ("month", 4)])
def test_the_default_baseline(window, count):
    assert monitor(window=window).main_baseline.previous == count


def test_days_on_which_clocks_change():
    days = [monitor().window_as_of(date(2013, *after)) for after in ((3, 11), (11, 4))]
    assert [day.end - day.start for day in days] == [timedelta(hours=23), timedelta(hours=25)]


@pytest.mark.parametrize("zone", ["America/New_York", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe"])
@pytest.mark.parametrize(("window", "count"), [("hour", 8800), ("day", 370), ("week", 60), ("month", 13)])
def test_windows_tile_a_year_of_clock_changes(zone, window, count):
    calendar = monitor(window=window, timezone=zone).calendar
    windows = list(islice(calendar.following(calendar.instant(date(2013, 1, 1))), count))
    assert all(one.start < one.end == following.start for one, following in pairwise(windows))
    assert calendar.previous(windows[-1], count - 1) == windows[:-1]


def test_a_backfill_takes_the_windows_that_start_on_its_dates():
    def starting(window):
        of = monitor(window=window)
        return spans(of, of.calendar.starting_on(date(2013, 6, 2), date(2013, 6, 3)))

    assert starting("day") == ["2013-06-02", "2013-06-03"]
    assert starting("week") == ["2013-06-03 to 2013-06-09"]
    assert starting("7 days") == ["2013-06-02 to 2013-06-08", "2013-06-03 to 2013-06-09"]
    assert starting("month_to_date") == ["2013-06-01 to 2013-06-02", "2013-06-01 to 2013-06-03"]
    assert len(starting("hour")) == 48
