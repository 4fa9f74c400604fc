"""Ordinary things that operators do. None of them may silence a later alert, or hide a failure."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest

import monitor_core
from monitor_core import pipeline
from monitor_core.errors import ConfigError, DataError
from tests.support.commands import command, contents
from tests.support.leaks import api
from tests.support.logs import START, day, make_log, on_day

TODAY = pd.Timestamp.now("UTC").normalize()


def until_yesterday(days):
    log = make_log(days=days, rows=100)
    return log.assign(ts=log["ts"] + (TODAY - START - pd.Timedelta(days=days)))


def ago(days):
    return str((TODAY - pd.Timedelta(days=days)).date())


def nulled(log, *days):
    return log.assign(amount=log["amount"].mask(sum(on_day(log, number) for number in days) > 0))


@pytest.fixture
def hooked(files, webhook_server):
    return lambda **settings: files.file(**{"notify": [{"webhook": webhook_server.url}], "explain": "never"} | settings)


def news(server):
    return [
        [(one["news"], one["policy"]) for one in message["incidents"]] or message["kind"] for message in server.messages
    ]


@pytest.mark.parametrize("ahead", [1, 400])
def test_a_window_that_has_not_ended_is_refused(files, hooked, webhook_server, ahead):
    log = until_yesterday(8)
    stray = log.iloc[:1].assign(ts=TODAY + pd.Timedelta(days=ahead - 1))
    files.write(pd.concat([log.assign(amount=log["amount"].mask(log["id"] >= 700)), stray]))
    with pytest.raises(ConfigError, match="has not ended"):
        monitor_core.run(hooked(), as_of=ago(-ahead))
    assert monitor_core.backfill(hooked(), ago(0), ago(-ahead)) == 0
    monitor_core.run(hooked())
    assert news(webhook_server) == [[("opened", "nulls")]]


def test_cron_fills_the_gap_that_a_run_by_hand_left(files, hooked):
    files.write(until_yesterday(16))
    for as_of in (ago(9), ago(2), None):
        monitor_core.run(hooked(), as_of=as_of)
    starts = monitor_core.history("test", metric="row_count")["window_start"].dt.strftime("%F")
    assert starts.tolist() == [ago(days) for days in range(10, 0, -1)]
    assert not monitor_core.run(hooked()).earlier


def test_a_breach_in_that_gap_is_announced_once(files, hooked, webhook_server):
    log = until_yesterday(16)
    files.write(log.assign(amount=log["amount"].mask(log["id"].between(1000, 1199))))
    for as_of in (ago(9), ago(2), None, None):
        result = monitor_core.run(hooked(), as_of=as_of)
    assert news(webhook_server) == [[("passed", "nulls")]] and not result.incidents


def test_a_longer_window_is_judged_at_once(files, hooked, webhook_server):
    # The log's day 31 is a Monday.
    files.write(nulled(make_log(days=34, rows=100), *range(24, 31)))
    monitor_core.run(hooked(disable="all"), as_of=day(34))
    assert monitor_core.run(hooked(window="week"), as_of=day(34)).status == "critical"
    assert news(webhook_server) == [[("opened", "nulls")]]


@pytest.mark.parametrize(
    ("edit", "said"), [("* EXCLUDE (x)", "the column is gone"), ("* REPLACE (x::TEXT AS x)", "type number to text")]
)
def test_a_column_that_changes_with_the_source_is_announced(warehouse_of, webhook_server, edit, said):
    warehouse, notify = warehouse_of("duckdb"), [{"webhook": webhook_server.url}]
    warehouse.run(make_log(days=8), as_of=day(7), notify=notify)
    warehouse.run(
        make_log(days=8), as_of=day(8), notify=notify, source={"table": None, "query": f"SELECT {edit} FROM log"}
    )
    assert said in webhook_server.messages[0]["text"]


def test_a_copy_with_the_same_name_is_refused_and_takes_nothing(files, hooked, webhook_server, tmp_path):
    files.write(nulled(make_log(days=8), 7))
    webhook_server.status = 404
    original = hooked()
    assert command("run", original, "--as-of", day(8)).status == 1
    before, staging = contents(), tmp_path / "staging.yaml"
    staging.write_text(original.read_text().replace("notify:", "notify: []\nrevisit:").partition("revisit:")[0])
    for arguments in (["run"], ["run", "--as-of", day(8)], ["backfill", "--from", day(7), "--to", day(7)], ["check"]):
        outcome = command(arguments[0], staging, *arguments[1:])
        assert outcome.status == 2 and "belongs to" in outcome.err + outcome.out
    assert contents() == before


@pytest.mark.parametrize("place", ["moved.yaml", "releases/9f2c41ab/test.yaml"])
def test_moving_or_deploying_a_file_while_editing_it_just_works(files, tmp_path, place):
    files.write(make_log(days=8))
    text = files.file(source={"path": str(tmp_path / "log.parquet")}).read_text()
    old, new = tmp_path / "releases/03bd77e1/test.yaml", tmp_path / place
    for file, more in ((old, ""), (new, "remind: 1 day\n")):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + more)
        assert command("run", file, "--as-of", day(8)).status == 0
        if place == "moved.yaml":
            file.unlink()


def test_a_folder_copied_with_its_store_is_a_monitor_of_its_own(files, tmp_path):
    files.run(make_log(days=8), as_of=day(7))
    copy = shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-copy"))
    assert command("run", copy / "test.yaml", "--as-of", day(8), "--store", copy / "store.db").status == 0


def test_an_unset_variable_under_cron_is_told_to_the_channels_that_can_be_read(
    files, hooked, webhook_server, monkeypatch
):
    files.write(nulled(make_log(days=8), 7))
    monkeypatch.setenv("SLACK", webhook_server.url)
    webhook_server.status = 404
    file = hooked(notify=[{"slack": "${SLACK}"}, {"webhook": webhook_server.url}])
    assert command("run", file, "--as-of", day(8)).status == 1
    webhook_server.status = 200
    monkeypatch.delenv("SLACK")
    assert [command("run", file).status for _ in range(2)] == [2, 2]
    (message,) = webhook_server.messages
    assert message["kind"] == "failure" and "SLACK is not set" in message["text"]
    assert [row.state for row in contents()["outbox"]] == ["waiting"] * 2
    assert api("")["monitors"][0]["status"] == "failed"


@pytest.mark.parametrize("option", [[], ["--json"]])
def test_a_reader_that_hangs_up_stops_no_alert(files, hooked, webhook_server, option):
    files.write(nulled(make_log(days=8), 7))
    call = [sys.executable, "-m", "monitor_core.cli", "run", hooked(), "--as-of", day(8), *option]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as running:
        running.stdout.close()
        assert b"Traceback" not in running.stderr.read()
    assert news(webhook_server) == [[("opened", "nulls")]]


@pytest.mark.parametrize("as_of", [None, ago(0)])
@pytest.mark.parametrize("has_run", [False, True])
def test_a_failure_shows_with_no_channel_and_on_the_first_night(files, as_of, has_run):
    if has_run:
        files.run(until_yesterday(8), as_of=ago(1))
        (files.folder / "log.parquet").unlink()
    with pytest.raises(DataError):
        monitor_core.run(files.file(), as_of=as_of)
    for shown in (api("")["monitors"][0], api("/test")):
        assert shown["status"] == "failed" and "No file matches" in shown["error"]
    files.run(until_yesterday(8), as_of=ago(0))
    assert api("/test")["status"] == "ok"


def test_a_failure_seen_by_hand_is_still_announced_under_cron(hooked, webhook_server):
    assert [command("run", hooked(), *as_of).status for as_of in (["--as-of", ago(0)], [], [])] == [1] * 3
    assert news(webhook_server) == ["failure"]


def test_a_catch_up_that_is_killed_keeps_its_windows_and_their_news(files, hooked, webhook_server, monkeypatch):
    log = until_yesterday(16)
    files.write(log.assign(amount=log["amount"].mask(log["id"].between(900, 999))))
    monitor_core.run(hooked(), as_of=ago(8))
    monkeypatch.setattr(pipeline, "_WINDOWS_PER_COMMIT", 2)
    detect = pipeline.detect

    def dying(plan, observation, *rest, **options):
        if observation.window.end == TODAY - pd.Timedelta(days=2):
            raise KeyboardInterrupt
        return detect(plan, observation, *rest, **options)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pipeline, "detect", dying)
        monitor_core.run(hooked())
    assert (len(contents()["runs"]), webhook_server.messages) == (5, [])
    result = monitor_core.run(hooked())
    assert [one.window.end.strftime("%F") for one in result.earlier] == [ago(3), ago(2), ago(1)]
    assert news(webhook_server) == [[("passed", "nulls")]]
