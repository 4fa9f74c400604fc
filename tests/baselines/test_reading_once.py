"""A large baseline is read once, and gives the same numbers however a window comes to be computed."""

from unittest.mock import patch

import numpy as np
import psycopg
import pytest
import sqlalchemy as sa

import monitor_core
from monitor_core.alerts.tracking import Tracker
from monitor_core.jobs.backfill import replay
from monitor_core.jobs.due import windows_starting
from monitor_core.sources.files.csv_files import CsvFiles
from tests.support.commands import command
from tests.support.logs import day, find, make_log, numbers, on_day

pytestmark = pytest.mark.usefixtures("large")

WEEK = {"baseline": {"previous": 7}, "explain": "never"}
ROWS = 1500


def daily(files, log, days):
    (files.folder / "days").mkdir(exist_ok=True)
    for number in days:
        files.write(log[on_day(log, number)], f"days/{number}")
    return {"path": "days"}


def fresh(monitor, as_of, tmp_path):
    """A first run, in a store of its own."""
    return monitor_core.run(monitor, as_of=day(as_of), store=tmp_path / f"{len(list(tmp_path.iterdir()))}.db")


@pytest.mark.parametrize("compute", ["local", "pushdown"])
@pytest.mark.parametrize("baseline", [{"previous": 7}, {"start": day(0), "end": day(7)}], ids=["rolling", "fixed"])
def test_every_way_to_a_window_gives_the_same_numbers(files, store_url, tmp_path, reads, compute, baseline):
    log = make_log(days=10, rows=ROWS)
    log["shop"] = np.random.default_rng(0).zipf(1.5, len(log)).clip(max=300).astype(str)
    files.write(log)
    settings = {"segments": "city", "metrics": ["ks"], "compute": compute, "explain": "never"}
    monitor = files.monitor(
        baseline=baseline, columns={"numeric": ["x", "amount"], "categorical": ["shop"]}, **settings
    )
    nightly = [monitor_core.run(monitor, as_of=day(number), store=store_url) for number in (8, 9, 10)][-1]
    assert find(nightly, "ks", "x").approximate
    assert reads.days()[-2:] == [8, 9]
    assert reads.days()[:8] == list(range(8))

    reads.clear()
    stored = []
    monitor_core.backfill(monitor, day(7), day(9), store=tmp_path / "backfill.db", on_stored=stored.append)
    assert reads.days() == sorted([*range(10), *([7] if "start" in baseline else [])])
    *_, tested = replay(monitor, windows_starting(monitor, day(7), day(9)), Tracker(monitor))
    for other in (fresh(monitor, 10, tmp_path), stored[-1], tested):
        assert numbers(other) == pytest.approx(numbers(nightly), rel=1e-11, abs=1e-13)


def test_a_night_reads_its_own_day_and_one_more_to_explain_it(files, reads, monkeypatch):
    monkeypatch.setattr("monitor_core.explain.sampling._ROWS", ROWS // 2)
    log = make_log(days=9, rows=ROWS)
    log.loc[log["ts"] >= day(5), "x"] += 2 * on_day(log, 8) + 0.5 * on_day(log, 6)
    monitor = files.monitor(source=daily(files, log, range(8)), baseline={"previous": 7})
    monitor_core.run(monitor, as_of=day(8))
    daily(files, log, [8])
    reads.clear()
    result = monitor_core.run(monitor, as_of=day(9))
    assert (reads.days(), reads.days("tally")) == ([8], [])
    typical, window = reads.days("sample")
    assert (typical != 6, window) == (True, 8)
    assert result.explanation.models[0].drift_score > 0.8


@pytest.mark.parametrize("settings", [{"exact": True}, {"baseline": {"previous": 1}}], ids=["exact", "small"])
def test_exactness_goes_by_size_and_not_by_what_is_stored(files, reads, settings):
    files.write(make_log(days=9, rows=500))
    assert find(monitor_core.run(files.monitor(**WEEK), as_of=day(9)), "psi", "x").approximate
    reads.clear()
    assert not any(one.approximate for one in monitor_core.run(files.monitor(**WEEK | settings), as_of=day(9)).values)
    assert 7 in reads.days()


EDITS = {
    "query": {"source": {"table": None, "query": "SELECT * REPLACE (x * 2 AS x) FROM log"}},
    "kind": {"columns": {"numeric": ["x"], "categorical": ["amount", "city"]}},
    "bins": {"bins": {"x": [-1, 0, 1]}},
    "segments": {"segments": [{"name": "dear", "where": "amount > 25"}]},
    "threshold": {"threshold": 0.3, "columns": {"prediction": None}},
    "labels": {"labels": {"unknown": [2]}, "positive_class": 0},
    "model": {"columns": {"model": "city"}},
    "redact": {"columns": {"redact": ["x", "city"]}},
    "precision": {"metrics": ["average_precision"]},
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_never_meets_a_stale_sketch(warehouse_of, tmp_path, edit):
    warehouse = warehouse_of("duckdb")
    warehouse.write(make_log(days=9, rows=ROWS))
    monitor_core.run(warehouse.monitor(**WEEK), as_of=day(8))
    edited = warehouse.monitor(**WEEK | EDITS[edit])
    result = monitor_core.run(edited, as_of=day(9))
    assert numbers(result) == numbers(fresh(edited, 9, tmp_path))
    exact = fresh(warehouse.monitor(**WEEK | EDITS[edit], exact=True), 9, tmp_path)
    assert numbers(result).keys() == numbers(exact).keys()
    assert all(
        numbers(result)[key] == pytest.approx(one, abs=0.004)
        for key, one in numbers(exact).items()
        if key[3] in ("psi", "f1", "mean")
    )


CHANGES = {
    "late rows": lambda log: log,
    "a reload": lambda log: log.assign(score=log["score"].mask(on_day(log, 3), 0.5)),
    "a repair": lambda log: log.assign(x=log["x"].mask(on_day(log, 3), log["x"] * 100)),
    "new labels": lambda log: log.assign(label=log["label"].mask(on_day(log, 3), 1 - log["label"])),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_file_redoes_its_day_alone(files, tmp_path, reads, change):
    log = make_log(days=9, rows=ROWS)
    first = log[~on_day(log, 3) | (log["id"] % 2 == 0)] if change == "late rows" else log
    monitor = files.monitor(source=daily(files, first, range(8)), **WEEK)
    monitor_core.run(monitor, as_of=day(8))
    daily(files, CHANGES[change](log), [3, 8])
    reads.clear()
    result = monitor_core.run(monitor, as_of=day(9))
    assert reads.days("tally") == [3]
    redone = (reads.days(), reads.days(columns={"label"}))
    assert redone == (([8], [3, 7]) if change == "new labels" else ([3, 7, 8], []))
    assert numbers(result) == numbers(fresh(monitor, 9, tmp_path))
    assert numbers(result.earlier[0]) == numbers(fresh(monitor, 8, tmp_path))


def test_postgresql_is_tallied_only_after_an_update(warehouse_of, tmp_path, reads):
    warehouse = warehouse_of("postgresql")
    warehouse.write(make_log(days=11, rows=ROWS))
    monitor = warehouse.monitor(**WEEK)

    def night(number, statement):
        with psycopg.connect(warehouse.url, autocommit=True) as connection:
            connection.execute(statement)
            connection.execute("SELECT pg_stat_force_next_flush()")
            connection.execute("SELECT 1")
        reads.clear()
        result = monitor_core.run(monitor, as_of=day(number))
        tallied = reads.days("tally")
        assert numbers(result) == numbers(fresh(monitor, number, tmp_path))
        return tallied

    night(8, "SELECT 1")
    assert night(9, "SELECT 1") == []
    assert night(10, f"INSERT INTO log SELECT * FROM log WHERE id = {4 * ROWS}") == [4]
    assert len(night(11, f"UPDATE log SET label = 1 - label WHERE id = {5 * ROWS}")) == 10


def test_periods_before_revisit_and_the_baseline_are_not_tallied_again(warehouse_of, reads):
    warehouse = warehouse_of("duckdb")
    warehouse.write(make_log(days=9, rows=ROWS))
    monitor = warehouse.monitor(baseline={"previous": 2}, revisit="3 days", explain="never")
    monitor_core.backfill(monitor, day(2), day(7))
    reads.clear()
    assert monitor_core.run(monitor, as_of=day(9)).earlier == []
    assert reads.days("tally") == [5, 6, 7]


def test_a_negative_class_that_only_some_periods_name(files, tmp_path):
    log = make_log(days=10, rows=ROWS)
    log["label"] = log["label"].map({0: "legit", 1: "fraud"})
    settings = {"positive_class": "fraud", "columns": {"prediction": None}, "labels": {"wait": "2 days"}, **WEEK}
    for labelled in (log["ts"] < day(7), log["ts"] >= day(9), (log["label"] == "fraud") | on_day(log, 4)):
        files.write(log.assign(label=log["label"].where(labelled)))
        merged, exact = (fresh(files.monitor(**settings, exact=exact), 10, tmp_path) for exact in (False, True))
        assert merged.value_counts("prediction").equals(exact.value_counts("prediction"))
        assert (merged.notes, find(merged, "f1").baseline) == (exact.notes, find(exact, "f1").baseline)


@pytest.mark.parametrize("baseline", [{"previous": 7}, {"start": day(0), "end": day(7)}], ids=["rolling", "fixed"])
@pytest.mark.parametrize("spread", ["every day", "over the days", "in the window"])
def test_pooled_segments_are_measured_from_the_rows(files, tmp_path, baseline, spread):
    log = make_log("data", days=9, rows=ROWS)
    new = {"every day": log["id"] % 5, "over the days": log["ts"].dt.day % 3, "in the window": on_day(log, 8) * 1}
    files.write(log.assign(city=log["city"] + new[spread].astype(str)))
    settings = {"baseline": baseline, "segments": "city", "max_segments": 5, "explain": "never"}
    monitor_core.run(files.monitor("data", **settings), as_of=day(8))
    result = monitor_core.run(files.monitor("data", **settings), as_of=day(9))
    assert numbers(result) == numbers(fresh(files.monitor("data", **settings, exact=True), 9, tmp_path))


def test_a_large_table_is_read_until_it_changes(files, tmp_path, reads):
    log, training = make_log(days=5, rows=300), make_log(days=10, rows=300, seed=1)
    log["model"] = np.where(log["ts"] < day(3), "old", "new")
    files.write(log)
    settings = {"baseline": files.write(training, "training"), "columns": {"model": "model"}, "segments": "city"}

    def night(number):
        reads.clear()
        result = monitor_core.run(files.monitor(**settings), as_of=day(number))
        read = reads.days().count(-1), reads.days("sample").count(-1)
        assert numbers(result) == pytest.approx(numbers(fresh(files.monitor(**settings, exact=True), number, tmp_path)))
        return read

    assert [night(1), night(2)] == [(1, 0), (0, 0)]
    files.write(training.assign(x=training["x"] + 3), "training")
    assert [night(3), night(4), night(5)] == [(1, 1), (0, 1), (0, 1)]


def test_a_first_run_that_is_killed_keeps_its_sketches(files, reads, monkeypatch):
    monkeypatch.setattr("monitor_core.baselines.probe._CELLS_AT_ONCE", 1)
    files.write(make_log(days=8, rows=ROWS))

    def dying(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("monitor_core.pipeline.measure", dying)
        monitor_core.run(files.monitor(**WEEK), as_of=day(8))
    reads.clear()
    monitor_core.run(files.monitor(**WEEK), as_of=day(8))
    assert reads.days() == [7]


def test_pruned_sketches_and_another_key_cost_only_a_read(files, store_url, reads, monkeypatch):
    files.write(make_log(days=9, rows=ROWS))
    monitor = files.monitor(**WEEK)
    first = monitor_core.run(monitor, as_of=day(9), store=store_url)
    command("prune", "--keep", "1 day", "--store", store_url)
    engine = sa.create_engine(store_url)
    with engine.connect() as connection:
        assert connection.scalar(sa.text("SELECT count(DISTINCT window_end) FROM driftline_sketches")) == 1
    engine.dispose()
    assert numbers(monitor_core.run(monitor, as_of=day(9), store=store_url)) == numbers(first)
    monkeypatch.setenv("DRIFTLINE_KEY", "another")
    assert numbers(monitor_core.run(monitor, as_of=day(9), store=store_url)) == numbers(first)


def test_a_hidden_column_that_is_respelled_recovers(files):
    log = make_log("data", days=10, rows=ROWS)
    log["city"] = log["city"].mask(on_day(log, 8), log["city"].str.upper())
    files.write(log)
    monitor = files.monitor("data", columns={"redact": ["city"]}, **WEEK)
    incidents = [monitor_core.run(monitor, as_of=day(number)).incidents for number in (8, 9, 10)]
    assert [[one["policy"] for one in night] for night in incidents] == [[], ["unseen"], []]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S"])
def test_a_night_parses_its_csv_file_once(warehouse_of, tmp_path, spelling):
    warehouse, log = warehouse_of("csv"), make_log(days=9, rows=ROWS)
    warehouse.write(log.assign(ts=log["ts"].dt.strftime(spelling)))
    source = {"timestamp_format": spelling} if "/" in spelling else {}
    monitor = warehouse.monitor(baseline={"previous": 7}, source=source)
    monitor_core.run(monitor, as_of=day(8))
    with patch.object(CsvFiles, "load", autospec=True, side_effect=CsvFiles.load) as load:
        result = monitor_core.run(monitor, as_of=day(9))
    assert (load.call_count, find(result, "psi", "x").approximate, bool(result.explanation.models)) == (1, True, True)
    assert numbers(result) == numbers(fresh(monitor, 9, tmp_path))
