"""The policies that users write."""

import numpy as np
import pandas as pd
import pytest

from monitor_core.errors import ConfigError
from tests.policy.test_defaults import days_of, spoil, wandering
from tests.support.logs import day, make_log, on_day


def only(**policy):
    return {"disable": "all", "policies": [{"name": "own", **policy}]}


def accurate(now, before=0.8):
    log = make_log(rows=100)
    right = log["id"] % 100 < 100 * np.where(on_day(log, 29), now, before) - 0.5
    return log.assign(label=log["prediction"].where(right, 1 - log["prediction"]))


@pytest.mark.parametrize(
    ("now", "policy", "expected"),
    [
        (0.71, {"warning": 0.7, "critical": 0.6}, (None, 0.71, 0.7)),
        (0.7, {"warning": 0.7, "critical": 0.6}, ("warning", 0.7, 0.7)),
        (0.6, {"warning": 0.7, "critical": 0.6}, ("critical", 0.6, 0.6)),
        (0.6, {"compare": "absolute", "critical": 0.2}, ("critical", 0.2, 0.2)),
        (0.72, {"compare": "relative", "warning": 0.1}, ("warning", 0.1, 0.1)),
        (1.0, {"compare": "relative", "warning": 0.1}, (None, -0.25, 0.1)),
        (1.0, {"above": 0.99}, ("warning", 1.0, 0.99)),
    ],
)
def test_a_level_is_crossed_when_it_is_reached(play, now, policy, expected):
    verdict = play.night(accurate(now), **only(metric="Accuracy", **policy)).on("own")
    assert (verdict.severity, verdict.value, verdict.threshold) == pytest.approx(expected)
    assert verdict.change == f"accuracy 0.8 to {now:g}"


def test_any_error_is_worse_than_none(play):
    log = make_log("regression")
    log["label"] = log["prediction"] + 2 * on_day(log, 29)
    verdict = play.night(log, "regression", **only(metric="mae", compare="relative", critical=5)).on("own")
    assert (verdict.severity, verdict.value, verdict.change) == ("critical", None, "mae 0 to 2")


def test_a_count_is_compared_with_one_window_of_the_baseline(play):
    log = make_log()
    policy = only(metric="row_count", compare="relative", direction="below", warning=0.5)
    assert play.night(log, **policy).on("own").value == 0
    assert play.night(log[log["id"] < 29 * 200 + 8], **policy).on("own").change == "row_count 200 to 8"


def test_performance_counts_labelled_rows(play):
    log = spoil(accurate(0.1), "label", lambda values: values.mask(np.arange(100) >= 19))
    assert play.night(log, **only(metric="accuracy", warning=0.7)).on("own").skipped
    assert play.night(log, **only(metric="accuracy", warning=0.7, min_rows=19)).on("own").severity


def test_label_drift_waits_for_the_labels(play):
    log = spoil(make_log(), "label", lambda values: values.where(values == 1))
    settings = only(metric="psi", columns=["label", "x"], warning=0.2) | {"labels": {"wait": "2 days"}}
    night = play.night(log, now=30, **settings)
    assert (night.on("own", "label").skipped, night.on("own", "x").skipped) == ("waiting for labels", None)


def test_columns_default_to_the_features_that_suit(play):
    night = play.night(make_log(), **only(metric="mean", above=10, consecutive=3))
    assert {one.subject.column: (one.severity, one.consecutive) for one in night} == {
        "x": (None, 3),
        "amount": ("warning", 3),
    }


@pytest.mark.parametrize(("column", "reason"), [("amont", "Did you mean 'amount'?"), ("city", "is categorical")])
def test_a_column_that_cannot_be_judged_is_not_in_order(play, column, reason):
    verdict = play.night(make_log(), **only(metric="mean", above=10, columns=column)).on("own", column)
    assert verdict.severity == "warning"
    assert reason in verdict.change


def test_aggregates(play):
    log = spoil(make_log(), "x", lambda values: values + 1)
    each = {one.subject.column: one.value for one in play.night(log, **only(metric="psi", warning=0.2))}

    def value(**policy):
        return play.night(log, **only(metric="psi", warning=0.2, **policy)).on("own").value

    assert value(aggregate="mean") == pytest.approx(sum(each.values()) / 3)
    assert value(weights={"x": 3, "city": 0}) == pytest.approx((3 * each["x"] + each["amount"]) / 4)
    assert value(aggregate="share", column_threshold=0.2) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("segments", "expected"),
    [([], 1), ("city", 4), ("city=Oslo", 1), ("high", 1), (["high", "city=Lima"], 2), ("all", 6)],
)
def test_segments_are_judged_when_named(play, segments, expected):
    night = play.night(
        make_log(),
        segments=["city", {"name": "high", "where": "x > 0"}],
        **only(metric="accuracy", warning=0.99, segments=segments, min_rows=5),
    )
    assert sum(bool(one.severity) for one in night) == len(night) == expected
    assert any(not one.subject.segment for one in night) == (segments in ([], "all"))


def test_models_are_judged_when_named(play):
    log = pd.concat(make_log().assign(model=name) for name in "ab")
    night = play.night(log, columns={"model": "model"}, **only(metric="accuracy", warning=0.99, models=["b", "c"]))
    assert {one.subject.model: one.severity for one in night} == {"b": "warning", "c": None}
    assert night.on("own", model="c").skipped


def test_a_fixed_baseline_catches_a_slow_slide(play):
    log = make_log(days=90)
    log["x"] += days_of(log) / 60
    slide = {"name": "slide", "metric": "psi", "calibrate": True, "baseline": {"start": day(0), "end": day(14)}}
    assert play.night(log, on=89, policies=[slide]).breaches == {("slide", "x")}


def test_a_policy_replaces_the_default_of_its_name_and_disable_removes_one(play):
    night = play.night(make_log(), policies=[{"name": "drift", "metric": "js", "warning": 0.9}], disable=["volume"])
    assert {one.metric for one in night if one.subject.policy == "drift"} == {"js"}
    assert "volume" not in {one.subject.policy for one in night}


@pytest.mark.parametrize("metric", ["psi", "js", "ks", "wasserstein", "mean", "p50"])
def test_calibration_quiets_ordinary_windows_only(play, metric):
    policy = {"metric": metric, "columns": "x", "warning": 0.1, "critical": 0.2}
    policy |= {"compare": "absolute"} if metric in ("mean", "p50") else {}
    log = spoil(wandering(make_log(days=41), 0.5), "x", lambda values: values + 4, 40)
    literal, calibrated = (
        [night.on("own", "x").severity for night in play.nights(log, 28, 40, **only(**policy, calibrate=calibrate))]
        for calibrate in (False, True)
    )
    assert sum(map(bool, literal)) > 6
    assert calibrated == [None] * 12 + ["critical"]


@pytest.mark.parametrize("previous", [28, 1])
@pytest.mark.parametrize("metric", ["rocauc", "f1", "recall", "macro[f1]", "logloss", "brier", "fp"])
def test_calibrated_performance(play, metric, previous):
    log = spoil(make_log(days=41), "label", lambda values: 1 - values, 40)
    policy = only(metric=metric, compare="relative", warning=0.01, calibrate=True)
    nights = play.nights(log, 28, 40, baseline={"previous": previous}, **policy)
    assert [night.on("own").severity for night in nights] == [None] * 12 + ["warning"]


@pytest.mark.parametrize(
    ("policy", "column", "change"),
    [
        ({"metric": "psi", "warning": 0.2}, "x", lambda values: values + 1.5),
        ({"metric": "psi", "warning": 0.2, "aggregate": "mean"}, "x", lambda values: values + 1.5),
        ({"metric": "rocauc", "compare": "relative", "warning": 0.2}, "label", lambda values: values.to_numpy()[::-1]),
    ],
)
def test_a_literal_breach_that_the_baseline_absorbs_has_not_recovered(play, policy, column, change):
    settings = only(**policy) | {"baseline": {"previous": 7}}
    play.nights(spoil(make_log(rows=500), column, change, 10, 29), 9, 29, **settings)
    assert {kind for _, kind, _ in play.events} == {"opened", "new_normal"}
    play.nights(spoil(make_log(rows=500), column, change, 10), 9, 12, **settings)
    assert play.events == [("own", "opened", 10), ("own", "recovered", 11)]


@pytest.mark.parametrize("previous", [28, 1])
@pytest.mark.parametrize(
    "policy",
    [
        {"metric": "psi", "warning": 0.1},
        {"metric": "ks", "warning": 0.1},
        {"metric": "rocauc", "compare": "relative", "warning": 0.05},
        {"metric": "accuracy", "critical": 0.72},
    ],
    ids=lambda policy: policy["metric"],
)
def test_advice_on_a_level_within_the_noise(play, policy, previous):
    baseline = {"previous": previous}
    (advice,) = play.advice(make_log(rows=40), baseline=baseline, **only(**policy))
    assert "'own'" in advice
    assert "calibrate: true" in advice
    assert not play.advice(make_log(rows=4000), baseline=baseline, **only(**policy))
    assert not play.advice(make_log(rows=40), baseline=baseline, **only(**policy, calibrate=True))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (only(metric="psi"), "Give a warning or a critical level"),
        (only(metric="psi", warning=0.3, critical=0.2), "Swap them"),
        (only(metric="accuracy", warning=0.6, critical=0.7), "lower is worse"),
        (only(metric="mean", warning=3), "direction: above"),
        (only(metric="mean", above=3, below=1), "one direction"),
        (only(metric="psi", compare="relative", warning=0.1), "already a comparison"),
        (only(metric="rocauc", compare="absolute", warning=-0.1), "minus sign"),
        (only(metric="rocauc", warning=0.6, columns="x"), "whole model"),
        (only(metric="psi", warning=30, aggregate="share", column_threshold=0.2), "0.3 for 30%"),
        (only(metric="psi", warning=0.3, aggregate="share"), "column_threshold"),
        (only(metric="psi", warning=0.1, models="a"), "columns.model"),
        (only(metric="psi", warning=0.1, segments="cty") | {"segments": "city"}, "Did you mean 'city'"),
        (only(metric="psi", warning=0.1, columns="y") | {"columns": {"numeric": ["x"]}}, "'y' is not measured"),
        (only(metric="mean", above=1, columns="x") | {"columns": {"redact": ["x"]}}, "redacted"),
        ({"policies": [{"name": "a", "metric": "psi", "warning": 1}] * 2}, "2 are named 'a'"),
        ({"disable": "volumes"}, "Did you mean 'volume'"),
        ({"sensitivity": "loud"}, "sensitivity"),
    ],
)
def test_mistakes_in_the_file(files, settings, message):
    with pytest.raises(ConfigError, match=message):
        files.monitor(**settings)


def test_a_policy_on_the_number_of_rows_speaks_for_an_empty_window_if_nothing_else_does(play):
    policy = {"name": "enough", "metric": "row_count", "direction": "below", "critical": 10}
    assert play.night(make_log(days=29), policies=[policy], disable="all").breaches == {("enough", None)}
    assert play.night(make_log(days=29), policies=[policy]).breaches == {("no_data", None)}


def test_a_rare_segment_is_named_in_no_verdict(play):
    log = make_log()
    log.loc[len(log) - 1, "city"] = "Rareville"
    policy = {"name": "enough", "metric": "row_count", "below": 10, "segments": "all"}
    assert "Rareville" not in str(play.night(log, segments="city", policies=[policy]))
