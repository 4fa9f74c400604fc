import os
import re
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import httpx
import psutil

from monitor_core.demo.folder import MONITORS
from tests.support.airflow import PATIENCE_SECONDS, Airflow
from tests.support.logs import driftline, json_lines
from tests.support.programs import free_port

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["airflow", "fastapi", "uvicorn", "psycopg", "great_expectations", "apprise"]))
from monitor_core.cli import main
main()
"""


def test_the_demo_runs_the_dags_and_leaves_another_airflow_and_store_alone(tmp_path):
    others = {"AIRFLOW_HOME": str(tmp_path / "theirs"), "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor", "COLUMNS": "200"}
    done = driftline("demo", "--nights", 2, cwd=tmp_path, env=os.environ | others)
    assert not done.returncode, done.stderr
    assert done.stdout.count("measure_and_judge success, explain success, notify success") == len(MONITORS)
    assert "3 e-mails and 3 Slack messages" in done.stdout
    assert "nulls 0% to 100%" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["driftline-demo"]
    assert "late-flights" in (tmp_path / "driftline-demo/report.html").read_text()


def test_the_demo_needs_no_extra_runs_twice_and_leaves_files_that_work(tmp_path):
    folder = tmp_path / "Zoë's demo"

    def demo(*arguments):
        command = [sys.executable, "-c", WITHOUT_EXTRAS, "demo", "--nights", "1", "--folder", folder, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    for done in (demo(), demo()):
        assert not done.returncode, done.stderr
        assert "Airflow is not installed" in done.stdout
        assert "3 e-mails and 3 Slack messages" in done.stdout
    assert "'airflow' extra" in demo("--airflow").stderr

    file, store = folder / "monitors/late-flights.yaml", folder / "driftline.db"
    (thanksgiving,) = json_lines(driftline("run", file, "--as-of", "2013-11-29", "--store", store, "--json"))
    assert "volume" in {breach["policy"] for breach in thanksgiving["breaches"]}


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "driftline.db").write_text("mine")
    done = driftline("demo", "--folder", tmp_path)
    assert done.returncode == 2
    assert "holds other files" in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_local_airflow_takes_its_login_listens_on_loopback_and_stops(tmp_path):
    port = free_port()
    arguments = ["demo", "--airflow", "--nights", "1", "--port", str(port)]
    # As a script starts a job in the background.
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", sys.executable, "-u", "-m", "monitor_core.cli", *arguments]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as demo:
        watchdog = threading.Timer(PATIENCE_SECONDS, demo.terminate)
        watchdog.start()
        try:
            login = next(line for line in demo.stdout if "password" in line)
            url, password = re.search(r"(http\S+) .* password (\S+)\)", login).groups()
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert client.get("/api/v2/dags").status_code == 401
                airflow = Airflow(SimpleNamespace(url=url, password=password, home=tmp_path), client, lambda: None)
                assert not any(airflow.dag(f"driftline_{name}")["is_paused"] for name in MONITORS)
            family = [psutil.Process(demo.pid), *psutil.Process(demo.pid).children(recursive=True)]
            pids = {process.pid for process in family}
            listening = {one.laddr.ip for one in psutil.net_connections() if one.status == "LISTEN" and one.pid in pids}
            assert listening == {"127.0.0.1"}
            assert "is in use" in driftline(*arguments, cwd=tmp_path).stderr
        finally:
            demo.send_signal(signal.SIGINT)
            demo.communicate()
            watchdog.cancel()
    assert demo.returncode == 0
    assert not psutil.wait_procs(family, timeout=10)[1]
