"""NaN in place of null, in every role. Both engines must take it for missing, and give one checksum."""

from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

import monitor_core
from monitor_core.plan import Plan
from monitor_core.sources.connecting import Warehouses
from tests.support.logs import day, make_log, numbers
from tests.support.parity import same

TASKS = pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
ROLES = {"model": "model", "version": "version", "numeric": ["x", "amount"], "categorical": "code"}
SEGMENTS = ["band", {"name": "high", "where": "x > 0.5 or amount is null"}]
SETTINGS = {"columns": ROLES, "segments": SEGMENTS, "baseline": {"previous": 5}, "metrics": ["ks"]}


def holed(task, *, nan):
    log = make_log(task, days=6, rows=150).drop(columns="city")
    log = log.assign(model=log["id"] % 2, version=log["id"] // 400, band=log["id"] % 3, code=log["id"] % 4)
    if task == "multiclass":
        log = log.rename(columns={"p_a": "p_0", "p_b": "p_1", "p_c": "p_2"})
        log = log.assign(**{side: log[side].map("abc".index) for side in ("prediction", "label")})
    log["ts"] = log["ts"].map(lambda time: time.timestamp())
    columns = {name: log[name].astype(float).mask(log["id"] % (11 + 2 * at) == 3) for at, name in enumerate(log)}
    return pa.table({name: pa.array(column.to_numpy(), from_pandas=not nan) for name, column in columns.items()})


def monitor_of(warehouse, task, **settings):
    roles = ROLES | ({"score": {name: f"p_{name}" for name in "012"}} if task == "multiclass" else {})
    return warehouse.monitor(
        task, source={"timestamp_format": "epoch_seconds"}, **SETTINGS | {"columns": roles} | settings
    )


def assert_as_with_nulls(warehouse, task):
    readings = []
    for nan in (False, True):
        warehouse.write(holed(task, nan=nan))
        readings.append(same(monitor_of(warehouse, task)))
    assert readings[0].tallies == readings[1].tallies
    with_nulls, with_nan = ([one.current.labelled for one in reading.summary.groups] for reading in readings)
    assert with_nulls == with_nan


@TASKS
def test_nan_in_a_warehouse(task, sql_warehouse):
    assert_as_with_nulls(sql_warehouse, task)


@TASKS
def test_nan_in_parquet_whose_statistics_leave_it_out(task, files):
    assert_as_with_nulls(files, task)
    pushed = monitor_core.run(monitor_of(files, task, compute="pushdown"), as_of=day(6))
    files.write(holed(task, nan=False))
    assert numbers(pushed) == pytest.approx(numbers(monitor_core.run(monitor_of(files, task), as_of=day(6))), rel=1e-9)


def test_nan_in_a_table_of_labels_is_no_label_and_no_key(sql_warehouse):
    log = holed("binary", nan=True)
    ids, labels = (log[name].to_numpy() for name in ("id", "label"))
    both = {"id": np.append(ids, ids), "label": np.append(labels, np.full(len(ids), np.nan))}
    place = sql_warehouse.write(
        pa.table({name: pa.array(one, from_pandas=False) for name, one in both.items()}), "labels"
    )
    sql_warehouse.write(log.drop_columns("label"))
    reading = same(monitor_of(sql_warehouse, "binary", labels=place))
    usable = np.isfinite(ids + labels + log["ts"].to_numpy())
    assert sum(tally.labelled for tally in reading.tallies.values()) == usable.sum()
    assert not reading.summary.notes


@pytest.mark.parametrize("times", ["instant", "local time", "date", "text", "epoch_millis"])
@pytest.mark.parametrize(("task", "scale"), [("binary", 1), ("regression", 1e-9), ("regression", 1e9)])
def test_the_probe_for_late_labels_is_the_same_in_both_engines(sql_warehouse, times, task, scale):
    log = make_log(task, days=6, rows=70)
    log["label"] = (log["label"] * scale).mask(log["id"] % 7 == 0)
    log["prediction"] *= scale
    moments = log["ts"] + np.timedelta64(999, "ms")
    log["ts"] = {
        "instant": moments,
        "local time": moments.dt.tz_localize(None),
        "date": moments.dt.date,
        "text": moments.dt.strftime("%Y-%m-%d %H:%M:%S"),
        "epoch_millis": moments.map(lambda time: round(1000 * time.timestamp())),
    }[times]
    sql_warehouse.write(log)
    source = {"timestamp_format": times} if times == "epoch_millis" else {}
    monitor = sql_warehouse.monitor(
        task, source=source, timezone="Asia/Kathmandu", baseline={"previous": 4}, labels={"missing_means": 0}
    )
    read, now = same(monitor).tallies, datetime(2024, 3, 6, 18, 15, tzinfo=UTC)
    for compute in ("local", "pushdown"):
        with Warehouses(chosen := monitor.model_copy(update={"compute": compute})) as warehouses:
            assert Plan(chosen, warehouses, None, max(read), now).engines.tally(list(read), now) == read
    assert len({tally.checksum for tally in read.values()}) == len(read)
