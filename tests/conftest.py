"""Fixtures that several folders of tests share."""

import pytest

pytest_plugins = ["tests.support.mail", "tests.support.postgresql", "tests.support.webhooks"]


@pytest.fixture(autouse=True)
def _private_store(tmp_path, monkeypatch):
    monkeypatch.setenv("DRIFTLINE_STORE", f"sqlite:///{tmp_path}/store.db")


@pytest.fixture(params=["sqlite", "postgresql"])
def store_url(request, tmp_path):
    """An empty store of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/store.db"
    return request.getfixturevalue("postgresql").new_database()
