"""Small inputs of the kinds that break monitors: data, types and classes."""

import sqlite3
import uuid
import zlib
from contextlib import closing
from decimal import Decimal

import numpy as np
import pandas as pd
import psycopg
import pyarrow as pa
import pytest

from monitor_core import ConfigError, DataError, compare, evaluate, history, run
from tests.support.logs import START, day, find, make_log, on_day


def two_days(before, now, name="v"):
    times = [START + pd.Timedelta(days=28)] * len(before) + [START + pd.Timedelta(days=29)] * len(now)
    return pd.DataFrame({"id": range(len(times)), "ts": times, name: [*before, *now]})


def breaching(result):
    return {(one.subject.policy, one.subject.column) for one in result.breached}


@pytest.mark.parametrize(
    ("before", "now", "expected"),
    [
        (["a"] * 50 + ["b"] * 50, ["a"] * 100, {"psi": 4.6043, "js": 0.5579}),
        (["a"] * 99_999 + ["b"], ["a"] * 99_999 + ["c"], {"psi": 0}),
        ([5] * 50, [5] * 50, {"psi": 0, "js": 0}),
        ([5] * 50, [0] * 50, {"js": 1}),
        ([5] * 50, [9] * 50, {"js": 1}),
        (["a"] * 500 + ["b"] * 500, ["a"] * 25 + ["b"] * 25 + [None] * 950, {"psi": 11.5461, "null_rate": 0.95}),
        ([None] * 50, [1.0] * 50, {"js": 1, "null_rate": 0}),
        ([1.0] * 50, [None] * 50, {"js": 1, "null_rate": 1}),
    ],
)
def test_drift_of_awkward_columns(warehouse, before, now, expected):
    result = warehouse.run(two_days(before, now), "data", explain="never")
    assert {name: find(result, name, "v").value for name in expected} == pytest.approx(expected, abs=5e-5)
    if expected.get("psi") == 0:
        assert not result.breached
    if expected.get("null_rate"):
        assert ("nulls", "v") in breaching(result)


def test_a_fall_from_a_crowded_maximum_shows():
    result = compare({"v": [*np.linspace(0, 9, 50), *[10] * 950]}, {"v": [9.9] * 1000})
    assert find(result, "js", "v").value > 0.8


def test_an_empty_window_is_no_data(warehouse):
    result = warehouse.run(make_log(days=29, rows=30))
    assert (result.status, breaching(result)) == ("no_data", {("no_data", None)})
    assert find(result, "psi", "x").reason == "the window has no rows"


def test_a_table_with_no_rows_at_all_is_no_data(warehouse):
    assert warehouse.run(make_log(days=1).head(0), segments=["city"]).status == "no_data"


def test_an_empty_baseline_leaves_only_comparisons_undefined(warehouse):
    result = warehouse.run(make_log(days=1), as_of=day(1))
    assert result.status == "ok"
    assert find(result, "mean", "x").value is not None
    assert find(result, "rocauc").value > 0.7
    assert (find(result, "rocauc").baseline, find(result, "rocauc").delta) == (None, None)
    assert {find(result, *key).reason for key in [("psi", "x"), ("unseen_share", "city")]} == {
        "the baseline has no rows"
    }


def test_many_categories_have_bounded_bins_and_storage(files):
    log = two_days(np.arange(500_000), np.arange(500_000, 1_000_000), "key").assign(zip=lambda log: log["id"] % 300)
    result = files.run(log, "data", columns={"categorical": ["key", "zip"]}, explain="never")
    assert [find(result, "unique", name).value for name in ("key", "zip")] == [500_000, 300]
    assert len(result.histogram("key")) == len(result.histogram("zip")) == 52
    assert result.value_counts("key")["count"].tolist() == [1] * 1000 + [499_000]
    assert (files.folder / "store.db").stat().st_size < 500_000


def test_arrow_types_count_as_their_plain_types(warehouse_of):
    table = pa.table(
        {
            "ts": pa.array([START] * 2, pa.timestamp("ms", "UTC")),
            "decimal": pa.array([Decimal("2.0"), Decimal("0.18781")], pa.decimal128(10, 5)),
            "small": pa.array([None, 3], pa.uint8()),
            "single": pa.array([0.5, 1.5], pa.float32()),
            "uuid": pa.array([uuid.UUID(int=1).bytes] * 2, pa.uuid()),
            "enum": pa.array(["a", "b"]).dictionary_encode(),
            "flag": [True, None],
            "nothing": [None, None],
            "list": [[1], [2]],
            "blob": [b"a", b"b"],
            "nested": [{"a": 1}, {"a": 2}],
        }
    )
    for kind in ("parquet", "duckdb"):
        result = warehouse_of(kind).run(table, "data", as_of=day(1), columns={"id": None})
        assert find(result, "std", "decimal").value == pytest.approx(1.28141, abs=1e-5)
        assert [find(result, "mean", name).value for name in ("small", "single")] == [3, 1]
        assert [find(result, "unique", name).value for name in ("uuid", "enum", "flag")] == [1, 2, 1]
        assert find(result, "null_rate", "nothing").value == 1
        assert any("blob, list, nested" in note for note in result.notes)
        with pytest.raises(DataError, match="'list'"):
            warehouse_of(kind).run(table, "data", name="other", columns={"id": None, "categorical": ["list"]})


def test_postgresql_types_count_as_their_plain_types(warehouse_of):
    warehouse = warehouse_of("postgresql")
    with psycopg.connect(warehouse.url) as connection:
        connection.execute("""
            CREATE TYPE mood AS ENUM ('up', 'down');
            CREATE TABLE log (id uuid, ts date, n numeric(10, 5), u uuid, m mood, c char(4), j jsonb, a int[], b bytea);
            INSERT INTO log SELECT gen_random_uuid(), '2024-03-01', n, gen_random_uuid(), 'up', 'ab', '{}', '{1}', 'x'
            FROM (VALUES (2.0), (0.18781)) AS given (n)""")
    result = run(warehouse.monitor("data", source={"table": "Public.LOG"}, segments="c"), as_of=day(1))
    assert find(result, "std", "n").value == pytest.approx(1.28141, abs=1e-5)
    assert [find(result, "unique", name, segment={"c": "ab"}).value for name in "um"] == [2, 1]
    assert any("a, b, j" in note for note in result.notes)


def test_sqlite_columns_that_mix_types(warehouse_of):
    warehouse = warehouse_of("sqlite")
    with closing(sqlite3.connect(warehouse.folder / "warehouse.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE log (id, ts DATETIME, blanks REAL, flag BOOLEAN, doc JSON)")
        connection.executemany("INSERT INTO log VALUES (1, '2024-03-01 10:00', ?, 1, '{}')", [(1,), ("",), (2.5,)] * 4)
    result = run(warehouse.monitor("data"), as_of=day(1))
    assert (find(result, "mean", "blanks").value, find(result, "null_count", "blanks").value) == (1.75, 4)
    assert result.value_counts("flag")["value"].tolist() == ["true"]
    assert any("doc" in note for note in result.notes)


@pytest.mark.parametrize("listed", [{}, {"numeric": ["x", "amount"], "categorical": ["city"]}])
def test_a_feature_that_goes_or_changes_type_is_a_schema_breach(warehouse, listed):
    log = make_log(rows=30)
    assert warehouse.run(log, as_of=day(29), columns=listed).status == "ok"
    result = warehouse.run(log.drop(columns="x").assign(amount="a lot"), columns=listed)
    assert breaching(result) == {("schema", "x"), ("schema", "amount")}
    assert find(result, "mean", "amount").reason == "it should hold numbers, but has text like 'x xxx'"
    assert find(result, "psi", "city").value is not None


def test_one_class_throughout():
    table = evaluate(
        {"y": [0, 0, 0], "p": [0, 0, 0], "s": [0.1, 0.2, 0.3]}, label="y", prediction="p", score="s"
    ).metrics
    assert table.loc[["tn", "accuracy"], "value"].tolist() == [3, 1]
    assert table.loc[["precision", "recall", "rocauc", "mcc"], "reason"].notna().all()


@pytest.mark.parametrize("positive", [1, True, "1", 1.0])
def test_spellings_of_one_class_meet(warehouse, positive):
    log = two_days([], ["1", "0", "1"], "label").assign(prediction=[1.0, 0.0, 0.0])
    result = warehouse.run(log, columns={"score": None}, positive_class=positive)
    assert [find(result, name).value for name in ("tp", "tn", "fn")] == [1, 1, 1]


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_labels_and_predictions_of_different_classes_are_an_error(task):
    with pytest.raises(DataError, match=r"\{no, yes\}.*\{0, 1\}"):
        evaluate({"y": ["yes", "no"], "p": [0, 1]}, task=task, label="y", prediction="p")


def test_scores_that_are_not_probabilities():
    table = evaluate({"y": [0, 1, 1], "s": [10, 90, 55]}, label="y", score="s", threshold=50).metrics
    assert table.loc[["rocauc", "accuracy"], "value"].tolist() == [1, 1]
    assert table.loc[["logloss", "brier"], "reason"].str.contains("not probabilities").all()


def test_degradation_from_a_negative_or_zero_baseline():
    def regression(before, now, **settings):
        sides = ({"y": [0.0, 2.0] * 10, "p": predictions * 10} for predictions in (before, now))
        return compare(*sides, task="regression", label="y", prediction="p", **settings)

    r2 = find(regression([0, 2 + 3**0.5], [0, 4]), "r2_score")
    assert (r2.baseline, r2.value, r2.degradation) == pytest.approx((-0.5, -1, 1))
    result = regression(
        [0, 2], [2, 4], policies=[{"name": "mae", "metric": "mae", "compare": "relative", "warning": 1}]
    )
    assert find(result, "mae").degradation is None
    assert ("mae", None) in breaching(result)


def test_eight_rows_are_measured_but_not_judged(files):
    log = make_log()
    log = log[~on_day(log, 29) | (log["id"] % 25 == 0)]
    policies = [
        {"name": "psi", "metric": "psi", "warning": 0.01},
        {"name": "floor", "metric": "accuracy", "warning": 1},
    ]
    result = files.run(log, policies=policies, disable="volume")
    assert (find(result, "row_count").value, result.status) == (8, "ok")
    assert find(result, "psi", "x").value > 0.01
    assert {"psi", "floor"} <= {one["policy"] for one in result.unjudged if "too few" in one["reason"]}


def test_awkward_column_names(warehouse):
    names = ["order", 'a"b', "50%", "a:b", "Größe", "a.b", "x y"]
    log = make_log("data", rows=5)
    log = log.assign(**dict.fromkeys(names, log["x"]))
    segments = [{"name": "half", "where": "city LIKE '%o' AND ':a' <> '' -- why"}]
    result = warehouse.run(log, "data", segments=segments)
    assert {find(result, "psi", name).value for name in names} == {find(result, "psi", "x").value}
    assert find(result, "row_count", segment={"name": "half"}).baseline == (log["city"][5:-5] == "Oslo").sum()


def test_awkward_values_are_stored_as_they_are(files, store_url, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_STORE", store_url)
    values = ["<script>", "<!channel>", "{{ 7*7 }}", "=1+1", "a\nb", "a\0b", "\\N", "'); --"]
    log = two_days(values, values).assign(model=lambda log: log["v"])
    files.run(log, "data", segments="v", columns={"model": "model", "show": "v"})
    stored = history("test", metric="row_count").dropna(subset="segment")
    assert set(zip(stored["model"], stored["segment"], strict=True)) == {(value, f"v={value}") for value in values}


@pytest.mark.parametrize("baseline", [{"previous": 28}, {"start": day(0), "end": day(20)}])
def test_personal_values_reach_neither_result_nor_store(files, baseline):
    log = make_log(rows=40)
    log = log.assign(
        email=(log["id"] % 7).map("zelda{}@example.com".format),
        token=log["id"].map("zelda-{}".format),
        vip=(log["id"] % 2).map("zelda_{}".format),
        salary=log["id"] % 3 + 98765.0,
        secret="zelda",
    )
    result = files.run(log, baseline=baseline, columns={"redact": ["vip", "salary"], "exclude": "secret"})
    with closing(sqlite3.connect(files.folder / "store.db")) as connection:
        tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        cells = [cell for table in tables for row in connection.execute(f"SELECT * FROM {table}") for cell in row]
    stored = str([zlib.decompress(cell) if isinstance(cell, bytes) else cell for cell in cells])
    for text in (stored, str(result.as_json()), str(result.summaries), result._repr_html_()):
        assert "zelda" not in text
        assert "98765.0" not in text
    assert "Oslo" in stored
    assert all(find(result, "psi", name).value is not None for name in ("vip", "salary"))
    assert {"secret", "email", "token"}.isdisjoint(result.drift.index)


def test_a_column_named_prediction_displaces_no_output(files):
    log = make_log(rows=30)
    assert files.run(log, columns={"prediction": None}).summaries[0].columns["prediction"].role == "prediction"
    renamed = log.drop(columns="prediction").rename(columns={"score": "prediction"})
    columns = files.run(renamed, name="other", columns={"prediction": None, "score": "prediction"}).summaries[0].columns
    assert (columns["predicted_class"].role, columns["prediction"].role) == ("prediction", "score")


def test_policies_bins_and_redaction_match_names_in_any_case(files):
    policy = {"name": "p", "metric": "psi", "warning": 9, "columns": "X"}
    result = files.run(make_log(), policies=[policy], bins={"X": 3})
    assert (result.status, len(result.histogram("x"))) == ("ok", 4)
    with pytest.raises(ConfigError, match="cannot be hidden"):
        files.monitor(segments="city", columns={"redact": "City"}, policies=[policy | {"segments": "city=Oslo"}])


@pytest.mark.parametrize("kind", ["duckdb", "postgresql"])
def test_a_failed_conversion_quotes_no_cell(warehouse_of, kind):
    dated = "strptime(city, '%Y')" if kind == "duckdb" else "CAST(city AS date)"
    for converted in ("CAST(city AS int)", f"extract(year FROM {dated})"):
        source = {"table": None, "query": f"SELECT *, {converted} AS odd FROM log"}
        with pytest.raises(DataError, match="a value") as caught:
            warehouse_of(kind).run(make_log(rows=5).assign(city="Zelda"), source=source)
        assert "Zelda" not in str(caught.value)


def test_a_writers_scratch_files_are_not_rows(files):
    for place in ("logs/day=1", "logs/_temporary"):
        (files.folder / place).mkdir(parents=True)
        files.write(make_log(days=1), f"{place}/part")
    for path in ("logs", "logs/**/*.parquet", "logs/_temporary/*"):
        assert find(run(files.monitor(source={"path": path}, name="scratch"), as_of=day(1)), "row_count").value == 200
