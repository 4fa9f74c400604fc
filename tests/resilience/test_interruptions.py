"""Whatever stops a run, the next one ends with one complete result and the alert delivered."""

import itertools
import signal
import sqlite3
from contextlib import closing
from unittest.mock import ANY

import psycopg
import pytest

import monitor_core
from monitor_core import UnavailableError
from monitor_core.sources.drivers.postgresql import PostgreSQL
from tests.support.commands import contents, results
from tests.support.faults import PROCESSES, at_each_step, finished, started
from tests.support.mail import MailServer
from tests.support.postgresql import running_postgresql

UNAVAILABLE = 11


def steps_of(work):
    steps = []
    with at_each_step(steps.append):
        work()
    return steps


def disconnect(url):
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )


def test_a_kill_at_every_step(night, store_url):
    night.explain = "always"
    night.run(store_url, "rehearsal", notify=False)
    steps = steps_of(lambda: night.run(store_url, "rehearsal"))
    saved, explained, recorded = (at for at, step in enumerate(steps) if step == "DONE")
    assert saved > 10
    for step in range(len(steps)):
        name = f"killed-at-{step}"
        night.explain = "never"
        night.run(store_url, name, notify=False)
        night.explain = "always"
        assert finished(started(night.file(name), night.as_of, store_url, kill_at=step)) == -signal.SIGKILL
        state = night.state(store_url, name)
        assert (state["revisions"], len(state["incidents"]), len(state["messages"])) == (
            (1, 0, 0) if step < saved else (2, 1, 1)
        )
        night.run(store_url, name)
        assert [row.monitor for row in contents(store_url)["explanations"]].count(name) == 1
        # Only a death between sending and recording it repeats the message.
        night.assert_complete(store_url, name, told=2 if explained < step < recorded else 1)


@pytest.mark.parametrize("step", [0, 12])
def test_a_kill_while_the_store_is_being_made(night, store_url, step):
    assert finished(started(night.file(), night.as_of, store_url, kill_at=step)) == -signal.SIGKILL
    night.run(store_url)
    night.assert_complete(store_url)


def test_the_stores_connection_drops_at_every_step(night, postgresql):
    store = postgresql.new_database()
    night.run(store, "making")
    for step in range(steps_of(lambda: night.run(store, "rehearsal")).index("DONE")):
        name, counter = f"dropped-at-{step}", itertools.count()
        with (
            at_each_step(lambda _, counter=counter, step=step: next(counter) == step and disconnect(store)),
            pytest.raises(UnavailableError, match="Cannot use the store"),
        ):
            night.run(store, name)
        assert night.state(store, name) == {"revisions": 0, "incidents": [], "messages": []}
    night.run(store, name)
    night.assert_complete(store, name)


def test_the_stores_server_stops_as_the_measurements_are_copied(night, monkeypatch):
    from monitor_core.store import runs

    with running_postgresql() as server, monkeypatch.context() as patched:
        store, save = server.url(), runs.save_measurements
        patched.setattr(runs, "save_measurements", lambda *given: server.stop() or save(*given))
        with pytest.raises(UnavailableError, match="Cannot use the store"):
            night.run(store)
        patched.undo()
        server.start()
        assert (night.state(store)["revisions"], night.told()) == (0, [])
        night.run(store)
        night.assert_complete(store)


def test_the_warehouses_connection_drops_before_every_query(night_in, monkeypatch):
    night, fetch, queries = night_in("postgresql"), PostgreSQL.fetch, []
    monkeypatch.setattr(PostgreSQL, "fetch", lambda self, sql: queries.append(sql) or fetch(self, sql))
    night.run(None, "rehearsal")
    before = results() | {"monitors": ANY}
    assert len(queries) > 1
    for step in range(len(queries)):

        def failing(self, sql, counter=itertools.count(), step=step):  # noqa: B008
            if next(counter) == step:
                disconnect(night.warehouse.url)
            return fetch(self, sql)

        monkeypatch.setattr(PostgreSQL, "fetch", failing)
        with pytest.raises(UnavailableError, match="Cannot read"):
            night.run(None)
        assert results() == before
    monkeypatch.setattr(PostgreSQL, "fetch", fetch)
    night.run(None)
    night.assert_complete(None)


def test_the_mail_server_hangs_up_in_the_middle_of_a_message(night, monkeypatch):
    class Failing(MailServer):
        async def handle_DATA(self, server, session, envelope):
            server.transport.abort()
            return "250 OK"

    monkeypatch.setattr("monitor_core.alerts.delivery.BACK_OFF_SECONDS", (0,))
    with Failing() as server, pytest.raises(UnavailableError, match="Could not send"):
        monitor = monitor_core.load(night.file(notify=[{"email": "a@example.com", "smtp": server.url}]))
        monitor_core.run(monitor, as_of=night.as_of)
    assert night.state(None) == {"revisions": 1, "incidents": ["nulls"], "messages": ["waiting"]}
    with MailServer(port=server.port) as server:
        for _ in range(2):
            monitor_core.run(monitor, as_of=night.as_of)
    assert (len(server.messages), night.state(None)["messages"]) == (1, ["sent"])


@pytest.mark.parametrize("room", [0, 0.01, 0.5, 1])
def test_a_disk_that_fills_up(night, tmp_path, room):
    store = tmp_path / "store.db"
    night.run(store, notify=False)
    before = results(store)
    limit = int(room * store.stat().st_size)
    assert finished(started(night.file(), night.as_of, store, most_bytes=limit)) == UNAVAILABLE
    assert (results(store), night.told()) == (before, [])
    with closing(sqlite3.connect(store)) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    night.run(store)
    night.assert_complete(store)


def test_eight_runs_of_one_window_at_once_on_a_new_store(night, store_url):
    file, barrier = night.file(), PROCESSES.Barrier(8)
    processes = [started(file, night.as_of, store_url, barrier=barrier) for _ in range(8)]
    assert [finished(process) for process in processes] == [0] * 8
    assert night.state(store_url)["revisions"] == 8
    night.assert_complete(store_url)
