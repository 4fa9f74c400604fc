"""Reruns, catching up, and what the store holds afterwards."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
import sqlalchemy as sa

from monitor_core import ConfigError, backfill, history, run
from monitor_core.store.database import Store
from tests.support.logs import START, day, find, make_log, numbers


@pytest.fixture(autouse=True)
def _each_store(store_url, monkeypatch, _private_store):
    monkeypatch.setenv("DRIFTLINE_STORE", store_url)


def query(sql):
    with Store() as store, store.reading() as connection:
        return connection.execute(sa.text(sql)).all()


def test_readers_see_only_the_newest_revision(files):
    log = make_log(rows=30)
    assert [files.run(rows).revision for rows in (log, log.head(-5))] == [1, 2]
    assert query("SELECT value, revision FROM driftline_results WHERE metric = 'row_count'") == [(25, 2)]
    assert len(query("SELECT * FROM driftline_runs")) == 2


def test_history_holds_what_the_run_returned(files):
    result = files.run(make_log(rows=30), segments="city", timezone="Asia/Tokyo")
    stored, order = history(files.monitor()), ["segment", "column", "metric"]
    pd.testing.assert_frame_equal(
        stored.sort_values(order, ignore_index=True)[list(result.measurements)],
        result.measurements.sort_values(order, ignore_index=True),
    )
    assert str(stored["window_end"][0]) == f"{day(30)} 00:00:00+09:00"
    assert history("test", metric="tpr", start=day(29))["metric"].unique() == ["recall"]
    assert history("test", column="x", end=day(29)).empty


@pytest.mark.parametrize("left", [slice(0), slice(-30, None)])
def test_a_result_whose_rows_are_gone_stands_unless_forced(files, left):
    log = make_log(rows=30)
    first, again = files.run(log), files.run(log[left])
    assert (numbers(again), again.status, again.revision) == (numbers(first), "ok", 1)
    assert again.histogram("x").equals(first.histogram("x"))
    assert "--force" in again.notes[0]
    backfill(files.monitor(), day(29), day(29))
    assert run(files.monitor(), as_of=day(30), force=True).revision == 2


def test_a_scheduled_run_takes_the_windows_that_were_missed(files):
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    log = make_log(days=11, rows=30).assign(ts=lambda log: log["ts"] - START + today - timedelta(days=10))
    files.run(log, as_of=today - timedelta(days=3))
    result = run(files.monitor())
    assert [one.window.end for one in result.earlier[:2]] == [today - timedelta(days=2), today - timedelta(days=1)]
    assert find(result, "row_count").value == 30


def test_a_mistyped_year_does_not_silence_the_monitor(files):
    with pytest.raises(ConfigError, match="future"):
        files.run(make_log(rows=5), as_of="2424-03-31")
    assert not query("SELECT * FROM driftline_monitors")


def test_a_run_records_how_it_was_made(files, monkeypatch):
    monkeypatch.setenv("ZONE", "UTC")
    files.run(make_log(rows=5), timezone="${ZONE}")
    ((provenance, *rest),) = query(
        "SELECT CAST(provenance AS TEXT), row_count, baseline_row_count, engine FROM driftline_runs"
    )
    assert "${ZONE}" in provenance
    assert f"{day(1)}T00:00:00+00:00" in provenance
    assert rest == [5, 140, "local"]
