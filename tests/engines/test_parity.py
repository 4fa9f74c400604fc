"""The pushdown engine against the local one, on every warehouse."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import monitor_core
from monitor_core.engines.pushdown import categorical
from monitor_core.sources import dialects
from monitor_core.summary.stored import StoredBaseline
from tests.support.logs import day, find, make_log, numbers, on_day
from tests.support.parity import read, same

RECENT = {"baseline": {"previous": 5}}
RANKS = {"metrics": ["ks", "wasserstein"]}


def holed(task="binary", rows=60, seed=0):
    log = make_log(task, days=6, rows=rows, seed=seed).sample(frac=1, random_state=0)
    for at, name in enumerate(log.columns[2:]):
        log[name] = log[name].mask(log["id"] % (11 + 2 * at) == 0)
    return log


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "data"])
def test_models_versions_and_segments(task, sql_warehouse):
    log = holed(task)
    log["model"] = np.array(["a", "b", None, "a", ""], object)[log["id"] % 5]
    log["version"], log["odd"] = log["id"] // 25 / 2, log["id"] % 2 == 1
    sql_warehouse.write(log)
    monitor = sql_warehouse.monitor(
        task,
        columns={"model": "model", "version": "version"},
        segments=["odd", ["city", "odd"], {"name": "big", "where": "amount > 30"}, {"name": "no", "where": "x > 9"}],
        max_segments=3,
        metrics=["ks", "wasserstein", *(["average_precision"] if task == "binary" else [])],
        policies=[{"name": "odd", "metric": "psi", "warning": 0.1, "calibrate": True, "segments": ["odd"]}],
        **RECENT,
    )
    summary = same(monitor).summary
    assert len(summary.groups) > 25 and "pooled" in summary.notes[0]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_predictions_from_scores_and_long_curves(task, sql_warehouse):
    sql_warehouse.write(holed(task, rows=500).drop(columns="prediction"))
    bins = {"x": 70, "amount": [10, 20.5]}
    whole = same(sql_warehouse.monitor(task, columns={"prediction": None}, bins=bins, **RECENT)).summary.groups[0]
    assert all(len(scores.roc) > 50 for scores in whole.current.scores.values())


def test_a_whole_run_gives_the_same_verdicts(sql_warehouse, tmp_path):
    log = make_log(days=16, rows=300)
    log.loc[on_day(log, 15), "x"] += 2
    sql_warehouse.write(log)
    local, pushed = (
        monitor_core.run(sql_warehouse.monitor(compute=compute), as_of=day(16), store=tmp_path / f"{compute}.db")
        for compute in ("local", "pushdown")
    )
    assert (local.engine, pushed.engine) == ("local", "pushdown")
    assert numbers(pushed) == pytest.approx(numbers(local), rel=1e-9)
    assert pushed.status == local.status != "ok"
    assert not any(one.approximate for one in pushed.values)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_late_labels_in_another_table(task, sql_warehouse):
    log = make_log(task, days=6, rows=40)
    labels = log.loc[log["id"] % 4 > 0, ["id", "label"]]
    repeats = pd.concat([labels.tail(5), labels.tail(2).assign(label=lambda rows: 1 - rows["label"])])
    sql_warehouse.write(log.drop(columns="label"))
    place = sql_warehouse.write(pd.concat([labels, repeats]), "outcomes")
    summary = same(sql_warehouse.monitor(task, labels={**place, "wait": "3 days"}, **RECENT)).summary
    assert not summary.final and "Duplicate labels" in summary.label_notes[0]
    assert [period.labelled for period in summary.groups[0].history] == [30, 30, 30, 0, 0]


@pytest.mark.parametrize(
    ("settings", "as_of", "problem"),
    [({"missing_means": 0, "wait": "2 days"}, 6, True), ({"missing_means": 0}, 6, False), ({}, 6, True)],
)
def test_a_table_of_positives(settings, as_of, problem, sql_warehouse):
    log = make_log(days=6, rows=40)
    sql_warehouse.write(log.drop(columns="label"))
    place = sql_warehouse.write(log.loc[log["label"] == 1, ["id"] if settings else ["id", "label"]], "chargebacks")
    reading = same(sql_warehouse.monitor(labels=place | settings, **RECENT), day(as_of))
    assert bool(reading.summary.groups[0].current.problem) == problem


@pytest.mark.parametrize("in_file", [False, True])
@pytest.mark.parametrize("lacking", [[], ["model", "amount", "label"], ["city", "score", "prediction"]])
def test_a_baseline_table(lacking, in_file, sql_warehouse, files):
    log, training = (
        rows.assign(model=np.where(rows["id"] % 3, "a", "b"), code=(rows["id"] * step).astype(str))
        for rows, step in ((holed(), 5), (holed(rows=400, seed=1), 1))
    )
    sql_warehouse.write(log)
    place = (files if in_file else sql_warehouse).write(training.drop(columns=["ts", *lacking]), "training")
    monitor = sql_warehouse.monitor(columns={"model": "model"}, segments=["city"], baseline=place, **RANKS)
    assert same(monitor, to_store="baseline").summary.baseline_rows >= len(training)


def test_a_kept_baseline_and_a_snapshot(sql_warehouse):
    log = holed(rows=1200).assign(code=lambda rows: (rows["id"] * 7 % 6007).astype(str))
    sql_warehouse.write(log)
    fixed = {"start": day(0), "end": day(4)}
    monitor = sql_warehouse.monitor(segments=["city"], baseline=fixed, columns={"show": "code"}, **RANKS)
    kept = same(monitor, to_store="baseline").to_store
    columns = same(monitor, stored=StoredBaseline(kept), to_store="current").summary.groups[0].columns
    assert columns["code"].current.unseen
    assert columns["x"].approximate == {"ks", "wasserstein"}
    assert same(
        sql_warehouse.monitor("data", columns={"timestamp": None}), stored=StoredBaseline(), to_store="current"
    ).to_store


def test_too_many_values_to_fetch_are_estimated(sql_warehouse, monkeypatch):
    log = make_log("data", days=2, rows=4000).assign(code=lambda rows: (rows["id"] % 6000).astype(str))
    sql_warehouse.write(log)
    monitor = sql_warehouse.monitor("data", columns={"categorical": ["code"]})
    kept = read(monitor, "local", day(2), to_store="baseline").to_store
    exact = read(monitor, "local", day(2), stored=StoredBaseline(kept)).summary.groups[0].columns["code"]
    monkeypatch.setattr(categorical, "MOST_FETCHED", 2000)
    monkeypatch.setattr(categorical, "MOST_HASHES", 1500)
    column = read(monitor, "pushdown", day(2), stored=StoredBaseline(kept)).summary.groups[0].columns["code"]
    assert column.approximate == {"unseen_share"} and column.current.bin_counts == exact.current.bin_counts
    assert column.current.unseen == pytest.approx(exact.current.unseen, rel=0.1)

    kept = read(monitor, "pushdown", day(2), to_store="baseline").to_store
    for compute in ("local", "pushdown"):
        assert (
            read(monitor, compute, day(2), stored=StoredBaseline(kept)).summary.groups[0].columns["code"].current.unseen
            is None
        )


def test_python_metrics(sql_warehouse):
    log = make_log(days=6, rows=40)
    sql_warehouse.write(log.assign(label=log["label"].mask(log["label"] == 0)))
    function = "def odd(rows):\n    return (rows.x * rows.label * rows.ts.dt.hour).cumsum().mean()\n"
    (sql_warehouse.folder / "mine.py").write_text(function)
    monitor = sql_warehouse.monitor(
        segments=["city"],
        timezone="Europe/Oslo",
        labels={"missing_means": 0},
        custom_metrics=[{"name": "odd", "function": "mine:odd"}],
        policies=[{"name": "odd", "metric": "odd", "compare": "relative", "warning": 0.5, "calibrate": True}],
        **RECENT,
    )
    whole = same(monitor).summary.groups[0]
    assert all(isinstance(one.functions["odd"], float) for one in (whole.current, whole.baseline, *whole.history))


def test_a_wide_table_is_split(sql_warehouse, monkeypatch):
    for name, dialect in list(dialects.DIALECTS.items()):
        monkeypatch.setitem(dialects.DIALECTS, name, replace(dialect, most_columns=3, most_numbers=130))
    log = holed("data")
    sql_warehouse.write(log.assign(**{f"n{at}": log["x"] * at for at in range(3)}, a="a", b="b", c=log["city"]))
    assert len(same(sql_warehouse.monitor("data", segments=["city"], **RECENT)).summary.groups[0].columns) == 9


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_sketches(task, sql_warehouse, large):
    log = make_log(task, days=3, rows=6000)
    sql_warehouse.write(log.assign(amount=log["amount"].mask(log["id"] % 2 == 0, 0) + log["x"].abs() * (log["id"] % 2)))
    settings = {
        "baseline": {"previous": 2},
        "segments": [{"name": "east", "where": "city = 'Pune'"}],
        "explain": "never",
    }
    local, pushed = (
        monitor_core.run(sql_warehouse.monitor(task, name=compute, compute=compute, **settings), as_of=day(3))
        for compute in ("local", "pushdown")
    )
    assert find(pushed, "p50", "x").approximate
    assert numbers(pushed) == pytest.approx(numbers(local), rel=1e-9, abs=1e-11)
