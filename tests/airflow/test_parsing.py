"""What the DAG processor makes of a folder of monitor files."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.airflow import STEPS

pytestmark = pytest.mark.xdist_group("airflow")


def parsed():
    """Each DAG as the scheduler gets it."""
    from airflow.dag_processing.dagbag import DagBag
    from airflow.serialization.serialized_objects import DagSerialization

    bag = DagBag()
    assert not bag.import_errors
    return {name: DagSerialization.to_dict(dag)["dag"] for name, dag in bag.dags.items()}


def tasks(dag):
    return {task["__var"]["task_id"]: task["__var"] for task in dag["tasks"]}


def test_settings_reach_the_dag_and_secrets_do_not(bench):
    airflow = {"retries": 7, "retry_delay": "1 minute", "time_limit": "2 hours", "pool": "dwh", "owner": "ml"}
    bench.warehouse().file(
        name="a.b",
        timezone="Asia/Tokyo",
        schedule="0 3 * * *",
        source={"path": None, "url": "postgresql://me:hunter2-secret@127.0.0.1/ml", "query": "SELECT '{{ 7*7 }}'"},
        airflow=airflow | {"tags": ["fraud"]},
    )
    dag = bench.call(parsed)["driftline_a.b"]
    assert set(dag["tags"]) == {"driftline", "fraud"}
    assert {"expression": "0 3 * * *", "timezone": "Asia/Tokyo"}.items() <= dag["timetable"]["__var"].items()
    assert [name for name, _ in dag["params"]] == ["as_of", "notify"]
    steps = tasks(dag)
    assert [steps[step].get("downstream_task_ids", []) for step in STEPS] == [*([step] for step in STEPS[1:]), []]
    wanted = {"retries": 7, "retry_delay": 60, "execution_timeout": 7200, "pool": "dwh", "owner": "ml"}
    assert wanted.items() <= steps["measure_and_judge"].items()
    assert (steps["explain"].get("retries", 0), steps["explain"]["execution_timeout"]) == (0, 45)
    assert steps["wait_for_data"]["reschedule"]
    assert "hunter2" not in str(dag)
    assert "7*7" not in str(dag)


def test_broken_files_show_their_errors_and_stop_no_other(bench):
    files = bench.warehouse()
    good = files.file(name="good")
    files.file(name="cron", schedule="61 * * * *")
    files.file(name="unset", notify=[{"slack": "${NOT_SET}"}])
    (bench.monitors / "a copy.yml").write_text(good.read_text())
    (bench.monitors / "größe.yaml").write_bytes(b"\xff\x00\x01")
    (bench.monitors / "defaults.yaml").write_text("airflow: {tags: [shared]}")
    dags = bench.call(parsed)
    assert set(dags.pop("driftline_good")["tags"]) == {"driftline", "shared"}
    errors = {
        "cron": "schedule: '61 * * * *' is not a cron line",
        "unset": "NOT_SET is not set",
        "good.a-copy.yml": f"'good' is taken by {good}",
        "gr-e": "größe.yaml",
    }
    assert set(dags) == {f"driftline_{name}" for name in errors}
    for name, error in errors.items():
        dag = dags[f"driftline_{name}"]
        assert error in dag["description"]
        assert set(dag["tags"]) == {"driftline", "driftline-broken", "shared"}


def test_the_documented_dag_files_load(bench):
    page = (Path(__file__).parents[2] / "docs/airflow.md").read_text()
    dags = bench.sandbox.dags
    (dags / "monitors").mkdir(exist_ok=True)
    for place in (dags, dags / "monitors"):
        (place / "late-flights.yaml").write_text(bench.warehouse().file(name="late-flights").read_text())
    (bench.monitors / "late-flights.yaml").unlink()
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page, re.DOTALL)):
        (dags / f"own_{number}.py").write_text(textwrap.dedent(code))
    found = bench.call(parsed)
    assert set(found) == {"driftline_late-flights", "retrain", "score"}
    assert set(tasks(found["score"])) == {"score", *(f"driftline_late-flights.{step}" for step in STEPS)}


def test_parsing_opens_no_connection_and_imports_nothing_heavy(bench):
    bench.warehouse().file(source={"path": None, "connection": "dwh", "table": "log"}, schedule="@daily")
    program = f"""if True:
        import socket, sys
        import airflow.sdk
        socket.socket.connect = airflow.sdk.Connection.get = None
        from driftline_airflow.dags import monitor_dags
        (dag,) = monitor_dags({str(bench.monitors)!r})
        assert "driftline-broken" not in dag.tags
        heavy = "numpy pandas pyarrow duckdb scipy sklearn sqlglot great_expectations monitor_core.store.database"
        assert not (loaded := set(heavy.split()) & set(sys.modules)), loaded
    """
    done = subprocess.run([sys.executable, "-c", program], env=bench.sandbox.environment, capture_output=True)
    assert not done.returncode, done.stderr
