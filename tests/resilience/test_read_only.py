"""A monitor's SQL changes nothing."""

import psycopg
import pytest

import monitor_core
from monitor_core import DriftlineError
from monitor_core.sources.connecting import connect
from tests.support.logs import day, make_log

LOG = make_log(days=2, rows=30)
AFTER = "SELECT * FROM log) log; {}; SELECT * FROM (SELECT * FROM log"
COMMON = ["DELETE FROM log RETURNING *", "SELECT * FROM log; DELETE FROM log", AFTER.format("COMMIT; DROP TABLE log")]
QUERIES = {
    "duckdb": [
        "COPY log TO '{folder}/copy.csv'",
        "WITH copied AS (COPY log TO '{folder}/copy.csv') SELECT * FROM log",
        AFTER.format("COPY log TO '{folder}/copy.csv'"),
        AFTER.format("ATTACH '{folder}/other.duckdb'"),
        "SELECT log.* FROM log, query('COPY log TO ''{folder}/copy.csv''')",
        "SELECT log.* FROM log LEFT JOIN enable_logging(storage = 'file', storage_path = '{folder}/logs') ON true",
        "SELECT log.* FROM log LEFT JOIN enable_profiling(save_location = '{folder}/profile.json') ON true",
    ],
    "sqlite": [AFTER.format("VACUUM INTO '{folder}/copy.db'"), AFTER.format("PRAGMA query_only = OFF")],
    "postgresql": [
        "WITH gone AS (DELETE FROM log RETURNING *) SELECT * FROM gone",
        "SELECT *, nextval('counter') AS number FROM log",
        "SELECT *, wipe() AS wiped FROM log",
        "SELECT *, set_config('transaction_read_only', 'off', false) AS off, wipe() AS wiped FROM log",
    ],
}


def on_disk(folder):
    return {
        file: file.is_file() and file.read_bytes() for file in folder.iterdir() if file.stem not in ("test", "store")
    }


@pytest.mark.parametrize(("kind", "query"), [(kind, one) for kind in QUERIES for one in COMMON + QUERIES[kind]])
def test_a_query_that_writes_is_refused(warehouse_of, tmp_path, kind, query):
    (warehouse := warehouse_of(kind)).write(LOG)
    if kind == "postgresql":
        with psycopg.connect(warehouse.url) as connection:
            connection.execute("CREATE SEQUENCE counter")
            connection.execute("CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM log; SELECT 1' LANGUAGE sql")
    before = on_disk(tmp_path)
    with pytest.raises(DriftlineError):
        monitor = warehouse.monitor(source={"table": None, "query": query.format(folder=tmp_path)})
        monitor_core.run(monitor, as_of=day(2))
    assert on_disk(tmp_path) == before
    with connect(warehouse.monitor()) as opened:
        assert opened.fetch("SELECT * FROM log").num_rows == len(LOG)


@pytest.mark.parametrize("kind", QUERIES)
def test_the_connection_itself_cannot_write(warehouse_of, kind):
    (warehouse := warehouse_of(kind)).write(LOG)
    with connect(warehouse.monitor()) as opened, pytest.raises(DriftlineError, match=r"read.?only|single SELECT"):
        opened.fetch("DELETE FROM log RETURNING id")


def test_a_segments_condition_cannot_write_a_file(files, tmp_path):
    files.write(LOG)
    where = f"true) THEN 1 END FROM '{tmp_path}/log.parquet'; COPY (SELECT 1) TO '{tmp_path}/copy.csv'; --"
    with pytest.raises(DriftlineError):
        monitor_core.run(files.monitor(segments=[{"name": "all", "where": where}]), as_of=day(2))
    assert not (tmp_path / "copy.csv").exists()
