"""Fixtures that several folders of tests share."""

import pytest

from tests.support.logs import Warehouse

pytest_plugins = [
    "tests.support.clusters",
    "tests.support.mail",
    "tests.support.mysql",
    "tests.support.postgresql",
    "tests.support.webhooks",
]


@pytest.fixture(autouse=True)
def _private_store(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_STORE", f"sqlite:///{tmp_path}/store.db")
    monkeypatch.setenv("DRIFTLINE_KEY", "the key of the tests")


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """An empty store of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture
def warehouse_of(request, tmp_path):
    def make(kind):
        url = request.getfixturevalue("postgresql").new_database() if kind == "postgresql" else None
        return Warehouse(kind, tmp_path, url)

    return make


@pytest.fixture
def files(warehouse_of):
    """A folder of Parquet files."""
    return warehouse_of("parquet")


@pytest.fixture(params=["parquet", "duckdb", "sqlite", "postgresql"])
def warehouse(request, warehouse_of):
    """Each kind of warehouse in turn."""
    return warehouse_of(request.param)


@pytest.fixture
def large(monkeypatch):
    """A baseline of more than 1,000 rows counts as large."""
    for module in ("probe", "fixed"):
        monkeypatch.setattr(f"monitor_core.baselines.{module}.MOST_EXACT_ROWS", 1000)
