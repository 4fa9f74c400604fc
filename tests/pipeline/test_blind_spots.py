"""Tables on which a wrong number, or none, would pass for ok."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

import monitor_core
from monitor_core.errors import DataError, UnavailableError
from tests.support.commands import command
from tests.support.logs import START, Warehouse, day, find, make_log, on_day

LOG = make_log(days=8)
LAST = on_day(LOG, 7)
ENGINES = pytest.mark.parametrize("compute", ["local", "pushdown"])


@pytest.mark.parametrize(("ours", "theirs"), [(str, float), (float, str), (int, "text of floats"), (int, float)])
def test_ids_join_whatever_their_types(warehouse, ours, theirs):
    log = LOG.assign(id=LOG["id"] + 10**12)
    ids = log["id"].astype(float).astype(str) if theirs == "text of floats" else log["id"].astype(theirs)
    labels = warehouse.write(pd.DataFrame({"id": ids, "label": log["label"]}), "labels")
    result = warehouse.run(log.drop(columns="label").astype({"id": ours}), as_of=day(8), labels=labels)
    assert find(result, "label_coverage").value == 1


@pytest.mark.parametrize("settings", [{}, {"missing_means": 0}])
def test_a_join_that_finds_nothing_is_never_ok(files, settings):
    labels = files.write(LOG[["id", "label"]].assign(id=-1 - LOG["id"]), "labels") | settings
    assert "labels.join" in files.run(LOG.drop(columns="label"), as_of=day(8), labels=labels).breaches["change"][0]


@ENGINES
def test_ids_that_repeat_are_counted_within_each_model(files, compute):
    models = pd.concat([LOG.assign(model="a"), LOG.assign(model="b")]).astype({"id": str})
    settings = {"as_of": day(8), "compute": compute, "columns": {"model": "model"}}
    assert not files.run(models.assign(id=models["id"].mask(models["x"] > 1)), **settings).notes
    again = models[on_day(models, 7)].iloc[:30]
    (note,) = files.run(pd.concat([models, again, again.iloc[:5]]), **settings).notes
    assert "30 ids repeat" in note and "35 of its rows" in note


@pytest.mark.parametrize("spelling", [None, "%Y-%m-%d", "%d/%m/%Y"])
def test_hours_cannot_be_cut_from_dates(files, spelling):
    dates = LOG["ts"].dt.strftime(spelling) if spelling else LOG["ts"].dt.date
    source = {"timestamp_format": spelling} if spelling == "%d/%m/%Y" else {}
    with pytest.raises(DataError, match="no time of day"):
        files.run(LOG.assign(ts=dates), window="hour", as_of=day(8), source=source)


@pytest.mark.parametrize("baseline", [{"previous": 28}, {"previous": 7}, {"path": "train.parquet"}])
def test_a_count_is_compared_with_one_window_of_its_baseline(files, baseline):
    rows = LOG.assign(label=(LOG["id"] % 2), prediction=(LOG["id"] % 2).mask(LOG["id"] % 20 == 0, 1))
    rows.loc[LAST & (rows["id"] % 20).isin([2, 4]), "prediction"] = 1
    files.write(rows[~LAST], "train")
    cost = [{"name": "cost", "expression": "5 * fn + fp", "lower_is_better": True}]
    result = files.run(rows, as_of=day(8), baseline=baseline, custom_metrics=cost, columns={"score": None})
    for name in ("fp", "cost"):
        found = find(result, name)
        assert (found.value, found.baseline, found.delta, found.degradation) == pytest.approx((30, 70, 20, 2))
    assert find(result, "tp").degradation == pytest.approx(0)


@pytest.mark.parametrize("weeks", [1, 2])
def test_counts_allow_for_a_log_that_began_partway_through_a_period(files, weeks):
    # The log's day 3 is a Monday.
    log = make_log(days=3 + 7 * weeks).assign(prediction=1, label=lambda rows: rows["id"] % 2)
    result = files.run(log, as_of=day(3 + 7 * weeks), window="week", columns={"score": None})
    assert find(result, "fp").degradation == pytest.approx(0)


@ENGINES
def test_a_baseline_that_an_export_has_retyped(files, compute):
    log = LOG.assign(flag=LOG["x"] > 0, bit=(LOG["x"] > 1) * 1, tier=(LOG["id"] % 3).astype(str))
    Warehouse("csv", files.folder).write(log[LAST].astype({"flag": int, "bit": bool}), "train")
    result = files.run(log, as_of=day(8), baseline={"path": "train.csv"}, compute=compute)
    assert (result.status, {find(result, "psi", name).value for name in ("flag", "bit", "tier")}) == ("ok", {0})


def test_pushdown_ranks_errors_that_are_mostly_tied(files):
    log = make_log("regression", days=15, rows=300)
    log = log.assign(label=log["id"] % 50, prediction=log["id"] % 50 + (log["x"] * 2).round())
    for _ in range(5):
        result = files.run(log, "regression", as_of=day(15), compute="pushdown", explain="never")
        assert find(result, "median_absolute_error").value == (log["x"] * 2).round().abs()[on_day(log, 14)].median()


def test_counts_leave_out_the_periods_that_wait_for_labels(files):
    rows = LOG.assign(prediction=1, label=pd.Series(1, LOG.index).mask(LOG["id"] % 2 == 0, 0).mask(on_day(LOG, 6)))
    assert find(files.run(rows, as_of=day(8), labels={"wait": "3 days"}), "tp").degradation == 0


@pytest.mark.parametrize("baseline", [{"previous": 7}, {"path": "train.parquet"}])
@pytest.mark.parametrize("segments", [[], ["city"]])
def test_a_relative_policy_on_distinct_values(files, baseline, segments):
    rows = LOG.assign(shop=np.random.default_rng(0).integers(0, 400, len(LOG)))
    files.write(rows[~LAST], "train")
    policy = {"name": "shops", "metric": "unique", "columns": "shop", "compare": "relative", "warning": 0.5}
    settings = {"as_of": day(8), "baseline": baseline, "columns": {"categorical": "shop"}, "disable": "all"}
    settings |= {"policies": [policy | {"segments": segments}], "segments": segments}
    assert files.run(rows, **settings).status == "ok"
    assert files.run(rows.assign(shop=rows["shop"].mask(LAST, rows["shop"] % 5)), **settings).status == "warning"


def test_bias_is_best_at_zero(files):
    rows = make_log("regression", days=8)
    rows["prediction"] = rows["label"] + np.where(LAST, 0.001, 0.04)
    policy = {"name": "bias", "metric": "bias", "compare": "relative", "warning": 0.5}
    result = files.run(rows, "regression", as_of=day(8), policies=[policy], disable="all")
    assert (find(result, "bias").degradation, result.status) == (pytest.approx(-0.975), "ok")


@ENGINES
def test_drift_of_free_text_is_undefined(files, compute):
    rows = LOG.assign(
        comment=LOG["id"].map("a remark on order {}".format).mask(LAST, LOG["id"].map("spam no {}".format))
    )
    found = find(files.run(rows, as_of=day(8), compute=compute), "psi", "comment")
    assert found.value is None and "free text" in found.reason


def test_a_blank_model_name_is_explained(files):
    rows = LOG.assign(model=np.array(["", "b", None])[LOG["id"] % 3])
    models = files.run(rows, as_of=day(8), columns={"model": "model"}).explanation.models
    assert {one.model: one.rows > 60 for one in models} == {"(blank)": True, "(none)": True, "b": True}


def test_check_never_advises_to_weaken_a_limit_that_the_baseline_crosses(files):
    files.write(LOG.assign(prediction=LOG["prediction"].mask(LOG["city"] == "Lima", 0)))
    rate = {"name": "selected", "expression": "(tp + fp) / row_count"}
    policy = {"name": "four-fifths", "metric": "selected", "below": 0.4, "segments": "city=Lima"}
    said = command("check", files.file(custom_metrics=[rate], policies=[policy], segments="city"), "--json").out
    assert "the baseline itself crosses" in said and "calibrate" not in said


def stored(metric, column=None):
    rows = monitor_core.history("test", metric=metric, column=column)
    return rows[["value", "baseline", "status"]].values.tolist()


@ENGINES
def test_a_day_that_was_loaded_again_is_measured_again_once_mended(files, compute):
    twice = pd.concat([LOG, *[LOG[on_day(LOG, 5)]] * 3])
    for night in (5, 6, 7):
        files.run(twice, as_of=day(night), compute=compute)
    assert stored("row_count")[1] == [800, 1000, "warning"]
    files.run(LOG, as_of=day(8), compute=compute)
    assert stored("row_count") == [[200, 200 * days, "ok"] for days in (4, 5, 6, 7)]


@ENGINES
@pytest.mark.parametrize(("column", "fault"), [("x", None), ("x", 1e6), ("city", "OSLO")])
def test_features_that_are_repaired_in_place_are_measured_again(files, webhook_server, compute, column, fault):
    settings = {"compute": compute, "notify": [{"webhook": webhook_server.url}], "explain": "never"}
    broken = LOG.assign(**{column: LOG[column].mask(on_day(LOG, 5), fault)})
    assert files.run(broken, as_of=day(6), **settings).status == "critical"
    assert not files.run(broken, as_of=day(7), **settings).earlier
    files.run(LOG, as_of=day(8), **settings)
    assert [status for *_, status in stored("psi", column)] == ["ok"] * 3
    assert [message["status"] for message in webhook_server.messages] == ["critical", "ok"]


@pytest.mark.parametrize("kind", ["parquet", "postgresql"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_change_of_engine_recomputes_nothing_but_swapped_labels(warehouse_of, kind, task):
    warehouse, rows = warehouse_of(kind), make_log(task, days=8)
    for night, compute in enumerate(["local", "pushdown", "local", "pushdown"], start=4):
        assert not warehouse.run(rows, task, as_of=day(night), compute=compute, explain="never").earlier
    other = (rows["label"][1200:] != rows["label"][1200]).idxmax()
    rows.loc[[1200, other], "label"] = rows["label"][[other, 1200]].to_numpy()
    assert len(warehouse.run(rows, task, as_of=day(8), explain="never").earlier) == 1


@pytest.mark.parametrize("kind", ["TIMESTAMP", "DATETIME"])
def test_times_in_mysql_whatever_the_servers_zone(mysql_url, tmp_path, kind):
    zone = "America/New_York"
    times = START + pd.to_timedelta([hour for hour in range(24 * 4) for _ in range(1 + hour % 7)], unit="h")
    written = (times if kind == "TIMESTAMP" else times.tz_convert(zone)).strftime("('%Y-%m-%d %H:%M', 1)")
    with sa.create_engine(mysql_url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("SET time_zone = '+00:00'")
        connection.exec_driver_sql(f"CREATE TABLE log_{kind} (ts {kind} NULL, x INT)")
        connection.exec_driver_sql(f"INSERT INTO log_{kind} VALUES {', '.join(written)}")
    settings = {"timezone": zone, "columns": {"id": None}, "source": {"table": f"log_{kind}"}}
    result = monitor_core.run(Warehouse("mysql", tmp_path, mysql_url).monitor("data", **settings), as_of=day(2))
    assert find(result, "row_count").value == (times.tz_convert(zone).strftime("%F") == day(1)).sum()


def test_a_slow_query_in_mysql_is_stopped(mysql_url, tmp_path):
    slow = "SELECT NOW() AS ts, COUNT(*) AS x FROM " + ", ".join(
        f"information_schema.collations t{n}" for n in range(5)
    )
    source = {"table": None, "query": slow, "timeout": "1 second"}
    with pytest.raises(UnavailableError, match=r"source\.timeout"):
        monitor_core.run(Warehouse("mysql", tmp_path, mysql_url).monitor("data", columns={"id": None}, source=source))
