"""The bytes that a night reads in a warehouse, beside release 0.1: `python -m benchmarks.bytes_read postgresql spark`.

Driftline's store has the 31 nights before, all of which it probes for late rows. That of release 0.1 has only one.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

import psycopg
import pyarrow.parquet as pq
from adbc_driver_postgresql import dbapi

import monitor_core
from benchmarks.speed.lines import Line, smaller
from benchmarks.speed.logs import AS_OF, WORK, daily_files
from benchmarks.speed.nights import EVE, primed, with_defaults
from benchmarks.speed.timing import night
from tests.support.clusters import running_spark
from tests.support.postgresql import running_postgresql

ROWS, DAYS, REVISITED = 40_000, 60, 31
# Both servers write their statistics a moment after a query has ended.
_SETTLE_SECONDS = 3


def _nights(what: str, source: dict[str, str], total: Callable[[], int], **settings: object) -> Line:
    store = WORK / "bytes.db"
    store.unlink(missing_ok=True)
    first, last = EVE - timedelta(days=REVISITED), EVE - timedelta(days=1)
    monitor_core.backfill(with_defaults(source, "bytes", compute="local"), first, last, store=store)
    file, megabytes = with_defaults(source, "bytes", **settings), []
    for released, own in ((True, primed(file, released=True)), (False, store)):
        time.sleep(_SETTLE_SECONDS)
        before = total()
        night(file, AS_OF, own, released=released, repeats=0)
        time.sleep(_SETTLE_SECONDS)
        megabytes.append((total() - before) / 1e6)
    return smaller(what, *megabytes, 15)


def postgresql() -> Iterator[Line]:
    """The pages of the table and of its index on the timestamp, whether they came from the disk or the cache."""
    pages = "heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit"
    with running_postgresql() as server, psycopg.connect(url := server.new_database(), autocommit=True) as watcher:
        with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            for file in sorted(daily_files(ROWS, DAYS).iterdir()):
                cursor.adbc_ingest("log", pq.read_table(file), mode="create_append")
        watcher.execute("CREATE INDEX ON log (ts)")
        watcher.execute("VACUUM ANALYZE log")
        query = f"SELECT ({pages}) * current_setting('block_size')::INT FROM pg_statio_user_tables"
        yield _nights("PostgreSQL", {"url": url, "table": "log"}, lambda: watcher.execute(query).fetchone()[0])


def spark() -> Iterator[Line]:
    """The input of every task, from Spark's event log, with pushdown as at a billion rows."""
    with tempfile.TemporaryDirectory(prefix="driftline-bytes-") as name:
        (events := Path(name, "events")).mkdir()
        logging = {"enabled": "true", "dir": events, "compress": "false", "rolling.enabled": "false"}

        def total() -> int:
            lines = (
                line for file in events.glob("[!.]*") for line in file.open() if "SparkListenerTaskEnd" in line[:40]
            )
            return sum(json.loads(line)["Task Metrics"]["Input Metrics"]["Bytes Read"] for line in lines)

        settings = {f"spark.eventLog.{key}": value for key, value in logging.items()}
        # Parquet's vectored reads bypass the counter.
        settings |= {"spark.hadoop.parquet.hadoop.vectored.io.enabled": "false"}
        with running_spark(Path(name), memory="6g", more=settings) as url:
            source = {"url": url, "query": f"SELECT * FROM parquet.`{daily_files(ROWS, DAYS)}`"}
            yield _nights("Spark", source, total, compute="pushdown", explain_timeout="10 minutes")


if __name__ == "__main__":
    print("| Warehouse | Release 0.1 against now | Ratio | Goal |\n| --- | --- | --- | --- |")
    for chosen in sys.argv[1:]:
        for line in {"postgresql": postgresql, "spark": spark}[chosen]():
            print(f"| {' | '.join(line)} |", flush=True)
