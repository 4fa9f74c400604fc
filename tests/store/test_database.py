import subprocess
import sys

import pytest
import sqlalchemy as sa

from monitor_core.errors import ConfigError, DataError
from monitor_core.store.database import Store


def test_several_processes_create_one_store_at_once(store_url):
    code = "import sys; from monitor_core.store.database import Store; Store(sys.argv[1]).close()"
    processes = [subprocess.Popen([sys.executable, "-c", code, store_url]) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    with Store(store_url) as store, store.reading() as connection:
        assert connection.scalar(sa.text("SELECT count(*) FROM driftline_version")) == 1
        assert connection.scalar(sa.text("SELECT count(*) FROM driftline_results")) == 0


def test_a_store_from_a_newer_release_is_refused(store_url):
    with Store(store_url) as store, store.writing("any") as connection:
        connection.execute(sa.text("UPDATE driftline_version SET version_num = '9999'"))
    with pytest.raises(DataError, match="newer Driftline"):
        Store(store_url)


def test_a_failed_transaction_leaves_nothing(store_url):
    with Store(store_url) as store:
        with pytest.raises(ZeroDivisionError), store.writing("any") as connection:
            connection.execute(sa.text("DELETE FROM driftline_version"))
            raise ZeroDivisionError
        with store.reading() as connection:
            assert connection.scalar(sa.text("SELECT count(*) FROM driftline_version")) == 1


def test_other_databases_are_refused_as_a_store():
    with pytest.raises(ConfigError, match="SQLite or PostgreSQL"):
        Store("duckdb:///results.duckdb")
