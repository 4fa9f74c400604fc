"""Properties that hold for every metric in the registry."""

import json
import math

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor_core import compare
from monitor_core.metrics.registry import BUILT_IN
from tests.support.logs import numbers

seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None)
each_task = pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])


def frames(task):
    """Few distinct values, so that ties, nulls, one class and one row all come up."""
    output = {"binary": [0, 1], "multiclass": [0, 1, 2], "regression": [0.0, -1.5, 2.0, 0.1]}[task]
    score = st.sampled_from([None, 0.0, 0.25, 0.5, 1.0])
    row = {
        "x": st.sampled_from([None, math.inf, -1.0, 0.0, 0.1, 7.0]),
        "c": st.sampled_from([None, "a", "b", ""]),
        "y": st.sampled_from([None, *output]),
        "p": st.sampled_from([None, *output]),
        **{f"s{name}": score for name in range(3)},
    }
    return st.lists(st.fixed_dictionaries(row), min_size=1, max_size=25).map(
        lambda rows: pd.DataFrame(rows, dtype=object)
    )


def measure(task, before, now, names=(0, 1, 2)):
    own = {
        "binary": {"score": "s1", "positive_class": names[1]},
        "multiclass": {"score": {name: f"s{at}" for at, name in enumerate(names)}, "positive_class": names[1]},
        "regression": {},
    }[task]
    asked = [metric.name for metric in BUILT_IN if metric.on_request and task in metric.tasks]
    return compare(
        before, now, task=task, label="y", prediction="p", numeric="x", categorical="c", metrics=asked, **own
    )


def same(one, other):
    return numbers(one) == pytest.approx(numbers(other), rel=1e-9, abs=1e-12)


@each_task
@seeded
@given(data=st.data())
def test_each_has_a_finite_value_or_a_reason(task, data):
    result = measure(task, data.draw(frames(task)), data.draw(frames(task)))
    assert {one.metric for one in result.values} == {metric.name for metric in BUILT_IN if task in metric.tasks}
    assert all((one.value is None) == bool(one.reason) for one in result.values)
    json.dumps(result.as_json(), allow_nan=False)


@each_task
@seeded
@given(data=st.data())
def test_row_order_does_not_matter(task, data):
    before, now = data.draw(frames(task)), data.draw(frames(task))
    shuffled = (side.sample(frac=1, random_state=1) for side in (before, now))
    assert same(measure(task, before, now), measure(task, *shuffled))


@pytest.mark.parametrize(
    ("task", "labels", "predictions"),
    [
        ("binary", ["0", "1"], [0.0, 1.0]),
        ("binary", [False, True], ["0.0", "TRUE"]),
        ("binary", ["stay", "churn"], ["stay", "churn"]),
        ("multiclass", ["z", "y", "x"], ["z", "y", "x"]),
    ],
)
@seeded
@given(data=st.data())
def test_the_spelling_of_classes_does_not_matter(task, labels, predictions, data):
    sides = data.draw(frames(task)), data.draw(frames(task))
    respelled = (
        side.assign(y=side["y"].map(dict(enumerate(labels))), p=side["p"].map(dict(enumerate(predictions))))
        for side in sides
    )
    assert same(measure(task, *sides), measure(task, *respelled, names=labels))


@each_task
@seeded
@given(data=st.data())
def test_unlabelled_rows_change_no_performance(task, data):
    now, more = data.draw(frames(task)), data.draw(frames(task)).assign(y=None)
    plain, padded = (measure(task, now, side).metrics["value"].iloc[2:] for side in (now, pd.concat([now, more])))
    pd.testing.assert_series_equal(plain, padded)


@each_task
@seeded
@given(data=st.data())
def test_a_window_does_not_differ_from_itself(task, data):
    frame = data.draw(frames(task))
    for one in measure(task, frame, frame).values:
        if one.value is not None and BUILT_IN[one.metric].family == "drift":
            assert one.value == (1 if one.metric == "chi2_p" else 0), one
        assert not one.delta, one
