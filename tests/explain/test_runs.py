import json
import os
import subprocess
import sys
import threading
from datetime import UTC, datetime

import pytest

import monitor_core
from monitor_core.explain.rows import GONE
from monitor_core.jobs.run import explain
from monitor_core.store.database import Store
from monitor_core.store.explanations import load_explanation
from monitor_core.store.schema.explanations import explanations
from tests.support.logs import day, driftline, json_lines, make_log, on_day

SLICE = "Worst slice: city = Pune"


def faulty(number=29):
    """On that day the model is wrong throughout Pune."""
    log = make_log(rows=400)
    wrong = on_day(log, number) & (log["city"] == "Pune")
    return log.assign(label=log["label"].mask(wrong, 1 - log["prediction"]))


def stored_days(url=None):
    with Store(url) as store, store.reading() as connection:
        return sorted(row.window_start.day for row in connection.execute(explanations.select()))


def alerting(files, server, **settings):
    files.write(faulty())
    policy = {"name": "floor", "metric": "accuracy", "warning": 0.7}
    return files.monitor(policies=[policy], disable="all", notify=[{"webhook": server.url}], **settings)


def test_each_warehouse_is_explained(warehouse):
    assert warehouse.run(faulty()).explanation.sentences[0].startswith(SLICE)


def test_the_pushdown_engine_is_explained(files):
    result = files.run(faulty(), compute="pushdown", metrics=["estimated_rocauc"])
    assert result.explanation.sentences[0].startswith(SLICE)
    assert not result.explanation.models[0].missing


def test_the_alert_quotes_the_explanation_which_is_stored_and_can_be_repeated(files, webhook_server, store_url):
    monitor = alerting(files, webhook_server)
    result = monitor_core.run(monitor, as_of=day(30), store=store_url)
    assert webhook_server.messages[0]["explained"] == result.explanation.sentences != []
    with Store(store_url) as store:
        assert explain(monitor, store, datetime(2024, 3, 31, tzinfo=UTC)) == result.explanation.sentences
        with store.reading() as connection:
            assert load_explanation(connection, "test", result.window) == result.explanation


def test_when_a_run_explains(files):
    assert files.run(faulty(), explain="never").explanation is None
    assert stored_days() == []
    assert files.run(faulty(), explain="on_breach").explanation.sentences
    assert stored_days() == [30]
    assert files.run(make_log(rows=400), explain="on_breach").explanation is None
    assert stored_days() == []


def test_a_backfill_explains_on_request(files):
    files.write(faulty())
    span = (files.file(), "--from", day(28), "--to", day(29), "--json")
    assert [line["explanation"] for line in json_lines(driftline("backfill", *span))] == [None, None]
    assert json_lines(driftline("backfill", *span, "--explain"))[1]["explanation"]["sentences"][0].startswith(SLICE)
    assert stored_days() == [29, 30]


def test_a_run_shows_its_explanation_without_loading_a_heavy_library(files):
    log = faulty()
    files.write(log.assign(city=log["city"].replace("Pune", "[red]\x1b[2J")))
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "monitor_core.cli",
        "run",
        files.file(metrics=["estimated_f1"]),
    ]
    completed = subprocess.run([*command, "--as-of", day(30)], capture_output=True, text=True, check=True)
    assert r"Worst slice: city = [red]\x1b[2J" in completed.stdout
    assert "Estimated performance (not measured)" in completed.stdout
    loaded = {line.rpartition("|")[2].strip() for line in completed.stderr.splitlines()}
    assert not loaded & {"pandas", "sklearn", "scipy", "great_expectations"}


def test_an_alert_on_late_labels_quotes_the_window_that_got_them(files, webhook_server):
    monitor, log = alerting(files, webhook_server, labels={"wait": "2 days"}), faulty(27)
    for today in (28, 30):
        files.write(log.assign(label=log["label"].mask(log["ts"] >= day(today - 2))))
        monitor_core.run(monitor, as_of=day(today))
    (message,) = webhook_server.messages
    assert f"now labelled. {SLICE}" in message["explained"][0]


def test_a_baseline_in_another_table_may_lack_columns(files):
    training = make_log(days=5, seed=1)[["x", "amount"]].rename(columns=str.upper)
    log = make_log(rows=400)
    result = files.run(log.assign(amount=log["amount"] * 2), baseline=files.write(training, "training"))
    weights = {one.column: one for one in result.explanation.models[0].features}
    assert (weights["x"].feature_impact > 0.95, weights["amount"].drift_importance > 0.9) == (True, True)
    assert weights["city"].drift_importance is None


def test_a_baseline_whose_rows_are_gone_says_so(files):
    log, fixed = make_log(), {"start": day(0), "end": day(10)}
    files.run(log, as_of=day(29), baseline=fixed)
    (model,) = files.run(log[log["ts"] >= day(20)], baseline=fixed).explanation.models
    assert model.missing == {"drift": GONE, "hotspots": GONE}
    assert model.features[0].column == "x"


def test_an_explanation_outlasts_its_rows(files):
    first = files.run(faulty()).explanation
    assert files.run(make_log(days=20)).explanation == first
    with Store() as store:
        assert explain(files.monitor(), store, datetime(2024, 3, 31, tzinfo=UTC)) == first.sentences


def test_too_few_rows_are_not_explained(files):
    assert files.run(make_log(rows=8)).explanation.reason == "too few rows: 8 of the 20 needed"


@pytest.mark.parametrize(
    ("body", "note"),
    [
        ("print('hello'); return rows['amount']", None),
        ("raise ValueError(rows['city'].iloc[0])", "it raised ValueError."),
        ("import os; os._exit(9)", "it ended with exit status 9."),
        ("return [1]", "it did not return one output for each row."),
    ],
)
def test_a_predict_function_beside_the_monitor_file(files, capfd, body, note):
    (files.folder / "model.py").write_text(f"def predict(rows):\n    {body}\n")
    (model,) = files.run(make_log(), predict="model:predict", explain_timeout="60 s").explanation.models
    assert (model.impact_from, model.features[0].column) == (("surrogate", "x") if note else ("function", "amount"))
    assert model.notes == ([f"The predict function was not used: {note}"] if note else [])
    assert capfd.readouterr().out == ""


def test_a_hanging_predict_function_is_ended_and_the_alert_goes_out(files, webhook_server):
    pid = files.folder / "pid"
    (files.folder / "model.py").write_text(
        f"import os, time\nopen({str(pid)!r}, 'w').write(str(os.getpid()))\ntime.sleep(600)"
    )
    result = monitor_core.run(
        alerting(files, webhook_server, predict="model:predict", explain_timeout="4 s"), as_of=day(30)
    )
    assert "did not finish" in json.dumps(result.explanation.as_json())
    assert len(webhook_server.messages) == 1
    if pid.exists():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid.read_text()), 0)


def test_a_hanging_query_holds_up_no_alert(files, webhook_server, monkeypatch):
    endless, threads = "SELECT count(*) FROM range(1000000000) a, range(1000000) b", threading.active_count()
    monkeypatch.setattr("monitor_core.explain.stored.draw", lambda _, log, *__, **___: log.warehouse.fetch(endless))
    result = monitor_core.run(alerting(files, webhook_server, explain_timeout="0.2 s"), as_of=day(30))
    assert threading.active_count() <= threads + 1, "one may be the webhook server at work"
    assert result.explanation.reason == "it did not finish within explain_timeout, 0.2 seconds"
    assert len(webhook_server.messages) == 1


@pytest.mark.parametrize(
    "broken", ["explain.stored.draw", "explain.explaining.find_hotspots", "explain.stored.save_explanation"]
)
def test_a_failure_loses_no_run_and_no_alert(files, webhook_server, monkeypatch, broken):
    monkeypatch.setattr(f"monitor_core.{broken}", lambda *_, **__: int("a secret"))
    result = monitor_core.run(alerting(files, webhook_server), as_of=day(30))
    assert (result.revision, len(webhook_server.messages)) == (1, 1)
    assert "a secret" not in json.dumps(result.as_json())
