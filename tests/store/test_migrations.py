"""Stores of every released format still open, whole.

`python -m tests.store.test_migrations` writes the store of a new format into releases/. Never rewrite an old one.
"""

import shutil
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from monitor_core import history, run
from monitor_core.store.database import REVISIONS, VERSION_TABLE, Store
from monitor_core.store.migrations import configuration, upgrade
from monitor_core.store.schema import metadata
from tests.support.logs import START, Warehouse, day, driftline, find, json_lines

RELEASES = Path(__file__).with_name("releases")


def night(folder, store, number, *, first_day=0):
    """A night of a log that needs no random numbers. From day 5 on, x is half null."""
    rows = pd.RangeIndex(first_day * 60, number * 60)
    log = pd.DataFrame({"id": rows, "ts": START + pd.to_timedelta(rows // 60, unit="D"), "city": rows % 2})
    log = log.assign(x=(rows % 15).where((rows < 300) | (rows % 4 < 2)), score=rows % 10 / 10, label=rows % 10 > 5)
    warehouse = Warehouse("duckdb", folder)
    warehouse.write(log)
    monitor = warehouse.monitor(
        # A connection's id, unlike a path, keys the stored baseline alike on every machine.
        source={"url": None, "connection": "warehouse"},
        columns={"prediction": None, "numeric": "x", "categorical": "city"},
        baseline={"start": day(0), "end": day(4)},
        segments="city",
        expectations=[{"type": "expect_column_values_to_be_between", "column": "x", "min_value": 0}],
    )
    return run(monitor, as_of=day(number), store=store, connections=lambda _: warehouse.url)


def test_the_migrations_make_the_same_tables_as_a_new_store(store_url):
    engine = sa.create_engine(store_url)
    with engine.begin() as connection:
        upgrade(connection)
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []
        assert connection.scalar(sa.text("SELECT count(*) FROM driftline_results")) == 0
        scripts = ScriptDirectory.from_config(configuration(connection)).walk_revisions()
        assert [script.revision for script in scripts][::-1] == list(REVISIONS)
    engine.dispose()
    Store(store_url).close()


def test_every_measurement_of_the_first_format_is_in_the_view_afterwards(store_url):
    view = sa.text("SELECT segment, column_name, metric, value, baseline, reason FROM driftline_results")
    engine, first = sa.create_engine(store_url), sa.create_engine(f"sqlite:///{RELEASES}/0001.db")
    with first.connect() as released, engine.begin() as connection:
        command.upgrade(configuration(connection), "0001")
        for name in ("driftline_runs", "driftline_measurements"):
            rows = released.execute(sa.Table(name, sa.MetaData(), autoload_with=released).select()).mappings().all()
            connection.execute(sa.Table(name, sa.MetaData(), autoload_with=connection).insert(), rows)
        connection.exec_driver_sql("CREATE VIEW mine AS SELECT metric FROM driftline_results")
        before = Counter(connection.execute(view))
    with Store(store_url) as store, store.reading() as connection:
        assert Counter(connection.execute(view)) == before
        assert connection.scalar(sa.text("SELECT count(*) FROM mine")) == before.total() > 500
    engine.dispose()
    first.dispose()


@pytest.mark.parametrize("revision", REVISIONS)
def test_a_released_store_opens_whole(revision, tmp_path):
    store = shutil.copy(RELEASES / f"{revision}.db", tmp_path / "old.db")
    nulls = history("test", store=store, metric="null_rate", column="x").query("segment.isna()")
    assert nulls["value"].tolist() == [0, 0.5]
    file = Warehouse("duckdb", tmp_path).file()
    assert driftline("report", file, "--store", store, "--output", tmp_path / "report.html").returncode == 0
    (incident,) = json_lines(driftline("alerts", "--store", store, "--json"))
    assert (incident["policy"], incident["column"]) == ("nulls", "x")

    kept = night(tmp_path, store, 6, first_day=6)
    assert (kept.from_store, kept.histogram("x").empty, len(kept.checks)) == (True, False, 1)
    later = night(tmp_path, store, 7, first_day=6)
    assert (find(later, "mean", "x").baseline, find(later, "rocauc").baseline) == (7, 1)
    assert find(later, "psi", "city").value == 0
    assert [one["id"] for one in later.incidents] == [incident["id"]]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for last in (5, 6):
            night(Path(scratch), f"{scratch}/new.db", last)
        with sa.create_engine(f"sqlite:///{scratch}/new.db", isolation_level="AUTOCOMMIT").connect() as made:
            made.exec_driver_sql("UPDATE driftline_monitors SET file = 'test.yaml'")
            made.exec_driver_sql("VACUUM INTO ?", (str(RELEASES / f"{REVISIONS[-1]}.db"),))
