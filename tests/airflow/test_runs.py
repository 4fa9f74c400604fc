"""Whole runs of a DAG, with no scheduler."""

import json
import time
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pandas as pd
import pytest

import monitor_core
from driftline_airflow.sandbox import run_dag
from tests.support.airflow import ALL_SUCCEED, STEPS, stored_windows
from tests.support.logs import START, day, make_log, on_day
from tests.support.mail import body
from tests.support.postgresql import PASSWORD
from tests.support.programs import free_port
from tests.support.webhooks import SECRET

pytestmark = pytest.mark.xdist_group("airflow")

FAILED_AT_FIRST_STEP = dict(zip(STEPS, ["failed", *["upstream_failed"] * 3, "failed"], strict=True))


def broken_log():
    """x is null on the last day."""
    log = make_log()
    return log.assign(x=log["x"].mask(on_day(log, 29)))


@pytest.fixture
def monitor(bench, webhook_server, request):
    """Writes a monitor that tells the webhook server. Airflow remembers DAGs, so each test's has its own name."""

    def write(log=None, *, airflow=None, **settings):
        files = bench.warehouse()
        files.write(broken_log() if log is None else log)
        usual = {"name": request.node.originalname, "notify": [{"webhook": webhook_server.url}], "explain": "never"}
        return files.monitor(airflow={"retry_delay": 0, **(airflow or {})}, **usual | settings)

    return write


def tries(dag_id):
    from airflow.models import TaskInstance
    from airflow.utils.session import create_session

    with create_session() as session:
        return {one.task_id: one.try_number for one in session.query(TaskInstance).filter_by(dag_id=dag_id)}


def asset_events(dag_id):
    from airflow.models.asset import AssetEvent
    from airflow.utils.session import create_session

    with create_session() as session:
        return [(one.asset.name, one.extra) for one in session.query(AssetEvent).filter_by(source_dag_id=dag_id)]


def run_with(target, replacement, dag_id, form):
    with patch(target, replacement):
        return run_dag(dag_id, form)


def crash(*_, **__):
    raise MemoryError


def hang(*_, **__):
    time.sleep(60)


def test_a_night_on_postgresql_reaches_mail_and_slack(bench, postgresql, mail_server, webhook_server):
    warehouse, store = bench.warehouse("postgresql", postgresql.new_database()), postgresql.new_database()
    warehouse.write(broken_log())
    monitor = warehouse.monitor(
        name="night",
        source={"url": None, "connection": "warehouse"},
        notify=[{"email": "oncall@example.com", "connection": "mail"}, {"connection": "slack"}],
    )
    bench.settings = {
        "AIRFLOW_CONN_WAREHOUSE": f"{warehouse.url}?sslmode=disable",
        "AIRFLOW_CONN_DRIFTLINE_STORE": store,
        "AIRFLOW_CONN_MAIL": f"{mail_server.url}?disable_ssl=true&from_email=ml%40example.com",
        "AIRFLOW_CONN_SLACK": json.dumps({"conn_type": "slackwebhook", "password": webhook_server.url}),
    }
    # A cron schedule gives this run an interval of no width.
    tick = datetime(2024, 3, 31, 0, 10, tzinfo=UTC)
    assert bench.run("night", tick) == ALL_SUCCEED
    assert stored_windows(store, monitor) == [(day(29), 1)]
    (mail,), (post,) = mail_server.messages, webhook_server.messages
    assert "[Critical] night: x: nulls 0% to 100%" in mail["Subject"]
    assert "ml@example.com" in mail["From"]
    assert f"{bench.sandbox.url}/driftline/monitors/night" in body(mail)
    assert f"{bench.sandbox.url}/dags/driftline_night/runs/manual__" in body(mail)
    assert "x: nulls 0% to 100%" in post["text"]

    assert bench.run("night", tick) == ALL_SUCCEED
    assert stored_windows(store, monitor) == [(day(29), 2)]
    assert (len(mail_server.messages), len(webhook_server.messages)) == (1, 1)
    ((asset, extra),) = bench.call(asset_events, "driftline_night")
    assert asset == "driftline_night_critical"
    assert ("nulls", "x") in [(incident["policy"], incident["column"]) for incident in extra["incidents"]]
    log = (bench.sandbox.home / "worker.log").read_text()
    assert PASSWORD not in log
    assert SECRET not in log


def test_the_form_can_store_a_date_without_notifying(bench, monitor, webhook_server):
    made = monitor()
    assert bench.run(made.name, as_of=day(30), notify=False) == ALL_SUCCEED
    assert stored_windows(None, made) == [(day(29), 1)]
    assert not webhook_server.requests
    assert not bench.call(asset_events, f"driftline_{made.name}")


def test_waiting_ends_in_a_no_data_alert(bench, monitor, webhook_server):
    hour = pd.Timestamp.now("UTC").floor("h")
    log = make_log(days=3)
    # The wait is counted from the end of the window, and is over in a few seconds.
    seconds = int((pd.Timestamp.now("UTC") - hour).total_seconds()) + 3
    made = monitor(
        log.assign(ts=log["ts"] - START + hour - timedelta(days=3, hours=1)),
        window="hour",
        airflow={"wait_for_data": f"{seconds} seconds"},
    )
    short_pauses = ("driftline_airflow.dags.LOOK_EVERY", timedelta(seconds=1))
    assert bench.call(run_with, *short_pauses, f"driftline_{made.name}", {"as_of": str(hour)}) == ALL_SUCCEED
    assert pd.Timestamp.now("UTC") >= hour + timedelta(seconds=seconds)
    (message,) = webhook_server.messages
    assert [incident["policy"] for incident in message["incidents"]] == ["no_data"]
    assert not bench.call(asset_events, f"driftline_{made.name}")


def test_a_failed_expectation_alerts(bench, monitor, webhook_server):
    check = {"type": "expect_column_values_to_be_between", "column": "amount", "max_value": 1}
    made = monitor(make_log(), expectations=[check])
    assert bench.run(made.name, as_of=day(30)) == ALL_SUCCEED
    (message,) = webhook_server.messages
    assert [incident["column"] for incident in message["incidents"]] == ["amount"]


def test_an_alert_quotes_the_explanation(bench, monitor, webhook_server):
    log = make_log(rows=400)
    made = monitor(log.assign(x=log["x"] + 3 * on_day(log, 29)), explain="always")
    assert bench.run(made.name, as_of=day(30)) == ALL_SUCCEED
    (message,) = webhook_server.messages
    assert any("x" in sentence for sentence in message["explained"])


@pytest.mark.parametrize("effect", [crash, hang])
def test_an_explanation_that_fails_or_hangs_loses_no_alert(bench, monitor, webhook_server, effect):
    made = monitor(explain="always")
    with_limit = f"""
        from datetime import timedelta
        from driftline_airflow.dags import monitor_tasks
        from airflow.sdk import DAG
        with DAG("own"):
            group = monitor_tasks({str(made.file)!r}, group_id="m")
            group.children["m.explain"].execution_timeout = timedelta(seconds=1)
    """
    (bench.sandbox.dags / "own_limit.py").write_text(f"if True:{with_limit}")
    states = bench.call(run_with, "monitor_core.jobs.run.explain", effect, "own", {"as_of": day(30)})
    assert states == {f"m.{step}": state for step, state in (ALL_SUCCEED | {"explain": "failed"}).items()}
    assert [message["kind"] for message in webhook_server.messages] == ["incidents"]


def test_a_missing_column_fails_at_once_and_is_announced_once(bench, monitor, webhook_server):
    made = monitor(broken_log().drop(columns="score"))
    for as_of in (day(29), day(30)):
        states = bench.run(made.name, as_of=as_of)
        assert (states["measure_and_judge"], states["notify"]) == ("failed", "failed")
    assert set(bench.call(tries, f"driftline_{made.name}").values()) <= {0, 1}
    (message,) = webhook_server.messages
    assert message["kind"] == "failure"
    assert "There is no column 'score'" in message["text"]


def test_an_unreachable_store_is_retried_and_then_announced(bench, monitor, webhook_server):
    made = monitor(airflow={"retries": 2})
    bench.settings["DRIFTLINE_STORE"] = f"postgresql://monitor:{PASSWORD}@127.0.0.1:{free_port()}/store"
    assert bench.run(made.name, as_of=day(30)) == FAILED_AT_FIRST_STEP
    assert bench.call(tries, f"driftline_{made.name}")["wait_for_data"] == 3
    (message,) = webhook_server.messages
    assert "Cannot use the store" in message["text"]
    assert PASSWORD not in json.dumps(message) + (bench.sandbox.home / "worker.log").read_text()


def test_a_retry_does_not_repeat_what_was_sent(bench, monitor, webhook_server, mail_server):
    made = monitor(notify=[{"webhook": webhook_server.url}, {"email": "a@example.com", "smtp": mail_server.url}])
    webhook_server.replies = [(404, {}, "not now")]
    assert bench.run(made.name, as_of=day(30)) == ALL_SUCCEED
    assert bench.call(tries, f"driftline_{made.name}")["notify"] == 2
    assert (len(mail_server.messages), len(webhook_server.messages)) == (1, 1)


def test_a_dead_channel_fails_the_run_and_the_others_hear_of_it(bench, monitor, webhook_server, mail_server):
    channels = [{"webhook": webhook_server.url}, {"email": "a@example.com", "smtp": mail_server.url}]
    made = monitor(notify=channels, airflow={"retries": 1})
    webhook_server.status = 404
    assert bench.run(made.name, as_of=day(30)) == ALL_SUCCEED | {"notify": "failed"}
    alert, failure = mail_server.messages
    assert "[Critical]" in alert["Subject"]
    assert "Could not send to webhook" in body(failure)


def test_a_file_that_breaks_keeps_its_dag_and_tells_its_channels(bench, monitor, webhook_server):
    policies = [{"name": "auc", "metric": "rocauc", "warning": 0.6}]
    made = monitor(policies=policies, notify=[{"webhook": webhook_server.url, "policies": ["auc"]}])
    (bench.monitors / "other-name.yaml").write_text(made.file.read_text().replace("task: binary", "task: [binary"))
    made.file.unlink()
    assert bench.run(made.name, as_of=day(30)) == FAILED_AT_FIRST_STEP
    assert bench.call(tries, f"driftline_{made.name}")["wait_for_data"] == 1
    (message,) = webhook_server.messages
    assert "other-name.yaml, line 3: Not valid YAML" in message["text"]


@pytest.mark.parametrize("as_of", ["2024-13-45", "2924-03-31", day(10)])
def test_a_mistyped_or_old_date_that_fails_pages_nobody(bench, monitor, webhook_server, as_of):
    made = monitor(make_log())
    monitor_core.run(made, as_of=day(30))
    monitor(make_log().drop(columns="score"))
    assert bench.run(made.name, as_of=as_of)["notify"] == "failed"
    assert not webhook_server.requests


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [("true", "success", ["incidents"]), ("exit 99", "skipped", []), ("false", "upstream_failed", ["failure"])],
)
def test_the_task_group_fits_between_other_tasks(bench, monitor, webhook_server, before, after, kinds):
    made = monitor()
    around = f"""
        from airflow.providers.standard.operators.bash import BashOperator
        from airflow.providers.standard.operators.empty import EmptyOperator
        from airflow.sdk import DAG
        from driftline_airflow.dags import monitor_tasks
        with DAG("own"):
            score = BashOperator(task_id="score", bash_command={before!r})
            score >> monitor_tasks({str(made.file)!r}) >> EmptyOperator(task_id="publish")
    """
    (bench.sandbox.dags / "own_around.py").write_text(f"if True:{around}")
    assert bench.call(run_dag, "own", {"as_of": day(30)})["publish"] == after
    assert [message["kind"] for message in webhook_server.messages] == kinds
