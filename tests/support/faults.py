"""Runs in processes of their own, to which something happens at a chosen step."""

import itertools
import multiprocessing
import os
import resource
import signal
import sys
from contextlib import contextmanager

import sqlalchemy as sa

import monitor_core
from monitor_core.errors import DriftlineError

# Each process is a copy of one that has made the imports, and so starts in milliseconds.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [__name__, "monitor_core.pipeline", "monitor_core.config.loading", "monitor_core.alerts.webhook", "psycopg"]
)


@contextmanager
def at_each_step(happen):
    """Calls `happen` with the statement before each write to the store, and with COMMIT and DONE around each commit."""
    writing = set()

    def before(connection, cursor, statement, *_):
        if statement.split()[0] in ("INSERT", "UPDATE", "DELETE", "CREATE"):
            writing.add(connection.connection.dbapi_connection)
            happen(statement.strip())

    def released(connection, *_):
        if connection in writing:
            writing.remove(connection)
            happen("DONE")

    listeners = [
        (sa.Engine, "before_cursor_execute", before),
        (sa.Engine, "commit", lambda _: happen("COMMIT")),
        (sa.Pool, "checkin", released),
    ]
    for listener in listeners:
        sa.event.listen(*listener)
    try:
        yield
    finally:
        for listener in listeners:
            sa.event.remove(*listener)


def started(file, as_of, store, **fault):
    process = PROCESSES.Process(target=_run, args=(file, as_of, store), kwargs=fault)
    process.start()
    return process


def finished(process):
    process.join(120)
    return process.exitcode


def _run(file, as_of, store, *, kill_at=None, most_bytes=None, barrier=None):
    steps = itertools.count()

    def happen(_):
        if next(steps) == kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    monitor = monitor_core.load(file)
    if most_bytes is not None:
        # The system then refuses to let any file grow past this size, as it does on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
    if barrier:
        barrier.wait(60)
    try:
        with at_each_step(happen):
            monitor_core.run(monitor, as_of=as_of, store=store)
    except DriftlineError as error:
        sys.exit(10 + error.exit_status)
