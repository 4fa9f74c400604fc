"""Late labels redo only what depends on them, and give what a whole run would."""

import pytest
import sqlalchemy as sa

import monitor_core
from tests.support.commands import command
from tests.support.leaks import api
from tests.support.logs import day, find, make_log, numbers, on_day

SETTINGS = {"baseline": {"previous": 5}, "labels": {"wait": "4 days"}, "segments": "city", "explain": "never"}


def as_of(log, number):
    """A quarter of a day's labels arrive on each of four nights."""
    age = number - log["ts"].dt.day + 1
    return log.assign(label=log["label"].where(log["id"] % 4 < age - 1))[age > 0]


def faulty(task="binary"):
    log = make_log(task, days=14, rows=800)
    log.loc[on_day(log, 8), "amount"] = None
    log.loc[on_day(log, 8), "label"] = log.loc[on_day(log, 8), "label"].sample(frac=1, random_state=0).to_numpy()
    return log


def rows_of(store, query):
    engine = sa.create_engine(store)
    with engine.connect() as connection:
        found = connection.execute(sa.text(query)).all()
    engine.dispose()
    return found


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("size", ["small", "large"])
def test_they_give_what_whole_runs_give(files, store_url, tmp_path, reads, request, monkeypatch, task, size):
    if size == "large":
        request.getfixturevalue("large")
    policies = [{"name": "gaps", "metric": "null_rate", "columns": ["label"], "warning": 0.1, "segments": "all"}]
    log, monitor = faulty(task), files.monitor(task, policies=policies, **SETTINGS)
    for number in range(8, 15):
        files.write(as_of(log, number))
        reads.clear()
        partial = monitor_core.run(monitor, as_of=day(number), store=store_url)
        read_whole = reads.days()
        with monkeypatch.context() as patch:
            patch.setattr("monitor_core.jobs.late.label_policies", lambda _: None)
            whole = monitor_core.run(monitor, as_of=day(number), store=tmp_path / "whole.db")
        assert len(partial.earlier) == len(whole.earlier) == min(number - 8, 4)
        for ours, theirs in zip([*partial.earlier, partial], [*whole.earlier, whole], strict=True):
            assert numbers(ours) == pytest.approx(numbers(theirs), rel=1e-12)
            assert (ours.status, ours.final, ours.revision, ours.notes) == (
                theirs.status,
                theirs.final,
                theirs.revision,
                theirs.notes,
            )
            assert {one.subject for one in ours.breached} == {one.subject for one in theirs.breached}
            assert ours.histogram("label").equals(theirs.histogram("label"))
        assert [one["policy"] for one in partial.incidents] == [one["policy"] for one in whole.incidents]
    assert read_whole == ([13] if size == "large" else list(range(8, 14)))
    breaches = "SELECT policy FROM driftline_breaches JOIN driftline_runs r ON r.id = run_id WHERE is_current"
    assert {"nulls", "performance"} <= {policy for (policy,) in rows_of(store_url, breaches)}


def test_superseded_revisions_are_small_and_bounded_and_can_be_pruned(files, store_url):
    log, monitor = faulty(), files.monitor(**SETTINGS)
    for number in range(8, 14):
        files.write(as_of(log, number))
        monitor_core.run(monitor, as_of=day(number), store=store_url)
    revisions = rows_of(store_url, "SELECT revision FROM driftline_runs ORDER BY window_end, revision LIMIT 3")
    assert revisions == [(3,), (4,), (5,)]
    superseded = "SELECT DISTINCT column_name FROM driftline_measurements JOIN driftline_runs r ON r.id = run_id"
    assert set(rows_of(store_url, superseded + " WHERE NOT is_current")) == {(None,), ("label",)}

    if store_url.startswith("sqlite"):
        for (number,) in rows_of(store_url, "SELECT id FROM driftline_runs"):
            assert all(api(f"/test/runs/{number}{page}") for page in ("", "/models", "/columns", "/measurements"))

    before = monitor_core.history(monitor, store=store_url)
    (line,) = command("prune", "--superseded", "--store", store_url, "--json").json
    assert line["deleted"] == {"runs": 9}
    assert rows_of(store_url, "SELECT count(*) FROM driftline_runs") == [(6,)]
    assert monitor_core.history(monitor, store=store_url).equals(before)


def test_segments_that_change_along_with_the_labels_redo_the_whole_window(files):
    log, monitor = faulty(), files.monitor(**SETTINGS)
    files.write(as_of(log, 8))
    monitor_core.run(monitor, as_of=day(8))
    files.write(as_of(log.assign(city=log["city"].mask(log["id"] % 9 == 0, "Nuuk")), 9))
    (redone,) = monitor_core.run(monitor, as_of=day(9)).earlier
    assert find(redone, "mean", "x", segment={"city": "Nuuk"}).value is not None
