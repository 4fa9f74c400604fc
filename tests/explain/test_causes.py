"""Causes are planted, and must be found."""

import json

import numpy as np
import pandas as pd
import pytest

from monitor_core import compare
from tests.support.logs import OUTPUTS, make_log

TASKS = ["binary", "multiclass", "regression"]


def sides(task="binary", *, rows=1500, seed=0):
    return make_log(task, days=4, rows=rows, seed=seed), make_log(task, days=1, rows=rows, seed=seed + 100)


def explained(baseline, current, task="binary", **settings):
    roles = {"timestamp": "ts", "id": "id", **OUTPUTS[task]}
    return compare(baseline, current, task=task, explain=True, **roles | settings)


def only_model(*arguments, **settings):
    (model,) = explained(*arguments, **settings).explanation.models
    return model


def by_name(model, number):
    return {one.column: getattr(one, number) for one in model.features}


@pytest.mark.parametrize("task", [*TASKS, "data"])
def test_the_shifted_feature_ranks_first_and_an_ignored_one_has_no_impact(task):
    baseline, current = sides(task)
    result = explained(baseline, current.assign(amount=current["amount"] * 1.5), task)
    (model,) = result.explanation.models
    assert by_name(model, "drift_importance")["amount"] > 0.9
    # Half a standard deviation is 0.25 on this log scale, so the best possible AUC is 0.717.
    assert model.drift_score == pytest.approx(0.71, abs=0.04)
    assert not model.missing
    if task == "data":
        assert result.explanation.sentences[0].startswith("What most sets this window apart from its baseline: amount")
    else:
        assert by_name(model, "feature_impact") == pytest.approx({"x": 1, "amount": 0, "city": 0}, abs=0.02)
        assert model.surrogate_fit > (0.7 if task == "multiclass" else 0.95)
        assert result.explanation.sentences[0] == "The model hardly uses what drifted: amount."


def test_a_strong_drift_hides_no_other():
    baseline, current = sides("data")
    importance = by_name(
        only_model(baseline, current.assign(amount=current["amount"] * 100, city="Lima"), "data"), "drift_importance"
    )
    assert importance["amount"] > importance["city"] > 0.03 > importance["x"]


def test_a_change_in_how_two_features_go_together_is_found():
    baseline, current = sides("data")
    random = np.random.default_rng(0)
    baseline["y"], current["y"] = (
        sign * side["x"] + random.normal(size=len(side)) for sign, side in ((1, baseline), (-1, current))
    )
    model = only_model(baseline, current, "data")
    assert model.drift_score > 0.75
    assert {one.column for one in model.features[:2]} == {"x", "y"}


@pytest.mark.parametrize("task", TASKS)
def test_nothing_is_found_where_nothing_changed(task):
    for seed, rows in enumerate([30, 100, 400, 2000]):
        result = explained(*sides(task, rows=rows, seed=seed), task, disable="all")
        assert result.explanation.sentences == []
        assert result.hotspots.empty


def test_a_feature_that_went_null_still_matters():
    baseline, current = sides()
    result = explained(baseline, current.assign(x=np.nan, score=0.5, prediction=1))
    assert result.explanation.sentences[0].startswith("Drifted features that matter most to the model")
    assert by_name(result.explanation.models[0], "baseline_impact")["x"] > 0.95


@pytest.mark.parametrize("task", TASKS)
def test_the_broken_slice_is_the_first_hotspot(task):
    baseline, current = sides(task)
    pune = current["city"] == "Pune"
    current.loc[pune, "label"] = np.random.default_rng(0).permutation(current.loc[pune, "label"])
    first = only_model(baseline, current, task).hotspots[0]
    assert (first.kind, first.slice, first.columns) == ("performance", "city = Pune", ["city"])

    def loss(side):
        return (
            (side["label"] - side["prediction"]).abs() if task == "regression" else side["label"] != side["prediction"]
        )

    assert (first.share, first.value) == pytest.approx((pune.mean(), loss(current)[pune].mean()))
    assert first.contribution == pytest.approx(1, abs=0.3)
    assert first.mix < 0.1


def test_a_slice_of_two_conditions():
    baseline, current = sides("regression")
    current.loc[(current["city"] == "Oslo") & (current["amount"] > 25), "label"] += 8
    first = only_model(baseline, current, "regression").hotspots[0]
    city, amount = sorted(first.slice.split(" and "), reverse=True)
    assert city == "city = Oslo"
    assert float(amount.removeprefix("amount > ")) == pytest.approx(25, abs=1.5)


def test_a_shift_in_the_mix_is_told_from_a_change_within():
    baseline, current = sides("regression", rows=3000)
    for side in (baseline, current):
        side.loc[side["city"] == "Kyiv", "label"] += 6
    current = current[(current["city"] == "Kyiv") | (current["id"] % 4 == 0)]
    result = explained(baseline, current, "regression")
    first = result.explanation.models[0].hotspots[0]
    assert (first.slice, first.mix > 0.9) == ("city = Kyiv", True)
    assert "mostly as a shift in the mix" in result.explanation.sentences[1]


def test_drift_is_traced_to_its_slice():
    baseline, current = sides("data")
    current.loc[current["city"] == "Lima", "amount"] = None
    first = only_model(baseline, current, "data").hotspots[0]
    assert (first.slice, first.measure) == ("city = Lima", "share of rows where amount is missing")
    assert (first.baseline, first.value, first.contribution) == pytest.approx((0, 1, 1))


def test_a_feature_that_drifts_along_is_no_slice():
    baseline, current = sides("data")
    current["x"] += 0.7
    baseline["twin"], current["twin"] = baseline["x"] * 2, current["x"] * 2
    assert only_model(baseline, current, "data").hotspots == []


def test_a_segment_that_is_no_feature_can_be_the_slice():
    baseline, current = sides("regression")
    current.loc[current["city"] == "Pune", "label"] += 5
    model = only_model(baseline, current, "regression", numeric=["x"], segments=["city"])
    assert model.hotspots[0].slice == "city = Pune"


@pytest.mark.parametrize("settings", [{"redact": ["city", "amount"]}, {}], ids=["declared", "inferred"])
def test_redacted_values_are_never_quoted(settings):
    baseline, current = (side.assign(city=side["city"] + "@example.com") for side in sides("regression"))
    current.loc[current["id"] % 3 == 0, "city"] = "Pune@example.com"
    current.loc[current["city"] == "Pune@example.com", "label"] += 5
    current["amount"] *= 3
    text = json.dumps(explained(baseline, current, "regression", **settings).explanation.as_json())
    assert "example.com" not in text
    assert not settings or not any(f"amount {sign}" in text for sign in "<>")


def test_a_rare_value_is_never_quoted():
    baseline, current = sides("regression", rows=100)
    current.loc[:3, ["city", "label"]] = "Tiny", 1000
    assert "Tiny" not in json.dumps(explained(baseline, current, "regression").explanation.as_json())


def test_each_model_has_its_own_causes():
    def both(side):
        other = side.assign(model="b", prediction=side["amount"], label=side["amount"] + side["x"])
        return pd.concat([side.assign(model="a"), other])

    result = explained(*map(both, sides("regression")), "regression", model="model")
    assert result.importance.groupby("model")["column"].first().to_dict() == {"a": "x", "b": "amount"}


def test_a_thousand_features():
    random = np.random.default_rng(0)
    baseline, current = (pd.DataFrame(random.normal(size=(600, 1000))).add_prefix("f") for _ in range(2))
    current["f900"] += 1
    baseline, current = (side.assign(prediction=3 * side["f500"] + side["f7"]) for side in (baseline, current))
    (model,) = compare(baseline, current, task="regression", prediction="prediction", explain=True).explanation.models
    assert [one.column for one in model.features[:2]] == ["f500", "f7"]
    assert by_name(model, "drift_importance")["f900"] > 0.8


def test_a_surrogate_that_cannot_follow_the_model_says_so():
    model = only_model(*sides(), numeric=["amount"])
    assert "reproduces only" in model.missing["impact"]
    assert by_name(model, "feature_impact") == {"amount": None}


def test_impact_from_the_models_own_function():
    model = only_model(*sides(), predict=lambda rows: 3 * rows["x"] + (rows["city"] == "Oslo"))
    # Shuffling moves a standard normal by 2 / sqrt(pi), and a flag that is set in 40% of rows by 2 x 0.4 x 0.6.
    x, city = 3 * 2 / np.sqrt(np.pi), 0.48
    assert by_name(model, "feature_impact") == pytest.approx(
        {"x": x / (x + city), "city": city / (x + city), "amount": 0}, abs=0.02
    )
    assert (model.impact_from, model.surrogate_fit) == ("function", None)


@pytest.mark.parametrize("task", TASKS)
def test_awkward_columns_cost_no_part(task):
    def awkward(side):
        even = side["id"] % 2 == 0
        return side.assign(
            empty=None,
            same=5,
            huge=np.where(even, 1e308, -1e308),
            endless=np.where(even, np.inf, 1),
            flag=even,
            tiny=side["x"] * 1e-320,
        )

    result = explained(*map(awkward, sides(task, rows=200)), task)
    assert not result.explanation.models[0].missing
    json.dumps(result.as_json(), allow_nan=False)


def test_frames_are_explained_on_request_only_and_alike_each_time():
    baseline, current = sides(rows=200)
    assert compare(baseline, current, score="score").explanation is None
    assert explained(baseline, current).explanation == explained(baseline, current).explanation
