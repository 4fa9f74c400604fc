"""Fixed baselines, baselines in other tables, and snapshots."""

import numpy as np
import pytest

from monitor_core import DataError, compare, run
from tests.support.logs import OUTPUTS, day, driftline, find, make_log, numbers, on_day

FIXED = {"baseline": {"start": day(0), "end": day(10)}, "explain": "never"}


def since(log, number):
    return log[log["ts"] >= day(number)]


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_a_fixed_baseline_outlives_its_rows(warehouse, task):
    log = make_log(task, rows=300).assign(model=lambda log: log["id"] % 2)
    log.loc[on_day(log, 29) & (log["id"] % 9 == 0), "city"] = "Bern"
    settings = {"segments": ["city"], "metrics": ["ks", "wasserstein"], "columns": {"model": "model"}, **FIXED}
    live = warehouse.run(log, task, **settings)
    for first in (4, 20):
        stored = warehouse.run(since(log, first), task, **settings)
        assert numbers(stored) == pytest.approx(numbers(live))
        assert any("comes from the store" in note for note in stored.notes)
        assert not any(one.approximate for one in stored.values)


def test_what_the_stored_copy_makes_approximate_is_marked(files):
    log = make_log("data", days=12, rows=13_000).assign(key=lambda log: log["id"] % 135_000)
    settings = {"as_of": day(11), "metrics": ["ks", "wasserstein"], "columns": {"numeric": "x", "categorical": "key"}}
    live, stored = (files.run(rows, "data", **settings, **FIXED) for rows in (log, since(log, 10)))
    assert not any(one.approximate for one in live.values)
    marked = {(one.metric, one.column) for one in stored.values if one.approximate}
    assert marked == {("ks", "x"), ("wasserstein", "x"), ("unseen_share", "key")}
    for key, bound in {
        ("ks", "x"): 1 / 4000,
        ("wasserstein", "x"): 0.002,
        ("unseen_share", "key"): 0.01,
        ("psi", "x"): 0,
    }.items():
        assert abs(find(stored, *key).value - find(live, *key).value) <= bound


def test_the_stored_copy_is_keyed_on_what_shapes_the_data(warehouse_of):
    warehouse, log = warehouse_of("duckdb"), make_log(rows=30)
    live = warehouse.run(log, **FIXED)
    warehouse.write(since(log, 20))

    def psi(**changed):
        result = run(warehouse.monitor(**FIXED, **changed), as_of=day(30), force=True)
        return [find(result, "psi", name).value for name in ("x", "amount")]

    whole = [find(live, "psi", name).value for name in ("x", "amount")]
    assert psi(policies=[{"name": "p", "metric": "psi", "warning": 9}], segments="city") == whole
    assert psi(bins={"x": 5}) == [None, whole[1]]
    assert psi(source={"table": None, "query": "SELECT * FROM log WHERE x > 0"}) == [None, None]
    assert psi() == whole


def test_refreshing_takes_what_the_warehouse_has_now(files):
    log = make_log(rows=30)
    files.run(log, **FIXED)
    files.write(since(log, 20))
    refused = driftline("refresh-baseline", files.file(**FIXED))
    assert (refused.returncode, "left as it is" in refused.stderr) == (1, True)
    assert find(files.run(since(log, 4), **FIXED), "row_count").baseline == 300
    assert "180 rows" in driftline("refresh-baseline", files.file(**FIXED)).stdout
    assert find(files.run(since(log, 20), **FIXED), "row_count").baseline == 180


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_training_table_is_every_models_baseline(warehouse, files, in_a_file):
    training = make_log(days=1, rows=500, seed=1)[["x", "city", "label"]]
    place = (files if in_a_file else warehouse).write(training, "training")
    log = make_log(days=1).assign(model=lambda log: log["id"] % 2)
    result = warehouse.run(log, as_of=day(1), baseline=place, columns={"model": "model"}, segments="city")
    expected = compare(training, log.query("model == 1 and city == 'Lima'"), numeric="x").drift
    lima = compare(training.query("city == 'Lima'"), log.query("model == 1 and city == 'Lima'"), numeric="x").drift
    assert (
        find(result, "psi", "x", model="1", segment={"city": "Lima"}).value
        == lima.loc["x", "psi"]
        != expected.loc["x", "psi"]
    )
    assert find(result, "psi", "label", model="0").value is not None
    assert find(result, "psi", "amount", model="0").reason == "the baseline has no rows"
    assert find(result, "accuracy", model="0").baseline is None


def test_a_baseline_table_may_be_dropped_once_it_is_kept(files):
    log, place = make_log(days=1), files.write(make_log(days=1, seed=1), "training")
    live = files.run(log, as_of=day(1), baseline=place)
    (files.folder / place["path"]).unlink()
    assert numbers(files.run(log, as_of=day(1), baseline=place)) == numbers(live)
    with pytest.raises(DataError, match="baseline: No file matches"):
        files.run(log, name="other", baseline=place)


def test_a_policy_can_name_a_second_baseline(files):
    log = make_log(days=60).assign(x=lambda log: log["x"] + log["id"] / 8000)
    rolling = {"name": "rolling", "metric": "psi", "warning": 0.5, "columns": "x"}
    policies = [rolling, rolling | {"name": "slide", "baseline": FIXED["baseline"]}]
    for rows in (log, since(log, 30)):
        result = files.run(rows, as_of=day(60), policies=policies, disable="all", explain="never")
        assert [one.subject.policy for one in result.breached] == ["slide"]


def test_a_snapshot_is_compared_with_the_one_before(warehouse):
    first, second = (make_log("data", days=1, seed=seed).drop(columns="ts") for seed in (1, 2))
    second["x"] = np.where(second["id"] % 2, second["x"], np.nan)
    snapshot = {"columns": {"timestamp": None}}
    assert find(warehouse.run(first, "data", as_of=day(1), **snapshot), "psi", "x").value is None
    for _ in range(2):
        result = warehouse.run(second, "data", as_of=day(3), **snapshot)
        assert numbers(result) == pytest.approx(numbers(compare(first, second, id="id", **OUTPUTS["data"])))
        assert [(one.subject.policy, one.subject.column) for one in result.breached] == [("nulls", "x")]
    with pytest.raises(DataError, match="as it is now"):
        warehouse.run(second, "data", as_of=day(1), **snapshot)
