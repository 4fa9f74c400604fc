import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sklearn import metrics

import monitor_core
from monitor_core.errors import ConfigError
from monitor_core.store.database import Store
from monitor_core.store.schema.explanations import estimates as table
from tests.explain.test_causes import explained, only_model, sides
from tests.support.logs import day, find, make_log, on_day

WATCH = {"name": "early", "metric": "estimated_rocauc", "compare": "relative", "warning": 0.1}


def harder(log):
    """Only the rows that the model is unsure of."""
    return log[log["x"].abs() < 0.5]


def estimates(baseline, current, task="binary", **settings):
    return {one.metric: one for one in only_model(baseline, current.assign(label=None), task, **settings).estimates}


@pytest.mark.parametrize(
    "distort", [lambda p: p, lambda p: p**3, lambda p: 100 * p], ids=["true", "skewed", "0 to 100"]
)
def test_a_binary_estimate_follows_harder_traffic(distort):
    baseline, current = (side.assign(score=distort(side["score"])) for side in sides(rows=4000))
    current = harder(current)
    truths = {
        "rocauc": metrics.roc_auc_score(current["label"], current["score"]),
        "accuracy": metrics.accuracy_score(current["label"], current["prediction"]),
        "f1": metrics.f1_score(current["label"], current["prediction"]),
    }
    found = estimates(baseline, current)
    for name, truth in truths.items():
        assert found[name].value == pytest.approx(truth, abs=0.03)
        assert found[name].low < found[name].value < found[name].high < found[name].baseline - 0.08


def test_traffic_on_which_the_scores_mislead_is_known_by_its_features():
    baseline, current = sides(rows=4000)
    for side in (baseline, current):
        side.loc[side["city"] == "Pune", "label"] = 1
    current = current[current["city"] == "Pune"]
    assert estimates(baseline, current)["precision"].value > 0.92


def test_the_expected_confusion_matrix():
    baseline, current = sides("multiclass", rows=4000)
    current = harder(current)
    model = only_model(baseline, current.assign(label=None), "multiclass")
    truth = metrics.confusion_matrix(current["label"], current["prediction"], labels=model.classes)
    assert np.array(model.expected_confusion) == pytest.approx(truth, abs=0.03 * len(current))
    assert np.sum(model.expected_confusion, axis=0) == pytest.approx(truth.sum(axis=0))
    assert model.estimates[0].value == pytest.approx(np.trace(truth) / truth.sum(), abs=0.03)


def test_a_classifier_without_scores():
    baseline, current = (side.drop(columns="score") for side in sides())
    assert estimates(baseline, current, score=None)["accuracy"].value == pytest.approx(0.78, abs=0.02)


def test_a_regressions_estimate_follows_traffic_with_larger_errors():
    baseline, current = sides("regression", rows=3000)
    for side in (baseline, current):
        side["label"] += (side["label"] - side["prediction"]) * 4 * (side["city"] == "Kyiv")
    current = current[current["city"].isin(["Kyiv", "Pune"])]
    found = estimates(baseline, current, "regression")
    assert found["mae"].value == pytest.approx(
        metrics.mean_absolute_error(current["label"], current["prediction"]), rel=0.1
    )
    assert found["rmse"].value == pytest.approx(
        metrics.root_mean_squared_error(current["label"], current["prediction"]), rel=0.1
    )
    assert found["mae"].low > 1.3 * found["mae"].baseline


@pytest.mark.parametrize(("task", "metric"), [("binary", "rocauc"), ("regression", "mae")])
def test_about_nine_intervals_in_ten_hold_the_truth(task, metric):
    held = []
    for seed in range(25):
        result = explained(
            *sides(task, rows=150, seed=seed), task, numeric=[], disable="all", metrics=[f"estimated_{metric}"]
        )
        one = result.explanation.models[0].estimates[0]
        held.append(one.low <= find(result, metric).value <= one.high)
    assert 19 <= sum(held) < 25


def unlabelled_and_harder():
    log = make_log(rows=400)
    today = on_day(log, 29)
    return log.assign(label=log["label"].mask(today))[~today | (log["x"].abs() < 0.5)]


@pytest.mark.parametrize("explain", ["always", "never"])
def test_a_policy_watches_the_estimate_while_labels_are_awaited(files, explain):
    result = files.run(
        unlabelled_and_harder(), labels={"wait": "1 day"}, policies=[WATCH], disable="all", explain=explain
    )
    assert [(one.subject.policy, one.metric) for one in result.breached] == [("early", "estimated_rocauc")]
    assert find(result, "rocauc").value is None
    assert "an estimate; 90% interval" in find(result, "estimated_rocauc").note


def test_an_estimate_that_cannot_be_made_is_a_skipped_verdict(files, monkeypatch):
    settings = {"policies": [WATCH], "disable": "all"}
    result = files.run(make_log().assign(label=np.nan), **settings)
    assert (result.status, "settled label" in result.unjudged[0]["reason"]) == ("ok", True)
    monkeypatch.setattr("monitor_core.explain.measurements.estimate", lambda _: 1 / 0)
    assert files.run(make_log(), **settings).unjudged[0]["reason"] == "the estimate failed: ZeroDivisionError"


def test_early_labels_teach_nothing(files):
    """Only the quick outcomes have arrived, which are all positive."""
    log = make_log(rows=400)
    log["label"] = log["label"].mask((log["ts"] >= day(15)) & (log["label"] == 0))
    one = files.run(log, labels={"wait": "15 days"}, metrics=["estimated_precision"])
    assert find(one, "estimated_precision").value == pytest.approx(0.78, abs=0.03)


def test_an_estimate_is_never_shown_as_a_measured_value_and_outlasts_the_labels_arrival(files, tmp_path):
    result = files.run(unlabelled_and_harder(), labels={"wait": "1 day"})
    content = json.loads(json.dumps(result.as_json()))
    assert {one["metric"][:10] for one in content["explanation"]["models"][0]["estimates"]} == {"estimated_"}
    with closing(sqlite3.connect(tmp_path / "store.db")) as connection:
        assert connection.execute("SELECT value FROM driftline_results WHERE metric LIKE '%rocauc'").fetchall() == [
            (None,)
        ]
    assert files.run(make_log(rows=400), labels={"wait": "1 day", "enough": 1}).estimates.empty
    with Store() as store, store.reading() as connection:
        (stored,) = connection.execute(table.select().where(table.c.metric == "rocauc"))
    assert stored.estimate == result.explanation.models[0].estimates[0].value


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"policies": [WATCH | {"calibrate": True}]}, "plain levels"),
        ({"policies": [WATCH], "columns": {"label": None}}, "needs columns.label"),
        ({"custom_metrics": [{"name": "gap", "expression": "rocauc - estimated_rocauc"}]}, "no expression"),
    ],
)
def test_what_an_estimate_cannot_do_is_refused(files, settings, cause):
    with pytest.raises(ConfigError, match=cause):
        monitor_core.load(files.file(**settings))
