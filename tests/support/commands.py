"""The command in the test's own process, which spares a second of imports for each call."""

import gc
import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import sqlalchemy as sa

from monitor_core.cli import main
from monitor_core.store.database import Store
from monitor_core.store.schema import metadata


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


def command(*arguments):
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        patch.object(sys, "argv", ["driftline", *map(str, arguments)]),
        patch.object(gc, "set_threshold"),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            status = stop.code or 0
    assert isinstance(status, int), status
    return Outcome(status, out.getvalue(), err.getvalue())


def contents(store_url=None):
    """Every row of every table, by the table's short name."""
    with Store(store_url) as store, store.reading() as connection:
        return {
            table.name.removeprefix("driftline_"): connection.execute(sa.select(table)).all()
            for table in metadata.sorted_tables
        }


def results(store_url=None):
    """The tables that a failed run must leave alone. It records only that it failed."""
    return {name: rows for name, rows in contents(store_url).items() if name != "outages"}
