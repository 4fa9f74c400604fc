"""From a log to a channel, through the real policies and commands."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import monitor_core
from monitor_core.cli import app
from monitor_core.errors import ConfigError
from tests.support.logs import day, driftline, json_lines, make_log, on_day
from tests.support.mail import body

HOSTILE = ["<script>", "<!channel>", "{{ 7*7 }}", "=1+1", "a\nBcc: b", "a\0b"]


def command(*arguments):
    """The command in this process, which spares a second of imports for each call."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, env={"COLUMNS": "200"}).stdout


def lines(*arguments):
    return [json.loads(line) for line in command(*arguments, "--json").splitlines()]


def with_nulls(log, first, last):
    """40% of `amount` is null on these days, both included."""
    days = (log["ts"] - log["ts"][0]).dt.days
    return log.assign(amount=log["amount"].mask(days.between(first, last) & (log["id"] % 5 < 2)))


@pytest.fixture
def play(files, webhook_server):
    """Runs the nights that cover these days of the log, and gives the news of each day that has any."""

    def play(days, **settings):
        monitor, told = files.monitor(notify=[{"webhook": webhook_server.url}], **settings), {}
        for number in days:
            before = len(webhook_server.messages)
            monitor_core.run(monitor, as_of=day(number + 1))
            for message in webhook_server.messages[before:]:
                assert number not in told
                told[number] = [(one["news"], one["policy"]) for one in message["incidents"]]
        return told

    return play


def test_one_breach_that_lasts_ten_nights_as_run_and_as_backtested(files, play):
    files.write(with_nulls(make_log(days=42), 29, 38))
    settings = {"remind": "4 days", "baseline": {"previous": 7}}
    told = play(range(28, 42), **settings)
    news = {29: "opened", 33: "reminded", 37: "reminded", 39: "recovered"}
    assert told == {number: [(kind, "nulls")] for number, kind in news.items()}

    span = ("backtest", files.file(**settings), "--from", day(28), "--to", day(41))
    foretold = {
        number: [(one["news"], one["policy"]) for message in window["messages"] for one in message["incidents"]]
        for number, window in enumerate(lines(*span), start=28)
    }
    assert {number: news for number, news in foretold.items() if news} == told
    report = [line.split() for line in command(*span).splitlines()]
    assert ["nulls", "14", "10", "1", "1", "4"] in report and ["volume", "14", "0", "0", "0", "0"] in report


def test_a_backtest_stores_and_sends_nothing(files, webhook_server, tmp_path):
    files.write(with_nulls(make_log(), 29, 29))
    file = files.file(notify=[{"slack": webhook_server.url}])
    done = driftline("backtest", file, "--from", day(28), "--to", day(29), "--json", "--fail-on", "critical")
    quiet, loud = json_lines(done)
    assert (done.returncode, quiet["messages"], loud["messages"][0]["channel"]) == (3, [], "slack")
    assert not webhook_server.requests and not (tmp_path / "store.db").exists()


def test_a_retried_run_sends_only_what_did_not_arrive(files, mail_server, webhook_server, store_url):
    files.write(with_nulls(make_log(), 29, 29))
    file = files.file(notify=[{"email": "ada@example.com", "smtp": mail_server.url}, {"slack": webhook_server.url}])
    call = ("run", file, "--as-of", day(30), "--store", store_url)
    webhook_server.replies = [(404, {}, "no_service")]
    failed = driftline(*call, "--json")
    assert (failed.returncode, json.loads(failed.stdout)["incidents"][0]["id"]) == (1, 1)
    assert (
        failed.stderr
        == f"Error: Could not send to slack: 127.0.0.1:{webhook_server.port} answered HTTP 404 (no_service).\n"
    )
    log = lines("alerts", "--store", store_url, "log")
    assert {one["channel"]: one["state"] for one in log} == {"email": "sent", "slack": "waiting"}
    for _ in range(2):
        command(*call)
        assert (len(mail_server.messages), len(webhook_server.messages)) == (1, 1)
    (mail,) = mail_server.messages
    assert mail["Subject"] == "[Critical] test: amount: nulls 0% to 40%"
    assert "baseline: <b>0%</b>" in body(mail, "html")


def test_only_the_newest_window_resolves_an_incident_after_a_fix(files, play):
    files.write(with_nulls(make_log(), 28, 29))
    assert play([28, 29]) == {28: [("opened", "nulls")]}
    files.write(make_log())
    assert play([28]) == {}
    assert play([29, 29]) == {29: [("recovered", "nulls")]}


def test_an_empty_window_alerts_and_resolves_nothing(files, play):
    log = with_nulls(make_log(days=31), 28, 30)
    files.write(log[~on_day(log, 29)])
    assert play([28, 29, 30]) == {
        28: [("opened", "nulls")],
        29: [("opened", "no_data")],
        30: [("recovered", "no_data")],
    }


def test_a_model_that_stays_absent_is_announced_once(files, play):
    log = make_log(days=18).assign(model=lambda log: np.where(log["id"] % 2, "old", "new"))
    files.write(log[(log["model"] == "new") | (log["ts"] < day(10))])
    settings = {"columns": {"model": "model"}, "baseline": {"start": day(0), "end": day(9)}, "retire_after": "3 days"}
    assert play(range(9, 18), remind="2 days", **settings) == {10: [("opened", "no_data")]}
    assert monitor_core.run(files.monitor(**settings), as_of=day(18)).status == "ok"


def test_a_loss_is_announced_once_on_the_night_that_its_labels_are_in(files, play):
    log, told = make_log(days=36), {}
    log["label"] = log["label"].mask(log["ts"] >= day(29), 1 - log["label"]).astype("Int64")
    for number in range(28, 36):
        known = log["ts"] < pd.Timestamp(day(number - 2), tz="UTC")
        files.write(log.assign(label=log["label"].where(known)))
        told |= play([number], labels={"wait": "3 days"})
    assert told == {32: [("opened", "performance")]}


def test_hostile_values_reach_people_as_text_and_addresses_not_at_all(files, mail_server, webhook_server):
    log = make_log().assign(email=lambda log: "user" + log["id"].astype(str) + "@private.example")
    last = on_day(log, 29)
    log.loc[last, "city"] = np.resize(HOSTILE, last.sum())
    log.loc[last & (log["id"] % 2 == 0), "email"] = None
    files.write(log.assign(kind=np.resize(HOSTILE, len(log))))
    notify = [{"email": "ada@example.com", "smtp": mail_server.url}, {"slack": webhook_server.url}]
    policy = {"name": "split", "metric": "psi", "warning": 1, "columns": ["city"], "segments": ["kind"]}
    command("run", files.file(notify=notify, segments=["kind"], policies=[policy]), "--as-of", day(30))
    (mail,), slack = mail_server.messages, json.dumps(webhook_server.messages)
    for text in (body(mail, "html"), slack):
        assert "&lt;script&gt;" in text and "&lt;!channel&gt;" in text and "{{ 7*7 }}" in text and "a Bcc: b" in text
        assert "<script" not in text and "<!channel" not in text and "private.example" not in text
    assert "\0" not in body(mail) + command("alerts")


def test_acknowledge_mute_and_accept(files, play, tmp_path):
    with pytest.raises(ConfigError, match="There is no store at"):
        command("alerts")
    files.write(with_nulls(make_log(days=45), 29, 44))
    settings = {"remind": "1 day", "baseline": {"previous": 7}}
    play([29], **settings)
    (listed,) = lines("alerts")
    assert listed.items() >= {"id": 1, "monitor": "test", "column": "amount", "state": "open"}.items()

    with pytest.raises(ConfigError, match="a later date"):
        command("alerts", "mute", 1, "--until", day(3))
    assert f"muted until {day(33)}" in command("alerts", "mute", 1, "--until", day(33))
    assert play([30, 31, 32], **settings) == {32: [("reminded", "nulls")]}
    with pytest.raises(ConfigError, match="no incident 7"):
        command("alerts", "accept", 1, 7)
    assert lines("alerts", "acknowledge", 1, "--note", "upstream job")[0]["acknowledged"]
    assert play([33], **settings) == {}
    command("alerts", "accept", 1)
    assert play(range(33, 45), **settings) == {}

    assert command("alerts") == "No incidents.\n" and "accepted" in command("alerts", "list", "--all")
    history = lines("alerts", "show", 1)[0]["history"]
    assert [event["kind"] for event in history] == ["opened", "muted", "reminded", "acknowledged", "accepted"]
    assert "upstream job" in command("alerts", "show", 1) and "still open" in command("alerts", "log")
    with pytest.raises(ConfigError, match="Did you mean 'test'"):
        command("alerts", "--monitor", "tset")


def test_each_channel_can_be_tried(files, mail_server, webhook_server):
    file = files.file(notify=[{"slack": webhook_server.url}, {"email": "ada@example.com", "smtp": mail_server.url}])
    webhook_server.replies = [(403, {}, "invalid_token")]
    tried = driftline("alerts", "test", file)
    assert (tried.returncode, tried.stdout) == (1, "slack: failed\nemail: sent\n") and "invalid_token" in tried.stderr
    assert lines("alerts", "test", file, "--channel", "slack") == [{"channel": "slack", "sent": True, "error": None}]
    assert [mail["Subject"] for mail in mail_server.messages] == ["[Test] test: this channel works"]


def test_the_chart_shows_recent_windows_and_marks_those_of_the_incident(files, mail_server):
    files.write(with_nulls(make_log(), 28, 29))
    policy = {"name": "gaps", "metric": "null_rate", "above": 0.1, "columns": ["amount"], "consecutive": 2}
    file = files.file(notify=[{"email": "ada@example.com", "smtp": mail_server.url}], policies=[policy], disable="all")
    command("backfill", file, "--from", day(10), "--to", day(27))
    for number in (29, 30):
        command("run", file, "--as-of", day(number))
    (mail,) = mail_server.messages
    bars = re.findall(r'title="([^"]+)".*?height="(\d+)" bgcolor="(#\w+)"', body(mail, "html"), re.DOTALL)
    ordinary = [(f"{day(number)}: 0%", "2", "#c3cad5") for number in range(16, 28)]
    assert bars == [*ordinary, *((f"{day(number)}: 40%", "56", "#b45309") for number in (28, 29))]
