"""Snowflake and BigQuery, with stand-ins for their clients that translate each query and run it in DuckDB.

This shows that the SQL is well formed in their dialects and means the right thing. It cannot show that they accept it.
"""

from contextlib import nullcontext
from types import SimpleNamespace

import duckdb
import pytest
import sqlglot
from sqlglot import exp

import monitor_core
from monitor_core.errors import ConfigError, DataError
from monitor_core.sources.drivers import bigquery, snowflake
from tests.support.logs import Warehouse, day, make_log, numbers
from tests.support.parity import read, same

URLS = {"snowflake": "snowflake://me:a-password@account/db/main?warehouse=small", "bigquery": "bigquery://project/main"}
TYPES = {
    "snowflake": {"BIGINT": "FIXED", "DOUBLE": "REAL", "VARCHAR": "TEXT", "TIMESTAMP WITH TIME ZONE": "TIMESTAMP_LTZ"},
    "bigquery": {"BIGINT": "INTEGER", "DOUBLE": "FLOAT", "VARCHAR": "STRING", "TIMESTAMP WITH TIME ZONE": "TIMESTAMP"},
}


class Refusal(Exception):
    errno, msg, errors = 2003, "no such table", ({"reason": "notFound", "message": "no such table"},)


class StandIn:
    """As much of both clients as Driftline calls."""

    project = "project"

    def __init__(self, dialect):
        self.dialect, self.sent, self.database = dialect, [], duckdb.connect()
        self.database.execute("SET TimeZone = 'UTC'; CREATE MACRO farm_fingerprint(x) AS hash(x) >> 1")

    def connect(self, **options):
        self.options = options
        return self

    def execute(self, sql, job_config=None, **_):
        self.sent.append(sql)
        query = sqlglot.parse_one(sql, self.dialect)
        for table in query.find_all(exp.Table):
            table.set("when", None)
            table.set("version", None)
        for collation in list(query.find_all(exp.Collate)):
            collation.replace(collation.this)
        try:
            self.rows = self.database.sql(query.sql("duckdb"))
        except duckdb.CatalogException as error:
            raise Refusal from error
        kinds = [TYPES[self.dialect].get(str(kind)) for kind in self.rows.types]
        self.description = self.schema = [
            SimpleNamespace(name=name, type_code=kind, field_type=kind, scale=0, mode="NULLABLE")
            for name, kind in zip(self.rows.columns, kinds, strict=True)
        ]
        return self

    query = execute

    def cursor(self):
        return nullcontext(self)

    def describe(self, sql):
        return self.execute(sql).description

    def result(self, **_):
        return self

    def to_arrow(self, **_):
        return self.rows.to_arrow_table()

    def fetch_arrow_batches(self, **_):
        return filter(len, [self.to_arrow()])

    def close(self):
        pass


@pytest.fixture(params=URLS)
def cloud(request, monkeypatch, tmp_path):
    client = StandIn(request.param)
    errors = dict.fromkeys(("Error", "ProgrammingError", "GoogleAPIError", "GoogleAuthError"), Refusal)
    names = {name: name for name in TYPES["snowflake"].values()}
    module = SimpleNamespace(
        connect=client.connect,
        Client=client.connect,
        QueryJobConfig=dict,
        DEFAULT_RETRY=SimpleNamespace(with_timeout=str),
        FIELD_ID_TO_NAME=names,
        **errors,
    )
    for ours in (snowflake, bigquery):
        monkeypatch.setattr(ours, "require", lambda *_, **__: module)
    return client, Warehouse(request.param, tmp_path, URLS[request.param])


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_the_sql_means_the_same(task, cloud):
    client, warehouse = cloud
    log = make_log(task, days=6, rows=40)
    client.database.register("log", log.assign(city=log["city"].replace("Oslo", "it's \\ Oslo")))
    same(warehouse.monitor(task, segments=["city"], metrics=["ks"], baseline={"previous": 3}))
    assert ("AT(TIMESTAMP" if client.dialect == "snowflake" else "FOR SYSTEM_TIME") in client.sent[-1]


def test_the_sql_of_a_sketch_means_the_same(cloud, large):
    client, warehouse = cloud
    log = make_log(days=3, rows=5000)
    client.database.register("log", log.assign(x=log["x"].clip(lower=0)))
    local, pushed = (
        monitor_core.run(warehouse.monitor(name=compute, compute=compute, baseline={"previous": 2}), as_of=day(3))
        for compute in ("local", "pushdown")
    )
    assert numbers(pushed) == pytest.approx(numbers(local), rel=1e-9, abs=1e-11)


def test_a_missing_table_and_text_timestamps_are_named(cloud):
    client, warehouse = cloud
    with pytest.raises(DataError, match="no such table") as caught:
        read(warehouse.monitor(), "pushdown")
    assert "a-password" not in str(caught.value)
    client.database.register("log", make_log(days=1).astype({"ts": str}))
    with pytest.raises(ConfigError, match="Convert ts"):
        read(warehouse.monitor(), "pushdown")
