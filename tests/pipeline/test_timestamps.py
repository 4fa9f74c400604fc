import time

import pandas as pd
import pytest

from monitor_core import DataError, backfill, history, run

ZONE = "America/New_York"
# Every half hour from midnight, over the autumn change: days of 48, 50 and 48 rows.
TIMES = pd.Series(pd.date_range("2013-11-02", "2013-11-05", freq="30min", tz=ZONE, inclusive="left"))
NAIVE = TIMES.dt.tz_localize(None)
SPELLINGS = {
    "instant": (TIMES.dt.tz_convert("UTC"), None),
    "nanoseconds": (TIMES.dt.tz_convert("Asia/Tokyo").dt.as_unit("ns"), None),
    "naive": (NAIVE, None),
    "date": (NAIVE.dt.date, None),
    "iso with offset": (TIMES.map(pd.Timestamp.isoformat), None),
    "iso in utc": (TIMES.dt.tz_convert("UTC").dt.strftime("%Y-%m-%dT%H:%M:%S.%fZ"), None),
    "iso without zone": (NAIVE.astype(str), None),
    "slashes": (NAIVE.dt.strftime("%Y/%m/%d %H:%M"), None),
    "day first": (NAIVE.dt.strftime("%d-%m-%Y %H:%M"), "%d-%m-%Y %H:%M"),
    "date as number": (NAIVE.dt.strftime("%Y%m%d").astype(int), "%Y%m%d"),
    "epoch": (TIMES.map(pd.Timestamp.timestamp), "epoch_seconds"),
}


@pytest.fixture
def _host_far_away(monkeypatch):
    monkeypatch.setenv("TZ", "Pacific/Auckland")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def monitor_of(warehouse, times, **settings):
    warehouse.write(
        pd.DataFrame(
            {"id": range(len(times) + 1), "ts": pd.Series(times).convert_dtypes().reindex(range(len(times) + 1))}
        )
    )
    return warehouse.monitor("data", timezone=ZONE, **settings)


@pytest.mark.usefixtures("_host_far_away")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_kind_of_timestamp_gives_the_same_rows(warehouse, spelling):
    times, declared = SPELLINGS[spelling]
    monitor = monitor_of(warehouse, times, source={"timestamp_format": declared}, baseline={"previous": 1})
    result = run(monitor, as_of="2013-11-04").metrics.loc["row_count"]
    assert (result["baseline"], result["value"]) == (48, 50)


@pytest.mark.parametrize("spelling", ["instant", "naive"])
def test_hours_lose_no_row_when_the_clock_goes_back(files, spelling):
    results = []
    monitor = monitor_of(files, SPELLINGS[spelling][0], window="hour")
    backfill(monitor, "2013-11-03", "2013-11-03", on_stored=results.append)
    assert history("test", metric="row_count")["value"].sum() == 50
    assert not any(result.breached for result in results)


@pytest.mark.parametrize("text", ["01-09-2018", "1/9/18", "01-09-18"])
@pytest.mark.parametrize("kind", ["csv", "parquet", "sqlite", "postgresql"])
def test_ambiguous_dates_are_never_guessed(warehouse_of, kind, text):
    with pytest.raises(DataError, match=f"{text}.*timestamp_format"):
        run(monitor_of(warehouse_of(kind), [text]), as_of="2018-09-02")


def test_numbers_need_a_declared_unit(files):
    with pytest.raises(DataError, match="epoch_seconds"):
        run(monitor_of(files, [1383451200]), as_of="2013-11-04")
