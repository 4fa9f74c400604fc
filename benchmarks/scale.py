"""A run through Spark with two workers: its time, each query's, and the peak memory of Driftline's own process.

python -m benchmarks.scale [ROWS]
"""

import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

import monitor_core
from monitor_core.sources.drivers.spark import Spark

DAYS, NUMERIC, CATEGORICAL = 29, 16, 4
START = np.datetime64("2024-03-01", "us")


def measure(file: Path, store: Path) -> dict[str, object]:
    fetch, fetched = Spark.fetch, []

    def timed(self: Spark, sql: str) -> pa.Table:
        start, table = time.perf_counter(), fetch(self, sql)
        fetched.append(len(table))
        print(f"{time.perf_counter() - start:7.1f} s {len(table):7} rows  {' '.join(sql.split())[:60]}", flush=True)
        return table

    start = time.perf_counter()
    with patch.object(Spark, "fetch", timed):
        result = monitor_core.run(monitor_core.load(file), as_of="2024-03-30", store=store)
    (rows,) = (one.value + one.baseline for one in result.values if one.metric == "row_count")
    # Unlike getrusage, this does not carry over the peak of the parent process.
    (peak,) = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return {
        "engine": result.engine,
        "status": result.status,
        "rows": int(rows),
        "seconds": round(time.perf_counter() - start),
        "rows fetched": sum(fetched),
        "peak MB": int(peak) * 1024 // 10**6,
    }


def write_log(folder: Path, rows: int) -> None:
    """A file for each day, with a binary model and no drift."""
    random, first = np.random.default_rng(0), 0
    names = pa.array([f"value {at}" for at in range(30)])
    for day in range(DAYS):
        size = rows // DAYS + (day < rows % DAYS)
        columns = {f"x{at}": random.standard_normal(size, np.float32) for at in range(NUMERIC)}
        score = 1 / (1 + np.exp(-2 * columns["x0"].astype(float)))
        times = START + np.timedelta64(day, "D") + np.arange(size) * (86_400_000_000 // size)
        table = pa.table(
            {
                "id": np.arange(first, first := first + size),
                "ts": pa.array(times, pa.timestamp("us", "UTC")),
                **columns,
                **{f"c{at}": names.take(random.integers(0, len(names), size)) for at in range(CATEGORICAL)},
                "score": score,
                "label": (random.random(size) < score).astype(np.int32),
            }
        )
        pq.write_table(table, folder / f"{day}.parquet", use_dictionary=[f"c{at}" for at in range(CATEGORICAL)])


def main(rows: int = 50_000_000) -> None:
    # Imported here to keep the test libraries out of the process that is measured.
    from tests.support.clusters import running_spark

    with tempfile.TemporaryDirectory(prefix="driftline-scale-") as name:
        folder = Path(name)
        (folder / "log").mkdir()
        write_log(folder / "log", rows)
        with running_spark(folder, master="local-cluster[2,1,3072]", memory="3g") as url:
            monitor = {
                "name": "scale",
                "task": "binary",
                "source": {"url": url, "query": f"SELECT * FROM parquet.`{folder / 'log'}`"},
                "columns": {"timestamp": "ts", "id": "id", "score": "score", "label": "label"},
                "explain": "never",
            }
            (folder / "scale.yaml").write_text(yaml.safe_dump(monitor))
            # In a process of its own, so that its memory is a run's and not that of making the log.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                figures = process.submit(measure, folder / "scale.yaml", folder / "store.db").result()
    for key, value in figures.items():
        print(f"{key:14}{value}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
