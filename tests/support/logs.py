"""Made-up prediction logs, and monitors that read them from each kind of warehouse."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from adbc_driver_postgresql import dbapi

import monitor_core

START = pd.Timestamp("2024-03-01", tz="UTC")
OUTPUTS = {
    "binary": {"prediction": "prediction", "score": "score", "label": "label"},
    "multiclass": {"prediction": "prediction", "score": {name: f"p_{name}" for name in "abc"}, "label": "label"},
    "regression": {"prediction": "prediction", "label": "label"},
    "data": {},
}


def day(number):
    """The date that many days after START. A run as of day(n) covers the log's day n - 1, counted from 0."""
    return str((START + pd.Timedelta(days=number)).date())


def make_log(task="binary", *, days=30, rows=200, seed=0):
    """Independent draws with no drift: id, ts, the features x, amount and city, and the task's outputs."""
    random = np.random.default_rng(seed)
    size = days * rows
    position, x = np.arange(size), random.normal(size=size)
    log = pd.DataFrame(
        {
            "id": position,
            "ts": START + pd.to_timedelta(position // rows * 86_400 + position % rows * 86_400 // rows, unit="s"),
            "x": x,
            "amount": random.lognormal(3, 0.5, size).round(2),
            "city": random.choice(["Oslo", "Lima", "Pune", "Kyiv"], size, p=[0.4, 0.3, 0.2, 0.1]),
        }
    )
    if task == "binary":
        score = (1 / (1 + np.exp(-2 * x))).round(3)
        log = log.assign(score=score, prediction=(score >= 0.5) * 1, label=(random.random(size) < score) * 1)
    elif task == "multiclass":
        odds = np.exp(np.column_stack([2 * x, random.normal(size=size), -2 * x]))
        scores, classes = odds / odds.sum(axis=1, keepdims=True), np.array(list("abc"))
        drawn = (scores.cumsum(axis=1)[:, :2] < random.random((size, 1))).sum(axis=1)
        log = log.assign(**{f"p_{name}": scores[:, at] for at, name in enumerate("abc")})
        log = log.assign(prediction=classes[scores.argmax(axis=1)], label=classes[drawn])
    elif task == "regression":
        log = log.assign(prediction=10 + 3 * x, label=(10 + 3 * x + random.normal(size=size)).round(1))
    return log


def on_day(log, number):
    """Which rows fall on the log's day of that number."""
    return (log["ts"] - START).dt.days == number


class Warehouse:
    """Somewhere to put tables: parquet, csv, duckdb, sqlite or postgresql. Writing a table replaces it."""

    def __init__(self, kind, folder, url=None):
        self.kind, self.folder = kind, folder
        self.url = url or (f"{kind}:///{folder}/warehouse.{kind}" if kind in ("duckdb", "sqlite") else None)

    def place(self, name):
        return {"table": name} if self.url else {"path": f"{name}.{self.kind}"}

    def write(self, rows, name="log"):
        """Takes a pandas frame or an Arrow table, and returns the table's place."""
        table = pa.Table.from_pandas(rows, preserve_index=False) if isinstance(rows, pd.DataFrame) else rows
        file = self.folder / f"warehouse.{self.kind}"
        if self.kind == "parquet":
            pq.write_table(table, self.folder / f"{name}.parquet", row_group_size=max(1000, len(table) // 7))
        elif self.kind == "csv":
            table.to_pandas().to_csv(self.folder / f"{name}.csv", index=False)
        elif self.kind == "duckdb":
            with duckdb.connect(file) as connection:
                connection.register("given", table)
                connection.execute(f"CREATE OR REPLACE TABLE {name} AS FROM given")
        elif self.kind == "sqlite":
            with closing(sqlite3.connect(file)) as connection:
                table.to_pandas().to_sql(name, connection, if_exists="replace", index=False)
        else:
            with dbapi.connect(self.url, autocommit=True) as connection, connection.cursor() as cursor:
                cursor.adbc_ingest(name, table, mode="replace")
        return self.place(name)

    def file(self, task="binary", *, columns=None, source=None, **settings):
        """Write a monitor file for the table `log`. A column set to None is left out."""
        roles = {"timestamp": "ts", "id": "id", **OUTPUTS[task], **(columns or {})}
        content = {
            "name": "test",
            "task": task,
            "source": ({"url": self.url} if self.url else {}) | self.place("log") | (source or {}),
            "columns": {key: value for key, value in roles.items() if value is not None},
            **settings,
        }
        path = self.folder / f"{content['name']}.yaml"
        path.write_text(yaml.safe_dump(content, sort_keys=False))
        return path

    def monitor(self, task="binary", **settings):
        return monitor_core.load(self.file(task, **settings))

    def run(self, log, task="binary", *, as_of=None, **settings):
        """Write the log, and run a monitor on its thirtieth day."""
        self.write(log)
        return monitor_core.run(self.monitor(task, **settings), as_of=as_of or day(30))


def find(result, metric, column=None, *, model=None, segment=None):
    """One measurement. A segment is a dict."""
    wanted = (model, tuple((segment or {}).items()), column, metric)
    (found,) = [one for one in result.values if (one.model, one.segment, one.column, one.metric) == wanted]
    return found


def numbers(result):
    """Every value and baseline that is defined."""
    return {
        (one.model, one.segment, one.column, one.metric, side): number
        for one in result.values
        for side in ("value", "baseline")
        if (number := getattr(one, side)) is not None
    }


def driftline(*arguments, **options):
    """Run the command as a user would."""
    command = [sys.executable, "-m", "monitor_core.cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def json_lines(completed):
    def refuse(constant):
        raise ValueError(f"{constant} is not strict JSON")

    assert completed.returncode in (0, 3), completed.stderr
    return [json.loads(line, parse_constant=refuse) for line in completed.stdout.splitlines()]
