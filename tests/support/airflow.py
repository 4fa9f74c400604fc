"""A real Airflow on loopback, and a client for its REST API."""

import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx

from driftline_airflow.sandbox import SERVICES, Sandbox
from monitor_core.store.database import Store
from monitor_core.store.schema.runs import runs
from tests.support.programs import free_port

PATIENCE_SECONDS = 150
STEPS = ("wait_for_data", "check_quality", "measure_and_judge", "explain", "notify")
ALL_SUCCEED = dict.fromkeys(STEPS, "success")


class Airflow:
    """`url` and `password` log a browser in as admin. `client` is logged in already."""

    def __init__(self, sandbox, client, check):
        self.sandbox, self.client, self._check = sandbox, client, check
        self.url, self.password = sandbox.url, sandbox.password
        token = client.post("/auth/token", json={"username": "admin", "password": self.password})
        client.headers["Authorization"] = f"Bearer {token.raise_for_status().json()['access_token']}"

    def api(self, method, path, body=None, **query):
        response = self.client.request(method, f"/api/v2{path}", json=body, params=query)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def until(self, found, what):
        """What `found` gives, once that is true."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (result := found()):
            self._check()
            assert time.monotonic() < deadline, f"Still waiting for {what}. The logs are in {self.sandbox.home}."
            time.sleep(0.5)
        return result

    def dag(self, dag_id):
        """The DAG, once it has been parsed."""
        self.until(lambda: self.client.get(f"/api/v2/dags/{dag_id}").is_success, dag_id)
        return self.api("GET", f"/dags/{dag_id}")

    def finished_runs(self, dag_id, count, **query):
        """The DAG's runs, oldest first, once so many have ended."""

        def ended():
            found = self.api("GET", f"/dags/{dag_id}/dagRuns", order_by="run_after", **query)["dag_runs"]
            return len(found) >= count and all(run["state"] in ("success", "failed") for run in found) and found

        return self.until(ended, f"{count} runs of {dag_id}")

    def states(self, run):
        tasks = self.api("GET", f"{run_path(run)}/taskInstances")["task_instances"]
        return {task["task_id"]: task["state"] for task in tasks}


def run_path(run):
    return f"/dags/{run['dag_id']}/dagRuns/{quote(run['dag_run_id'])}"


@contextmanager
def running_airflow(home, monitors, *, settings=None, services=SERVICES):
    """Airflow with a DAG for each file in the folder `monitors`. `settings` are environment variables.

    The store is DRIFTLINE_STORE among them, or else a file in `home`. Without the scheduler, no task runs.
    """
    sandbox = Sandbox(home, monitors, port=free_port(), settings=settings or {})
    with sandbox.serving(services) as check, httpx.Client(base_url=sandbox.url, timeout=60, trust_env=False) as client:
        yield Airflow(sandbox, client, check)


def stored_windows(store_url, monitor):
    """The day on which each window starts, in the order of time, with the revision of each of its current results."""
    query = runs.select().where(runs.c.monitor == monitor.name, runs.c.is_current).order_by(runs.c.window_end)
    with Store(store_url) as store, store.reading() as connection:
        rows = connection.execute(query).all()
    return [(str(row.window_start.astimezone(monitor.calendar.zone).date()), row.revision) for row in rows]
