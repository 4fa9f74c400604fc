"""One process that has Airflow loaded, so that the tests' own never imports it."""

import os
from unittest.mock import patch

import pytest

from driftline_airflow.sandbox import Sandbox, run_dag
from tests.support.logs import Warehouse


def _call(settings, function, *arguments):
    with patch.dict(os.environ, settings):
        return function(*arguments)


class Bench:
    """`settings` are the environment variables of the next calls."""

    def __init__(self, sandbox, worker, store):
        self.sandbox, self._worker = sandbox, worker
        self.monitors = sandbox.home.parent / "monitors"
        self.settings = {"DRIFTLINE_STORE": store}

    def call(self, function, *arguments):
        return self._worker.submit(_call, self.settings, function, *arguments).result()

    def run(self, name, logical_date=None, **form):
        return self.call(run_dag, f"driftline_{name}", form, logical_date)

    def warehouse(self, kind="parquet", url=None):
        return Warehouse(kind, self.monitors, url)


@pytest.fixture(scope="session")
def _airflow_worker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("airflow")
    (folder / "monitors").mkdir()
    sandbox = Sandbox(folder / "home", folder / "monitors")
    with sandbox.worker() as worker:
        yield sandbox, worker


@pytest.fixture
def bench(_airflow_worker):
    bench = Bench(*_airflow_worker, os.environ["DRIFTLINE_STORE"])
    yield bench
    for file in (*bench.monitors.iterdir(), *bench.sandbox.dags.glob("own_*.py")):
        file.unlink()
