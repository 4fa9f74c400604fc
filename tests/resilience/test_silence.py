"""Servers that stop answering, or answer late. Every wait ends, and no message is sent twice."""

import asyncio
import threading
import time
from datetime import timedelta

import pytest
import sqlalchemy as sa

import monitor_core
from monitor_core.errors import UnavailableError
from tests.support.commands import command, contents
from tests.support.logs import Warehouse, day, driftline, json_lines, make_log
from tests.support.relay import Relay


def through(relay, url):
    return sa.make_url(url).set(port=relay.port).render_as_string(hide_password=False)


def watchers():
    return [thread for thread in threading.enumerate() if thread.name == "deadline"]


@pytest.mark.parametrize("trigger", [b"BEGIN", b"LIMIT 0", b'"amount"'])
def test_a_warehouse_that_goes_silent_fails_the_run_and_is_announced(night_in, postgresql, trigger):
    night = night_in("postgresql")
    with Relay(postgresql.port, trigger) as relay:
        source = {"url": through(relay, night.warehouse.url), "timeout": "0.3 seconds"}
        with pytest.raises(UnavailableError, match=r"source\.timeout"):
            monitor_core.run(night.file(source=source))
    assert [message["kind"] for message in night.told()] == ["failure"] and not watchers()


@pytest.mark.parametrize("trigger", [b"logs", b"silent"])
def test_mysql_that_goes_silent(mysql_url, tmp_path, trigger, monkeypatch):
    monkeypatch.setattr("monitor_core.sources.drivers.alchemy.CONNECT_TIME", timedelta(seconds=0.3))
    with Relay(sa.make_url(mysql_url).port, trigger) as relay:
        source = {"table": None, "query": "SELECT NOW() AS ts, 1 AS silent", "timeout": "0.3 seconds"}
        monitor = Warehouse("mysql", tmp_path, through(relay, mysql_url) + "?ssl_disabled=true").monitor(
            "data", columns={"id": None}, source=source
        )
        with pytest.raises(UnavailableError):
            monitor_core.run(monitor)
    assert not watchers()


@pytest.mark.parametrize("trigger", [b"pg_try_advisory", b"COPY driftline_numbers", b"INSERT INTO driftline_outbox"])
def test_a_store_that_goes_silent_fails_the_run_and_frees_its_lock(night, postgresql, monkeypatch, trigger):
    monkeypatch.setattr("monitor_core.store.postgresql.SILENT_SECONDS", 1)
    monkeypatch.setattr("monitor_core.pipeline.IDLE_SECONDS", 1)
    store = postgresql.new_database()
    night.run(store, "rehearsal")
    with Relay(postgresql.port, trigger) as relay:
        with pytest.raises(UnavailableError, match="has not answered"):
            night.run(through(relay, store) + "?connect_timeout=2")
        # The server still has the silent connection, and the lock with it.
        night.run(store)
    night.assert_complete(store)


def test_a_slow_answer_makes_no_second_copy(night, mail_server, webhook_server, monkeypatch):
    for module in ("mail", "webhook"):
        monkeypatch.setattr(f"monitor_core.alerts.{module}.TIMEOUT_SECONDS", 0.5)
    take = mail_server.handle_DATA

    async def slowly(*given):
        reply = await take(*given)
        await asyncio.sleep(1.5)
        return reply

    mail_server.handle_DATA, webhook_server.before_reply = slowly, lambda: time.sleep(1.5)
    file = night.file(notify=[{"email": ["a@example.com"], "smtp": mail_server.url}, {"slack": webhook_server.url}])
    assert [command("run", file, "--as-of", night.as_of).status for _ in range(2)] == [0, 0]
    assert (len(mail_server.messages), len(webhook_server.requests)) == (1, 1)


def test_an_answer_that_never_comes_is_not_tried_again_at_once(night, webhook_server, monkeypatch):
    monkeypatch.setattr("monitor_core.alerts.webhook.ANSWER_SECONDS", 0.2)
    webhook_server.before_reply = lambda: time.sleep(1)
    outcome = command("run", night.file(), "--as-of", night.as_of)
    assert (outcome.status, len(webhook_server.requests)) == (1, 1) and "did not answer" in outcome.err


def test_a_recipient_that_is_refused_for_good_fails_one_run(night, mail_server):
    mail_server.refuse["gone@example.com"] = "550 No such user"
    file = night.file(notify=[{"email": ["a@example.com", "gone@example.com"], "smtp": mail_server.url}])
    first, again = (command("run", file, "--as-of", night.as_of) for _ in range(2))
    night.warehouse.write(make_log(days=9, rows=100))
    later = command("run", file, "--as-of", day(9))
    assert [one.status for one in (first, again, later)] == [1, 0, 0] and "gone@example.com (550" in first.err
    assert mail_server.recipients == [["a@example.com"]] * 2 and not contents()["outages"]


@pytest.mark.parametrize("limit", ["0.01 s", "0.1 s", "0.3 s"])
def test_an_explanation_that_runs_out_of_time_leaves_nothing_running(warehouse_of, limit):
    files = warehouse_of("csv")
    files.write(make_log(days=8, rows=4000))
    done = driftline("run", files.file(explain_timeout=limit), "--as-of", day(8), "--json")
    (result,) = json_lines(done)
    assert (done.returncode, done.stderr) == (0, "")
    assert result["explanation"]["models"] or "explain_timeout" in result["explanation"]["reason"]
