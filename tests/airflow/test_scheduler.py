"""docker-compose.yml's commands and settings as plain processes, with a real scheduler on PostgreSQL."""

import base64
import os
import re
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import httpx
import pandas as pd
import psycopg
import pytest
import yaml

import monitor_core
from driftline_airflow.sandbox import Sandbox
from tests.support.airflow import ALL_SUCCEED, Airflow, run_path, stored_windows
from tests.support.logs import START, Warehouse, make_log, on_day
from tests.support.mail import MailServer
from tests.support.postgresql import running_postgresql
from tests.support.programs import free_port

pytestmark = pytest.mark.xdist_group("scheduler")

ROOT = Path(__file__).parents[2]
COMPOSE = (ROOT / "docker-compose.yml").read_text()
SERVICES = ("api-server", "scheduler", "dag-processor", "triggerer")
RETRAINING = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset

with DAG("retrain", schedule=[Asset("driftline_nightly_critical")], is_paused_upon_creation=False):
    EmptyOperator(task_id="train", outlets=[Asset("scores")])
"""


def compose_on_loopback(ports):
    """The file as Compose would read it, with secrets of the documented form and each service at its port."""
    secrets = {"FERNET_KEY": base64.urlsafe_b64encode(os.urandom(32)).decode()}

    def secret(match):
        return secrets.setdefault(match[1], os.urandom(32).hex())

    text = re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", re.sub(r"\$\{(\w+):\?[^}]*\}", secret, COMPOSE)).replace("$$", "$")
    for place, port in ports.items():
        text = text.replace(place, f"127.0.0.1:{port}")
    return yaml.safe_load(text)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("compose"), free_port()
    with running_postgresql() as postgresql, MailServer() as mail:
        places = {"postgres:5432": postgresql.port, "mail:1025": mail.port, "api-server:8080": port}
        compose = compose_on_loopback(places | {"localhost:8080": port})
        with psycopg.connect(postgresql.url(), autocommit=True) as connection:
            for statement in compose["configs"]["databases"]["content"].splitlines():
                connection.execute(statement)
        services = compose["services"]
        settings = services["init"]["environment"] | services["api-server"]["environment"]
        settings["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        sandbox = Sandbox(folder, folder / "unused", port=port, settings=settings)
        for name in ("SIMPLE_AUTH_MANAGER_PASSWORDS_FILE", "DAGS_ARE_PAUSED_AT_CREATION"):
            del sandbox.environment[f"AIRFLOW__CORE__{name}"]
        sandbox.password = settings["ADMIN_PASSWORD"]
        shutil.copytree(ROOT / "dags", sandbox.dags, dirs_exist_ok=True)
        (sandbox.dags / "retrain.py").write_text(RETRAINING)

        def shell(command):
            done = subprocess.run(command, env=sandbox.environment, cwd=folder, capture_output=True, text=True)
            assert not done.returncode, done.stdout + done.stderr

        shell(services["init"]["command"])
        preparation, _, server = services["api-server"]["command"][-1].partition("&& exec ")
        shell(["bash", "-c", preparation])
        commands = [server.split()[1:], *(services[name]["command"][1:] for name in SERVICES[1:])]
        made = write_monitors(sandbox.dags / "monitors", settings, mail)
        with sandbox.serving(commands) as check, httpx.Client(base_url=sandbox.url, trust_env=False, timeout=60) as web:
            yield SimpleNamespace(
                airflow=Airflow(sandbox, web, check), mail=mail, shell=shell, services=services, **made
            )


def write_monitors(folder, settings, mail):
    """A log that ends yesterday with x null, in a zone where it is about noon, so that no day ends during the test."""
    zone = f"Etc/GMT{datetime.now(UTC).hour - 12:+d}"
    today = pd.Timestamp.now(zone).normalize()
    log = make_log()
    log = log.assign(x=log["x"].mask(on_day(log, 29)), ts=log["ts"] - START + today - timedelta(days=30))
    warehouse = Warehouse("postgresql", folder, settings["WAREHOUSE_URL"])
    warehouse.write(log.assign(ts=log["ts"].dt.tz_convert("UTC")))
    store = settings["AIRFLOW_CONN_DRIFTLINE_STORE"]

    def day(before):
        return str((today - timedelta(days=before)).date())

    shared = {"timezone": zone, "explain": "never", "source": {"url": None, "connection": "warehouse"}}
    channel = {"email": "nightly@example.com", "connection": "mail"}
    nightly = warehouse.monitor(name="nightly", notify=[channel], **shared)
    # Airflow has been down since this run.
    monitor_core.run(nightly, as_of=day(3), store=store, connections=lambda _: warehouse.url)
    warehouse.file(name="fed", schedule="0 0 1 1 *", airflow={"assets": "scores"}, **shared)
    shared["source"] |= {"table": None, "query": "SELECT * FROM log WHERE x IS NOT NULL"}
    warehouse.file(name="waiting", airflow={"wait_for_data": "1 day"}, **shared)
    return {"nightly": nightly, "store": store, "day": day, "today": today}


def unpause(airflow, dag_id):
    airflow.dag(dag_id)
    airflow.api("PATCH", f"/dags/{dag_id}", {"is_paused": False})


def test_scheduled_manual_cleared_and_backfill_runs(deployment):
    airflow, day, dag = deployment.airflow, deployment.day, "driftline_nightly"

    def check(count, windows, **query):
        found = airflow.finished_runs(dag, count, **query)
        assert [airflow.states(run) for run in found] == [ALL_SUCCEED] * count
        assert stored_windows(deployment.store, deployment.nightly) == [
            (day(age), revision) for age, revision in windows
        ]
        (mail,) = [one for one in deployment.mail.messages if "nightly@" in one["To"]]
        assert "[Critical] nightly: x: nulls" in mail["Subject"]
        return found[-1]

    airflow.dag("retrain")
    unpause(airflow, dag)
    missed = [(4, 1), (3, 1), (2, 1)]
    scheduled = check(1, [*missed, (1, 1)], run_type="scheduled")
    links = airflow.api("GET", f"{run_path(scheduled)}/taskInstances/measure_and_judge/links")["extra_links"]
    assert links == {"Driftline dashboard": f"{airflow.url}/driftline/monitors/nightly"}

    airflow.api("POST", f"/dags/{dag}/dagRuns", {"logical_date": None})
    manual = check(1, [*missed, (1, 2)], run_type="manual")

    clearing = {"dry_run": False, "only_failed": False, "include_downstream": True, "task_ids": ["measure_and_judge"]}
    airflow.api("POST", f"/dags/{dag}/clearTaskInstances", clearing | {"dag_run_id": manual["dag_run_id"]})
    check(1, [*missed, (1, 3)], run_type="manual")

    first, end = ((deployment.today - timedelta(days=age)).isoformat() for age in (28, 26))
    form = {"as_of": None, "notify": True}
    airflow.api("POST", "/backfills", {"dag_id": dag, "from_date": first, "to_date": end, "dag_run_conf": form})
    check(2, [(29, 1), (28, 1), *missed, (1, 3)], run_type="backfill")

    (retraining,) = airflow.finished_runs("retrain", 1)
    assert retraining["run_type"] == "asset_triggered"


def test_an_asset_starts_a_run_for_the_newest_window(deployment):
    airflow = deployment.airflow
    unpause(airflow, "driftline_fed")
    (scores,) = airflow.api("GET", "/assets", name_pattern="scores")["assets"]
    airflow.api("POST", "/assets/events", {"asset_id": scores["id"]})
    run = airflow.finished_runs("driftline_fed", 1, run_type="asset_triggered")[-1]
    outcome = airflow.api("GET", f"{run_path(run)}/taskInstances/measure_and_judge/xcomEntries/return_value")["value"]
    assert outcome["window"]["end"] == deployment.today.isoformat()


def test_waiting_for_data_holds_no_slot(deployment):
    airflow = deployment.airflow
    unpause(airflow, "driftline_waiting")
    path = "/dags/driftline_waiting/dagRuns/~/taskInstances"
    (task,) = airflow.until(lambda: airflow.api("GET", path, state="up_for_reschedule")["task_instances"], "a pause")
    assert task["task_id"] == "wait_for_data"


def test_the_example_monitor_alerts_and_the_services_are_healthy(deployment):
    airflow = deployment.airflow
    unpause(airflow, "driftline_late-flights")
    (run,) = airflow.finished_runs("driftline_late-flights", 1)
    assert airflow.states(run) == ALL_SUCCEED
    assert any("late-flights" in mail["Subject"] for mail in deployment.mail.messages)
    for name in SERVICES[1:]:
        deployment.shell(deployment.services[name]["healthcheck"]["test"][1:])
    assert airflow.client.get(deployment.services["api-server"]["healthcheck"]["test"][-1]).is_success


def test_compose_publishes_on_loopback_only_and_has_no_default_secret():
    services = yaml.safe_load(COMPOSE)["services"]
    assert all(port.startswith("127.0.0.1:") for service in services.values() for port in service.get("ports", ()))
    assert re.findall(r"\$\{(\w+):-", COMPOSE) == ["AIRFLOW_URL"]
    documented = (ROOT / "docs/deployment.md").read_text()
    assert all(name in documented for name in re.findall(r"\$\{(\w+):", COMPOSE))
