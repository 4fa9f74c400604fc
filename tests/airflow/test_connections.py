import json

import pytest

from monitor_core.errors import ConfigError
from monitor_core.secrets import mask
from tests.support.logs import day, driftline, json_lines, make_log

pytestmark = pytest.mark.xdist_group("airflow")

ODD, QUOTED = "p@ss/w:rd?#1", "p%40ss%2Fw%3Ard%3F%231"
LOGIN = {"host": "db.test", "login": "me", "password": ODD}


def url_of(connection_id):
    from driftline_airflow.connections import connection_url

    return connection_url(connection_id), mask(f"it said {ODD}")


def store():
    from driftline_airflow.connections import store_url

    return store_url()


def add_to_database(connection_id, uri):
    from airflow.models import Connection
    from airflow.utils.session import create_session

    with create_session() as session:
        session.add(Connection(connection_id, uri=uri))


@pytest.mark.parametrize(
    ("connection", "url"),
    [
        (
            {"conn_type": "postgres", **LOGIN, "schema": "ml", "extra": {"sslmode": "require", "cursor": "dictcursor"}},
            f"postgresql://me:{QUOTED}@db.test/ml?sslmode=require",
        ),
        (
            {"conn_type": "postgres", "host": "db.test", "port": 6432, "extra": {"sqlalchemy_query": {"options": "x"}}},
            "postgresql://db.test:6432?options=x",
        ),
        ({"conn_type": "sqlite", "host": "/data/w.db"}, "sqlite:////data/w.db"),
        ({"conn_type": "duckdb", "host": "/data/w.db"}, "duckdb:////data/w.db"),
        ("clickhousedb://me@db.test:8443/ml?secure=true", "clickhousedb://me@db.test:8443/ml?secure=true"),
        ({"conn_type": "smtp", **LOGIN}, f"smtps://me:{QUOTED}@db.test"),
        ({"conn_type": "smtp", **LOGIN, "port": 587}, f"smtp://me:{QUOTED}@db.test:587"),
        ("smtp://relay.test:1025?disable_ssl=true&from_email=a%40b.test", "smtp://relay.test:1025?from=a%40b.test"),
        ({"conn_type": "slackwebhook", "password": "T0/B0/abc"}, "https://hooks.slack.com/services/T0/B0/abc"),
        ({"conn_type": "slackwebhook", "host": "chat.test/hooks/", "password": "/abc"}, "https://chat.test/hooks/abc"),
        ({"conn_type": "http", "host": "https://hook.test/in?k=1", "port": 8443}, "https://hook.test:8443/in?k=1"),
        ({"conn_type": "http", "host": "hook.test", "schema": "https"}, "https://hook.test"),
        ("https://hook.test/in/box?k=1", "https://hook.test/in/box?k=1"),
        ({"conn_type": "generic", "password": "pagerduty://key@token"}, "pagerduty://key@token"),
    ],
)
def test_a_connection_becomes_a_url(bench, connection, url):
    bench.settings["AIRFLOW_CONN_GIVEN"] = connection if isinstance(connection, str) else json.dumps(connection)
    found, logged = bench.call(url_of, "given")
    assert found == url
    assert QUOTED not in url or logged == "it said ***"


def test_an_unknown_connection_is_named(bench):
    with pytest.raises(ConfigError, match="no Airflow connection 'nowhere'"):
        bench.call(url_of, "nowhere")


def test_the_plain_command_reads_airflows_database(bench):
    warehouse = bench.warehouse("sqlite")
    warehouse.write(make_log())
    bench.call(add_to_database, "kept", warehouse.url)
    file = warehouse.file(source={"url": None, "connection": "kept"})
    done = driftline("run", file, "--as-of", day(30), "--json", env=bench.sandbox.environment | bench.settings)
    assert [line["status"] for line in json_lines(done)] == ["ok"]


def test_the_store_is_the_variable_then_the_connection_then_a_file(bench):
    bench.settings = {}
    assert bench.call(store) == str(bench.sandbox.home / "driftline.db")
    bench.settings["AIRFLOW__CORE__EXECUTOR"] = "CeleryExecutor"
    bench.settings["AIRFLOW_CONN_DRIFTLINE_STORE"] = "postgres://db.test/first?sslmode=require"
    assert bench.call(store) == "postgresql://db.test/first?sslmode=require"
    bench.settings["DRIFTLINE_STORE"] = "postgresql://db.test/second"
    assert bench.call(store) == "postgresql://db.test/second"


@pytest.mark.parametrize(
    "settings",
    [
        {"AIRFLOW__CORE__EXECUTOR": "CeleryExecutor"},
        {"AIRFLOW__CORE__EXECUTOR": "LocalExecutor,KubernetesExecutor"},
        {"AIRFLOW_IS_K8S_EXECUTOR_POD": "True"},
    ],
)
def test_the_default_store_is_refused_where_workers_share_no_disk(bench, settings):
    bench.settings = settings
    with pytest.raises(ConfigError, match="each worker would get a SQLite store of its own"):
        bench.call(store)
