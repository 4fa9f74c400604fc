"""An Airflow of its own in one folder, on loopback, for the demo. The calling process never imports Airflow."""

import json
import multiprocessing
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from monitor_core.errors import UnavailableError

# The log server of a scheduler cannot be kept to loopback, and local logs need none.
SERVICES = (("api-server",), ("scheduler", "--skip-serve-logs"), ("dag-processor",))

_START_SECONDS = 300
_STOP_SECONDS = 20
_DAG_FILE = """\
from driftline_airflow.dags import monitor_dags

monitor_dags({folder!r})
"""


class Sandbox:
    """No setting of another Airflow on this machine reaches it. `settings` are environment variables."""

    def __init__(self, home: Path, monitors: Path, *, port: int = 8080, settings: Mapping[str, str] = {}) -> None:
        self.home, self.port = home, port
        self.url = f"http://127.0.0.1:{port}"
        self.dags = home / "dags"
        self.dags.mkdir(parents=True, exist_ok=True)
        home.chmod(0o700)
        (self.dags / "driftline.py").write_text(_DAG_FILE.format(folder=str(monitors)), encoding="utf-8")
        self.password = secrets.token_urlsafe(12)
        (home / "passwords.json").write_text(json.dumps({"admin": self.password}))
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AIRFLOW", "DRIFTLINE"))}
        self.environment = inherited | {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API__BASE_URL": self.url,
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_urlsafe(64),
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
            **settings,
        }

    def command(self, *arguments: str) -> None:
        """Run the `airflow` command."""
        with self._started(arguments) as process:
            if process.wait():
                raise UnavailableError(f"`airflow {arguments[0]}` failed. See {self._log(arguments[0])}.")

    @contextmanager
    def serving(self, services: Sequence[Sequence[str]] = SERVICES) -> Iterator[Callable[[], None]]:
        """Run Airflow's services. Gives a function that raises if one of them has stopped."""
        self.command("db", "migrate")
        with ExitStack() as stack:
            processes = {service[0]: stack.enter_context(self._started(service)) for service in services}
            # They take seconds to stop, so they are all told before any is waited for.
            for process in processes.values():
                stack.callback(process.terminate)

            def check() -> None:
                for name, process in processes.items():
                    if process.poll() is not None:
                        raise UnavailableError(f"Airflow's {name} has stopped. See {self._log(name)}.")

            deadline = time.monotonic() + _START_SECONDS
            while not self._is_healthy(scheduler="scheduler" in processes):
                check()
                if time.monotonic() > deadline:
                    raise UnavailableError(f"Airflow did not start in {_START_SECONDS} s. See the logs in {self.home}.")
                time.sleep(0.5)
            yield check

    @contextmanager
    def worker(self) -> Iterator[ProcessPoolExecutor]:
        """One process with this Airflow's settings and database, to which `run_dag` can be submitted."""
        context = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, context, _enter, (self.environment, self._log("worker"))) as pool:
            yield pool

    def _log(self, name: str) -> Path:
        return self.home / f"{name}.log"

    @contextmanager
    def _started(self, arguments: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
        with self._log(arguments[0]).open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "airflow", *arguments],
                cwd=self.home,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _is_healthy(self, *, scheduler: bool) -> bool:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with direct.open(f"{self.url}/api/v2/monitor/health", timeout=10) as response:
                return not scheduler or bool(json.load(response)["scheduler"]["status"] == "healthy")
        except OSError:
            return False


def check_free(port: int) -> None:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        raise UnavailableError(f"Port {port} is in use, or closed to you. Choose another with --port.") from None


def run_dag(
    dag_id: str, form: dict[str, Any] | None = None, logical_date: datetime | None = None
) -> dict[str, str | None]:
    """In a sandbox's worker: make one manual run with no scheduler, and give the state of each task in order."""
    from airflow.dag_processing.dagbag import DagBag

    dag: Any = DagBag().dags[dag_id]
    run = dag.test(run_conf=form, logical_date=logical_date)
    states = {instance.task_id: instance.state for instance in run.get_task_instances()}
    return {task.task_id: states[task.task_id] and str(states[task.task_id]) for task in dag.topological_sort()}


def _enter(environment: Mapping[str, str], log: Path) -> None:
    os.environ.clear()
    os.environ.update(environment)
    with log.open("ab") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    from airflow.utils.db import upgradedb

    upgradedb()
