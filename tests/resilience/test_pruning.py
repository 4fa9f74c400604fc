"""`driftline prune` deletes old history, and nothing that is still needed."""

from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

import monitor_core
from monitor_core.store import incidents, pruning
from monitor_core.store.database import Store
from monitor_core.store.schema import alerts, metadata
from tests.support.commands import command, contents
from tests.support.logs import START, day, make_log, numbers, on_day

LOG = make_log(days=14, rows=100)
FIXED = {"start": day(0), "end": day(5)}


def with_nulls(*days):
    return LOG.assign(amount=LOG["amount"].mask(sum(on_day(LOG, number) for number in days) > 0))


def play(monitor, days, store=None):
    return [monitor_core.run(monitor, as_of=day(number + 1), store=store) for number in days][-1]


def prune(first_day_kept, *options):
    days = (datetime.now(UTC) - START).days - first_day_kept
    outcome = command("prune", "--keep", f"{days} days", "--json", *options)
    assert outcome.status == 0, outcome.err
    return outcome.json


def days_stored(store=None, monitor="test"):
    return sorted((run.window_start - START).days for run in contents(store)["runs"] if run.monitor == monitor)


def test_old_history_goes_and_a_dry_run_counts_it(files, store_url, webhook_server):
    files.write(with_nulls(6, 11))
    monitor = files.monitor(baseline=FIXED, notify=[{"webhook": webhook_server.url}])
    play(monitor, [5, 6, 6, 7, 8, 9, 10, 11, 12], store_url)
    play(files.monitor(name="other"), [5, 6], store_url)
    with Store(store_url) as store, store.writing("test") as connection:
        connection.execute(
            alerts.outbox.update().where(alerts.outbox.c.id < 3).values(created_at=START.to_pydatetime())
        )
    before, options = contents(store_url), ("--store", store_url, "--monitor", "test")
    (foretold,) = prune(10, "--dry-run", *options)
    assert contents(store_url) == before
    (done,) = prune(10, *options)
    assert done["deleted"] == foretold["deleted"]
    assert [done["deleted"][table] for table in ("runs", "incidents", "outbox")] == [6, 1, 2]
    assert (days_stored(store_url), days_stored(store_url, "other")) == ([10, 11, 12], [5, 6])
    after = contents(store_url)
    assert {row.window_end for row in after["explanations"]} == {run.window_end for run in after["runs"]}
    assert {row.run_id for row in after["numbers"]} == {run.id for run in after["runs"]}
    play(monitor, [12, 13], store_url)
    assert len(webhook_server.messages) == 4


def test_an_open_incident_keeps_its_windows_and_is_not_announced_again(files, webhook_server):
    files.write(with_nulls(8, 9, 10))
    monitor = files.monitor(baseline=FIXED, notify=[{"webhook": webhook_server.url}])
    play(monitor, [6, 7, 8, 8, 9])
    prune(99)
    assert days_stored() == [8, 9]
    assert (play(monitor, [10]).status, len(webhook_server.messages)) == ("critical", 1)


def test_an_undelivered_message_still_goes_out(files, webhook_server):
    files.write(with_nulls(6))
    monitor, webhook_server.status = files.monitor(baseline=FIXED, notify=[{"webhook": webhook_server.url}]), 404
    play(monitor, [5])
    for number in (6, 7, 8):
        with pytest.raises(monitor_core.UnavailableError):
            play(monitor, [number])
    prune(99)
    assert days_stored() == [6, 7, 8]
    webhook_server.status = 200
    play(monitor, [9])
    assert [message["incidents"][0]["news"] for message in webhook_server.messages] == ["opened", "recovered"]


def test_a_mute_outlasts_its_incident(files):
    files.write(with_nulls(6).assign(x=LOG["x"].mask(on_day(LOG, 8))))
    monitor = files.monitor(baseline=FIXED)
    play(monitor, [6])
    with Store() as store:
        incidents.mute(store, 1, datetime(2999, 1, 1, tzinfo=UTC), actor="me")
    play(monitor, [7, 8, 9, 10])
    prune(99)
    assert [row.id for row in contents()["incidents"]] == [1, 2]


def test_a_fixed_baseline_and_a_window_that_waits_for_labels_stay(files):
    log = LOG.assign(label=LOG["label"].mask(on_day(LOG, 7)))
    files.write(log)
    monitor = files.monitor(baseline=FIXED, labels={"wait": "30 days"})
    expected = numbers(play(monitor, [6, 7, 8, 9]))
    prune(99)
    assert days_stored() == [7, 9]
    files.write(log[500:])
    key = (None, (), "x", "psi", "value")
    assert numbers(play(monitor, [9]))[key] == expected[key]


def test_the_newest_snapshot_can_be_taken_again(files):
    monitor = files.monitor("data", columns={"timestamp": None, "exclude": "ts"})
    for number in range(4):
        files.write(LOG[on_day(LOG, number)][["id", "ts", "x"]])
        expected = numbers(play(monitor, [number]))
    prune(99)
    assert len({row.window_end for row in contents()["baselines"]}) == 2
    assert numbers(play(monitor, [3])) == expected


@pytest.mark.parametrize(
    "options", [(), ("--keep", "6m"), ("--keep", "soon"), ("--keep", "9 days", "--monitor", "tset")]
)
def test_a_bad_call_deletes_nothing(files, options):
    files.write(LOG)
    play(files.monitor(), [5, 6])
    assert (command("prune", *options).status, days_stored()) == (2, [5, 6])


def test_a_store_is_not_made_in_order_to_prune_it(tmp_path):
    assert (command("prune", "--keep", "9 days").status, list(tmp_path.iterdir())) == (2, [])


def test_no_table_grows_for_ever():
    """A new table must be pruned, go with the rows that it refers to, or hold a fixed amount for each monitor."""
    settled = {"runs", "incidents", "outbox", "baselines", "monitors", "judged", "streaks", "outages", "subjects"}

    def is_covered(table: sa.Table):
        cascades = any(key.ondelete == "CASCADE" for key in table.foreign_keys)
        return cascades or table in pruning.BY_WINDOW or table.name.removeprefix("driftline_") in settled

    assert [table.name for table in metadata.sorted_tables if not is_covered(table)] == []
