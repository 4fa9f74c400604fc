"""What `driftline init` proposes for tables of different habits, and that it runs."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import monitor_core
from tests.support.commands import command
from tests.support.logs import make_log
from tests.support.postgresql import PASSWORD

BINARY, CLASSES, AMOUNTS = (make_log(task, days=5) for task in ("binary", "multiclass", "regression"))


@pytest.fixture(autouse=True)
def _in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def initialised(*arguments):
    """The monitor, once the command that init suggests has measured some rows."""
    outcome = command("init", *arguments)
    assert outcome.status == 0, outcome.err
    _, *suggested = shlex.split(outcome.out.splitlines()[-1])
    (result,) = command(*suggested, "--json").json
    assert result["status"] != "no_data"
    return monitor_core.load(suggested[1])


def renamed(log, **names):
    return log.rename(columns=names)


def words(column, *names):
    return np.array(names)[column]


HABITS = {
    "scikit-learn": (
        renamed(BINARY, id="request_id", ts="scored_at", score="y_proba", prediction="y_pred", label="y_true"),
        {"task": "binary", "id": ("request_id",), "score": "y_proba", "prediction": "y_pred", "label": "y_true"},
    ),
    "named after the subject": (
        renamed(BINARY, ts="PredictionTime", score="ChurnProbability", label="Churned")
        .drop(columns="prediction")
        .assign(SignupDate=pd.Timestamp("2020-01-01"), CreditScore=BINARY["id"] % 300 + 500),
        {"timestamp": "PredictionTime", "score": "ChurnProbability", "label": "Churned", "prediction": None},
    ),
    "a score called prediction": (
        renamed(BINARY.drop(columns="prediction"), score="prediction", label="target"),
        {"task": "binary", "score": "prediction", "prediction": None, "label": "target"},
    ),
    "classes in words": (
        BINARY.assign(**{side: words(BINARY[side], "kept", "left") for side in ("prediction", "label")}),
        {"task": "binary", "positive_class": "left"},
    ),
    "a score for each of two classes": (
        renamed(BINARY, score="proba_1").assign(proba_0=1 - BINARY["score"]),
        {"task": "binary", "score": "proba_1", "numeric": ("x", "amount")},
    ),
    "three classes": (
        renamed(CLASSES, p_a="Prob A", p_b="Prob B", p_c="Prob C", prediction="predicted_label", label="true_label"),
        {"task": "multiclass", "score": {"a": "Prob A", "b": "Prob B", "c": "Prob C"}, "label": "true_label"},
    ),
    "prices by model": (
        renamed(AMOUNTS, prediction="predicted_price", label="price").assign(
            model_name=words(AMOUNTS["id"] % 2, "old", "new"), model_version=3
        ),
        {"task": "regression", "label": "price", "model": "model_name", "version": "model_version"},
    ),
    "epoch times and no label": (
        renamed(AMOUNTS.assign(ts=AMOUNTS["ts"].dt.as_unit("ms").astype(int)), ts="event_time").drop(columns="label"),
        {"task": "regression", "timestamp": "event_time", "label": None},
    ),
    "no model": (make_log("data", days=5), {"task": "data", "timestamp": "ts", "categorical": ("city",)}),
    "no time": (make_log("data", days=5).drop(columns="ts"), {"task": "data", "timestamp": None}),
    "odd names": (
        renamed(BINARY, x="a: b, #c", amount="no", city='Größe "%"\n').assign(**{"1e3": 0.5 * BINARY["id"] % 7}),
        {"numeric": ("a: b, #c", "no", "1e3"), "categorical": ('Größe "%"\n',)},
    ),
}


@pytest.mark.parametrize("habit", HABITS)
def test_roles(files, habit):
    log, expected = HABITS[habit]
    monitor = initialised(files.write(log)["path"])
    found = dict(monitor) | dict(monitor.columns)
    assert {key: found[key] for key in expected} == expected


@pytest.mark.parametrize("more", [0, 100])
def test_ids_addresses_and_dates_are_no_features(files, more):
    unfit = {"email": "a@example.com", "session_id": BINARY["id"] * 7, "month": 3, "tags": [[1]] * len(BINARY)}
    wide = pd.concat([BINARY, *(BINARY["x"].rename(f"f{at}") for at in range(more))], axis=1)
    files.write(wide.copy().assign(**unfit, zip_code=BINARY["id"] % 9))
    monitor = initialised("log.parquet")
    measured = set(monitor_core.run(monitor, as_of="2024-03-05").summaries[0].columns)
    assert measured == {*wide.columns, "zip_code"} - {"id", "ts"}
    assert "a@example.com" not in monitor.file.read_text()


@pytest.mark.parametrize(
    ("days", "rows", "weekends", "window"),
    [(9, 250, True, "day"), (40, 250, False, "week"), (40, 50, True, "week"), (130, 10, True, "month")],
)
def test_the_window_has_enough_rows_and_is_never_empty(files, days, rows, weekends, window):
    log = make_log(days=days, rows=rows)
    files.write(log if weekends else log[log["ts"].dt.day_of_week < 5])
    assert initialised("log.parquet").window == window


def test_every_warehouse_and_a_file_in_another_folder(warehouse, tmp_path, monkeypatch):
    warehouse.write(BINARY)
    if warehouse.kind == "postgresql":
        monkeypatch.setenv("ML_DB", warehouse.url)
    relative = (warehouse.url or "").replace(f"{tmp_path}/", "")
    source = ["--url", relative, "--query", "SELECT *\nFROM log -- all"] if relative else ["log.parquet"]
    monitor = initialised(*source, "--output", "monitors/late.yaml", "--timezone", "Asia/Tokyo")
    assert (monitor.name, monitor.columns.score, monitor.timezone) == ("late", "score", "Asia/Tokyo")
    assert not re.search(f"{PASSWORD}|{tmp_path}", monitor.file.read_text())


def test_a_password_is_left_to_the_environment(warehouse_of, tmp_path, monkeypatch):
    (warehouse := warehouse_of("postgresql")).write(BINARY)
    outcome = command("init", "--url", warehouse.url, "--table", "public.log")
    assert "export WAREHOUSE_URL=" in outcome.out
    assert PASSWORD not in outcome.out + outcome.err + (tmp_path / "log.yaml").read_text()
    monkeypatch.setenv("WAREHOUSE_URL", warehouse.url)
    assert command("check", "log.yaml").status == 0


def test_dates_are_given_a_format_only_if_just_one_fits(tmp_path):
    def save(days):
        log = make_log(days=days, rows=20)
        log.to_csv(tmp_path / "log.csv", sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", encoding="utf-16")

    save(days=5)
    outcome = command("init", "log.csv", "--csv", "encoding=utf-16")
    assert (outcome.status, "--timestamp-format '%d.%m.%Y %H:%M' or" in outcome.err) == (2, True)
    save(days=15)
    assert initialised("log.csv", "--csv", "encoding=utf-16").source.timestamp_format == "%d.%m.%Y %H:%M"


def test_a_proposal_that_cannot_run_is_not_written_and_can_be_corrected(files, tmp_path):
    files.write(BINARY.assign(label=words(BINARY["label"], "no", "yes"), paid=BINARY["label"]))
    outcome = command("init", "log.parquet")
    assert (outcome.status, "--label" in outcome.err, (tmp_path / "log.yaml").exists()) == (1, True, False)
    assert initialised("log.parquet", "--label", "PAID").columns.label == "paid"


def test_a_file_is_replaced_only_on_request(files, tmp_path):
    files.write(BINARY)
    (tmp_path / "log.yaml").write_text("mine")
    assert command("init", "log.parquet").status == 2
    assert (tmp_path / "log.yaml").read_text() == "mine"
    assert initialised("log.parquet", "--force").task == "binary"
    assert command("init", "--table", "log").status == 2
