"""Real Spark and Trino servers on loopback. `make test-engines` installs them in the folder DRIFTLINE_ENGINES."""

import itertools
import os
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.logs import Warehouse
from tests.support.programs import free_port, missing

INSTALLED = Path(os.environ.get("DRIFTLINE_ENGINES", Path(__file__).parents[2] / ".engines"))
SPARK, TRINO = INSTALLED / "spark/pyspark", INSTALLED / "trino"
_START_SECONDS = 300
_names = (f"space{number}" for number in itertools.count())


@contextmanager
def _serving(command, folder, is_ready, environment=None):
    with (folder / "server.log").open("w") as log:
        options = {"cwd": folder, "env": os.environ | (environment or {}), "stdout": log, "stderr": log}
        server = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        give_up = time.monotonic() + _START_SECONDS
        while not is_ready():
            assert server.poll() is None and time.monotonic() < give_up, (folder / "server.log").read_text()[-3000:]
            time.sleep(0.5)
        yield
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


@contextmanager
def running_spark(folder, master="local[2]", memory="2g", more=None):
    """Yields the URL of a Spark Connect server."""
    port = free_port()
    settings = {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": memory,
        "spark.executor.memory": memory,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 2 if master.startswith("local[") else 8,
        # A zone other than UTC shows up any query that leans on the server's.
        "spark.sql.session.timeZone": "Asia/Kolkata",
        **(more or {}),
    }
    options = [part for key, value in settings.items() for part in ("--conf", f"{key}={value}")]
    main = "org.apache.spark.sql.connect.service.SparkConnectServer"
    command = ["bash", SPARK / "bin/spark-submit", "--master", master, *options, "--class", main, "spark-internal"]
    environment = {"SPARK_HOME": str(SPARK), "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SCALA_VERSION": "2.13"}

    def is_ready():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with _serving(command, folder, is_ready, environment | {"SPARK_LOCAL_DIRS": str(folder)}):
        yield f"sc://127.0.0.1:{port}"


@contextmanager
def running_trino(folder):
    """Yields the URL of a Trino server whose catalog `hive` reads Parquet files."""
    port, home = free_port(), TRINO / "opt/trino-server"
    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "plugin").mkdir()
    (folder / "plugin/hive").symlink_to(home / "plugin/hive")
    (folder / "etc/catalog/hive.properties").write_text(
        f"connector.name=hive\nhive.metastore=file\nhive.metastore.catalog.dir=file://{folder}/metastore\n"
        "hive.security=allow-all\nhive.timestamp-precision=MICROSECONDS\nhive.parquet.time-zone=UTC\n"
    )
    (folder / "etc/config.properties").write_text(
        f"coordinator=true\nhttp-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\nnode.environment=test\n"
        "node.bind-ip=127.0.0.1\nnode.internal-address=127.0.0.1\nweb-ui.enabled=false\n"
    )
    options = ["-Xmx3g", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf=true", "-Duser.timezone=Asia/Kolkata"]
    command = [TRINO / "bin/java", *options, "-Dconfig=etc/config.properties", "-cp", f"{home}/lib/*"]

    def is_ready():
        """The catalog reaches the scheduler some seconds after the start, and until then no table can be scanned."""
        from trino.dbapi import connect
        from trino.exceptions import TrinoQueryError

        if "SERVER STARTED" not in (folder / "server.log").read_text():
            return False
        with suppress(TrinoQueryError), connect("127.0.0.1", port, "monitor", catalog="hive") as connection:
            for making in ("SCHEMA IF NOT EXISTS probe", "TABLE IF NOT EXISTS probe.one AS SELECT 1 AS n"):
                connection.cursor().execute(f"CREATE {making}").fetchall()
            return connection.cursor().execute("SELECT n FROM probe.one").fetchall() == [[1]]
        return False

    with _serving([*command, "io.trino.server.TrinoServer"], folder, is_ready):
        yield f"trino://monitor@127.0.0.1:{port}/hive"


class Cluster(Warehouse):
    """A schema of its own on a server, whose tables are Parquet files in the folder."""

    def __init__(self, kind, folder, url):
        super().__init__(kind, folder, url)
        self._schema = next(_names)

    def place(self, name):
        return {"table": f"{self._schema}.{name}"}

    def write(self, rows, name="log"):
        table = pa.Table.from_pandas(rows, preserve_index=False) if isinstance(rows, pd.DataFrame) else rows
        folder, target = self.folder / next(_names), self.place(name)["table"]
        folder.mkdir()
        pq.write_table(table, folder / "rows.parquet", coerce_timestamps="us")
        statements = [f"CREATE SCHEMA IF NOT EXISTS {self._schema}"]
        if self.kind == "spark":
            statements += [f"DROP TABLE IF EXISTS {target}", f"CREATE TABLE {target} USING parquet LOCATION '{folder}'"]
        else:
            statements += _trino_tables(table.schema, folder, f"{self._schema}.{folder.name}", target)
        self._execute(statements)
        return self.place(name)

    def _execute(self, statements):
        if self.kind == "spark":
            from pyspark.sql.connect.session import SparkSession

            session = SparkSession(self.url)
            for statement in statements:
                session.sql(statement).collect()
            session.stop()
        else:
            import sqlalchemy as sa
            from trino.dbapi import connect

            with closing(connect("127.0.0.1", sa.make_url(self.url).port, "monitor", catalog="hive")) as connection:
                for statement in statements:
                    connection.cursor().execute(statement).fetchall()


def _trino_tables(schema, folder, stored, view):
    """Hive has no timestamps with a zone, so a view adds it."""
    kinds = {"int64": "bigint", "int32": "integer", "float": "real", "bool": "boolean", "date32[day]": "date"}
    declared, selected = [], []
    for field in schema:
        name, kind = '"' + field.name.replace('"', '""') + '"', str(field.type)
        kind = "timestamp(6)" if "timestamp" in kind else "varchar" if "string" in kind else kinds.get(kind, kind)
        declared.append(f"{name} {kind.replace('decimal128', 'decimal')}")
        selected.append(f"with_timezone({name}, 'UTC') AS {name}" if getattr(field.type, "tz", None) else name)
    return [
        f"CREATE TABLE {stored} ({', '.join(declared)}) WITH (format = 'PARQUET', external_location = 'file://{folder}')",
        f"CREATE OR REPLACE VIEW {view} AS SELECT {', '.join(selected)} FROM {stored}",
    ]


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    if not SPARK.is_dir():
        missing("Spark")
    with running_spark(tmp_path_factory.mktemp("spark")) as url:
        yield url


@pytest.fixture(scope="session")
def trino(tmp_path_factory):
    if not TRINO.is_dir():
        missing("Trino")
    with running_trino(tmp_path_factory.mktemp("trino")) as url:
        yield url


@pytest.fixture(
    params=["duckdb", "postgresql", *(pytest.param(kind, marks=pytest.mark.engines) for kind in ("spark", "trino"))]
)
def sql_warehouse(request, warehouse_of, tmp_path):
    """Each warehouse that pushdown is run on."""
    kind = request.param
    return Cluster(kind, tmp_path, request.getfixturevalue(kind)) if kind in ("spark", "trino") else warehouse_of(kind)
