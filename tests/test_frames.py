"""`compare` and `evaluate`."""

import subprocess
import sys

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

from monitor_core import ConfigError, DataError, compare, evaluate
from tests.support.logs import OUTPUTS, day, make_log, numbers

SETTINGS = {"id": "id", "timestamp": "ts", "segments": [{"name": "low", "where": "x < 0"}], **OUTPUTS["binary"]}


def sides():
    frames = [make_log(days=1, seed=seed) for seed in (1, 2)]
    return [frame.mask(pd.DataFrame(dict.fromkeys(frame, frame["id"] % 9 == 0))) for frame in frames]


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
        lambda frame: frame.astype(object).set_index(frame.index % 3),
        lambda frame: frame.astype(
            {"city": "category", "label": "category", "x": "Sparse[float]", "prediction": "float16"}
        ),
        lambda frame: pa.table(frame),
        lambda frame: pa.table(frame.assign(city=pa.array(frame["city"]).cast(pa.string_view()).to_pylist())).to_reader(
            16
        ),
        lambda frame: duckdb.connect().from_df(frame),
    ],
)
def test_any_backend_gives_the_same_numbers(convert):
    expected = compare(*sides(), **SETTINGS)
    assert numbers(compare(*map(convert, sides()), **SETTINGS)) == pytest.approx(numbers(expected))


def test_compare_leaves_its_frames_alone_and_draws_itself():
    before, now = sides()
    now = now.rename(columns={"amount": "<b>"}).assign(x=now["x"] * 10)
    untouched = now.copy()
    result = compare(before, now, **SETTINGS)
    pd.testing.assert_frame_equal(now, untouched)
    assert "x" in set(result.breaches["column"])
    assert result.profiles.loc[("", "x"), "max"] == now["x"].max()
    assert "rocauc" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_evaluate_gives_three_tables():
    result = evaluate({"y": list("aabc"), "p": list("abbb")}, task="multiclass", label="y", prediction="p")
    assert result.metrics.loc["accuracy", "value"] == 0.5
    assert result.confusion_matrix.loc["a"].to_dict() == {"a": 1, "b": 1, "c": 0}
    assert result.per_class.loc["b", ["precision", "recall"]].tolist() == [1 / 3, 1]
    assert pd.isna(result.per_class.loc["c", "precision"])
    assert "Confusion matrix" in result._repr_html_()


def test_a_prediction_can_come_from_the_scores():
    for task in ("binary", "multiclass"):
        log = make_log(task, days=1)
        derived = evaluate(log.drop(columns="prediction"), **OUTPUTS[task] | {"prediction": None})
        assert numbers(derived) == numbers(evaluate(log, **OUTPUTS[task]))


def test_mistakes_are_named():
    with pytest.raises(DataError, match="Did you mean 'label'"):
        evaluate(make_log(days=1), label="lable", score="score")
    with pytest.raises(ConfigError, match="task="):
        evaluate(make_log(days=1), label="label", prediction="prediction")
    with pytest.raises(ConfigError, match="name of a column"):
        evaluate(log := make_log(days=1), label=log["label"], score="score")
    with pytest.raises(ConfigError, match="Did you mean 'score'"):
        evaluate(log, label="label", scores="score")
    with pytest.raises(DataError, match="look like probabilities"):
        evaluate(log, task="binary", label="label", prediction="score")
    with pytest.raises(ConfigError, match="pandas frame or Arrow"):
        compare("a.csv", "b.csv")


def test_imports_stay_light(files):
    files.write(make_log(rows=5))
    code = f"""
import sys, monitor_core
loaded = lambda *names: print([name for name in names if name in sys.modules])
loaded("numpy", "pydantic")
monitor = monitor_core.load({str(files.file(explain="never"))!r})
loaded("numpy", "pyarrow", "sqlalchemy")
monitor_core.run(monitor, as_of="{day(30)}")
loaded("pandas", "scipy", "sklearn", "sqlglot", "alembic", "jinja2", "airflow")
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["[]"] * 3
