import shutil
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

from monitor_core import ConfigError, evaluate, history
from tests.support.logs import OUTPUTS, day, driftline, find, json_lines, make_log, on_day

EXAMPLES = Path(__file__).parents[2] / "examples"


def with_expressions(**expressions):
    custom = [{"name": name, "expression": text} for name, text in expressions.items()]
    return evaluate(make_log(days=1), **OUTPUTS["binary"], custom_metrics=custom).metrics


def test_expressions_reach_awkward_names_other_names_and_each_other():
    table = with_expressions(a="sqrt(b) + 1e-3", b="max(for, macro[f1]) * -TPR ** 2 * -1", c="average_precision")
    value = table["value"]
    assert value["b"] == pytest.approx(max(value["for"], value["macro[f1]"]) * value["recall"] ** 2)
    assert value["a"] == pytest.approx(value["b"] ** 0.5 + 0.001)
    assert value["c"] == value["average_precision"]


@pytest.mark.parametrize("text", ["tp / (fp - fp)", "log(0)", "9 ** 9 ** 9", "(-f1) ** 0.5", "min()", "1e308 * 10"])
def test_an_expression_with_no_value_is_undefined(text):
    assert with_expressions(odd=text).loc["odd", "reason"]


@pytest.mark.parametrize(
    ("expressions", "message"),
    [
        ({"a": "b", "b": "a + 1"}, "depend on each other"),
        ({"a": "acuracy"}, "Did you mean 'accuracy'"),
        ({"a": "psi"}, "not a metric of a model"),
        ({"a": "__import__('os')"}, "may hold only"),
        ({"a": "f1.real"}, "may hold only"),
        ({"a": "[f1] * 9"}, "may hold only"),
        ({"a": "f1 +"}, "not an expression"),
        ({"f1": "1"}, "already a metric"),
    ],
)
def test_bad_expressions_are_refused(expressions, message):
    with pytest.raises(ConfigError, match=message):
        with_expressions(**expressions)


def test_a_function_works_in_segments_policies_and_history(files):
    shutil.copy(EXAMPLES / "my_metrics.py", files.folder)
    log = make_log(rows=600)
    result = files.run(
        log,
        segments=["city"],
        custom_metrics=[{"name": "top", "function": "my_metrics:top_auc", "params": {"share": 0.5}, "aliases": "t"}],
        policies=[{"name": "floor", "metric": "t", "warning": 0.99, "segments": "city=Oslo"}],
    )
    rows = log[on_day(log, 29) & (log["city"] == "Oslo")]
    rows = rows[rows["score"] >= rows["score"].median()]
    measured = find(result, "top", segment={"city": "Oslo"})
    assert measured.value == pytest.approx(roc_auc_score(rows["label"], rows["score"]))
    assert measured.degradation == pytest.approx((measured.baseline - measured.value) / measured.baseline)
    assert [(one.subject.policy, one.value) for one in result.breached] == [("floor", measured.value)]
    assert len(history("test", metric="top")) == 5


def test_a_function_that_raises_or_prints_spoils_nothing_else(files):
    (files.folder / "mine.py").write_text("def loud(frame):\n    print('hello')\n    return frame['nope']\n")
    files.write(make_log())
    file = files.file(custom_metrics=[{"name": "loud", "function": "mine:loud"}])
    (line,) = json_lines(driftline("run", file, "--as-of", day(30), "--json"))
    reasons = {one["metric"]: one["reason"] for one in line["measurements"] if one["column"] is None}
    assert reasons["loud"] == "mine:loud raised KeyError: 'nope'"
    assert reasons["rocauc"] is None


def test_a_function_that_does_not_exist_is_named(files):
    with pytest.raises(ConfigError, match="nowhere:f"):
        files.run(make_log(), custom_metrics=[{"name": "f", "function": "nowhere:f"}])


def test_metrics_that_are_off_or_do_not_suit_are_left_out():
    custom = [
        {"name": "off", "expression": "1", "enabled": False},
        {"name": "other_task", "expression": "1", "tasks": "regression"},
        {"name": "scored", "expression": "1", "needs_scores": True},
        {"name": "hidden", "expression": "1", "hidden": True},
    ]
    table = evaluate(make_log(days=1), task="binary", label="label", prediction="prediction", custom_metrics=custom)
    assert {one["name"] for one in custom} & set(table.metrics.index) == {"hidden"}


def test_an_expression_over_another_tasks_metrics_says_so():
    assert "is for regression" in with_expressions(spread="rmse / mae").loc["spread", "reason"]
