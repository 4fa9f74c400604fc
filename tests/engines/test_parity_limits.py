"""Where pushdown gives up exactness or meets a limit: samples, moving tables and slow queries."""

import socket
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

import monitor_core
from monitor_core.engines.pushdown import engine, ranks, samples
from monitor_core.errors import DataError, UnavailableError
from monitor_core.plan import Plan
from monitor_core.sources import dialects
from monitor_core.sources.connecting import Warehouses
from monitor_core.summary.stored import StoredBaseline
from tests.support.logs import Warehouse, day, find, make_log, numbers, on_day
from tests.support.parity import read

NOW = datetime(2024, 3, 7, tzinfo=UTC)


@pytest.mark.parametrize(("task", "key"), [("binary", "id"), ("regression", None)])
def test_sampled_ranks_are_marked_and_within_their_bound(task, key, sql_warehouse, monkeypatch, tmp_path):
    for name, dialect in list(dialects.DIALECTS.items()):
        monkeypatch.setitem(dialects.DIALECTS, name, replace(dialect, always_exact=False))
    monkeypatch.setattr(ranks, "MOST_SORTED", 5000)
    monkeypatch.setattr(ranks, "SAMPLED", 4000)
    log = make_log(task, days=2, rows=12_000)
    log["amount"] = log["amount"].where(log["id"] % 100 == 0)
    if task == "binary":
        log["score"] = 1 / (1 + np.exp(-2 * log["x"]))
    sql_warehouse.write(log)
    settings = {"columns": {"id": key, "numeric": ["x", "amount"]}, "metrics": ["ks"], "explain": "never"}
    local, pushed = (
        monitor_core.run(sql_warehouse.monitor(task, compute=one, **settings), as_of=day(2), store=tmp_path / one)
        for one in ("local", "pushdown")
    )
    marked = {(one.column, one.metric) for one in pushed.values if one.approximate}
    assert marked > {("x", "p50"), ("x", "psi"), ("x", "ks"), (None, "rocauc" if task == "binary" else "mad")}
    assert not any(column == "amount" or metric in ("mean", "std", "logloss", "mae") for column, metric in marked)
    exact, found = ({at: one for at, one in numbers(run).items() if at[2:4] not in marked} for run in (local, pushed))
    assert found == pytest.approx(exact, rel=1e-9)
    bound = np.sqrt(np.log(2 / 1e-4) / (2 * 4000))
    assert (log.loc[on_day(log, 1), "x"] <= find(pushed, "p50", "x").value).mean() == pytest.approx(0.5, abs=bound)
    kept = read(sql_warehouse.monitor(task, **settings), "pushdown", day(2), to_store="baseline").to_store
    later = read(sql_warehouse.monitor(task, **settings), "local", day(2), stored=StoredBaseline(kept))
    assert "psi" in later.summary.groups[0].columns["x"].approximate
    if task == "binary":
        assert find(pushed, "rocauc").value == pytest.approx(find(local, "rocauc").value, abs=1e-4)


def test_samples_are_seeded_and_tallies_follow_labels(sql_warehouse):
    log = make_log(days=6, rows=100)

    def look():
        sql_warehouse.write(log)
        monitor = sql_warehouse.monitor(compute="pushdown", columns={"exclude": ["city"]})
        window = monitor.window_as_of(NOW)
        with Warehouses(monitor) as warehouses:
            plan = Plan(monitor, warehouses, None, window, NOW)
            return plan.engines.sample(plan.log, [window], NOW, 30), plan.engines.tally([window], NOW)[window]

    sample, tally = look()
    assert (len(sample.frame), sample.total, tally[:2]) == (30, 100, (100, 100))
    assert on_day(sample.frame, 5).all() and "city" not in sample.frame and np.ptp(sample.frame["id"]) > 60
    assert list(read(sql_warehouse.monitor(), "pushdown").tallies.values())[-1] == tally

    swapped = [log.index[log["label"] == label][-1] for label in (0, 1)]
    log.loc[swapped, "label"] = [1, 0]
    again, changed = look()
    assert again.frame["id"].equals(sample.frame["id"])
    assert changed[:2] == tally[:2] and changed.checksum != tally.checksum


def test_a_python_metric_on_a_sample_is_marked(sql_warehouse, monkeypatch):
    monkeypatch.setattr(samples, "MOST_SAMPLED", 50)
    (sql_warehouse.folder / "mine.py").write_text("def size(rows):\n    return len(rows)\n")
    custom = [{"name": "size", "function": "mine:size"}]
    result = sql_warehouse.run(make_log(days=1), as_of=day(1), compute="pushdown", custom_metrics=custom)
    assert find(result, "size").approximate and find(result, "size").value == 50


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_rows_that_arrive_between_queries_give_no_impossible_number(task, files, monkeypatch):
    log = make_log(task, days=6, rows=60)
    late = on_day(log, 5) & (log["id"] % 2 == 0)
    log.loc[late, ["x", "city"]] = [99.0, "Rome"]
    files.write(log)
    arrived = iter(range(0, 1000, 3))

    def fetch(warehouse, sql):
        return warehouse.fetch(sql.replace("'all rows'", str(300 + next(arrived))))

    monkeypatch.setattr(engine, "_fetch", fetch)
    query = f"SELECT * FROM '{files.folder}/log.parquet' WHERE id < COALESCE(TRY_CAST('all rows' AS INT), 0)"
    source = {"url": "duckdb:///:memory:", "query": query, "path": None}
    groups = read(files.monitor(task, source=source, segments=["city"]), "pushdown").summary.groups
    assert groups[0].columns["x"].current.rows > groups[0].current.rows
    for group in groups:
        assert group.current.labelled <= group.current.rows
        for profile in (column.current for column in group.columns.values()):
            assert sum(profile.bin_counts) == profile.rows and min(profile.bin_counts) >= 0
            assert all(profile.min <= point <= profile.max for point in profile.percentiles or ())
        assert all(one.concordant <= one.positives * one.negatives for one in group.current.scores.values())


@pytest.mark.parametrize("compute", ["local", "pushdown"])
def test_a_slow_query_is_stopped(compute, sql_warehouse):
    table = sql_warehouse.write(make_log("data", days=6, rows=25))["table"]
    slow = f"(SELECT MAX(SIN(a.x + b.x * c.x - d.x)) FROM {table} a, {table} b, {table} c, {table} d)"
    source = {"table": None, "query": f"SELECT * FROM {table} WHERE x < {slow}", "timeout": "0.5 seconds"}
    with pytest.raises(UnavailableError, match=r"stopped after 0\.5 seconds"):
        read(sql_warehouse.monitor("data", source=source), compute)


def test_a_missing_table_is_no_passing_failure(sql_warehouse):
    sql_warehouse.write(make_log("data", days=1), "other")
    with pytest.raises(DataError, match="log"):
        read(sql_warehouse.monitor("data"), "pushdown")


@pytest.mark.engines
@pytest.mark.parametrize("url", ["sc://127.0.0.1:{}/;token=t0p-secret", "trino://me:t0p-secret@127.0.0.1:{}/hive"])
def test_a_server_that_is_down_may_come_back(url, tmp_path):
    with socket.socket() as deaf, pytest.raises(UnavailableError, match="Cannot read") as caught:
        deaf.bind(("127.0.0.1", 0))
        read(Warehouse("cluster", tmp_path, url.format(deaf.getsockname()[1])).monitor("data"), "pushdown")
    assert "t0p-secret" not in str(caught.value)
