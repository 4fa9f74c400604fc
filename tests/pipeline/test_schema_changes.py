"""Columns that go away while a monitor is running."""

import pytest

from monitor_core import DataError, history, run
from tests.support.logs import day, find, make_log


def breaching(result):
    return {(one.subject.policy, one.subject.column) for one in result.breached}


@pytest.mark.parametrize("listed", [{}, {"numeric": "x"}])
def test_a_lost_segment_column_is_a_schema_breach(files, listed):
    log, settings = make_log(rows=30), {"segments": "city", "columns": listed}
    files.run(log, as_of=day(28), **settings)
    for night in (29, 30):
        result = files.run(log.drop(columns="city"), as_of=day(night), **settings)
        assert breaching(result) == {("schema", "city")}
    result = files.run(log, **settings)
    assert (result.status, len(result.summaries)) == ("ok", 5)


def test_late_labels_do_not_cost_a_window_the_features_that_it_had(files):
    log, settings = make_log(rows=30), {"labels": {"wait": "2 days"}}
    before = files.run(log.assign(label=log["label"].where(log["ts"] < day(28))), as_of=day(29), **settings)
    result = files.run(log.drop(columns="x").assign(amount="n/k"), **settings)
    (revisited,) = result.earlier
    assert (revisited.status, find(revisited, "label_coverage").value) == ("ok", 1)
    for name in ("x", "amount"):
        assert history("test", metric="psi", column=name)["value"][0] == find(before, "psi", name).value
        assert revisited.histogram(name).equals(before.histogram(name))
    assert {one["since"][:10] for one in result.incidents} == {day(29)}


def test_excluding_a_lost_column_closes_its_incident(files):
    log = make_log(rows=30)
    files.run(log, as_of=day(28))
    assert files.run(log.drop(columns="x"), as_of=day(29)).status == "critical"
    assert files.run(log.drop(columns="x"), columns={"exclude": "x"}).status == "ok"


@pytest.mark.parametrize("listed", [{}, {"numeric": "x"}])
def test_addresses_as_segments_become_pseudonyms(files, listed):
    log = make_log(rows=5).assign(email=lambda log: (log["id"] % 3).map("zelda{}@example.com".format))
    result = files.run(log, segments="email", columns=listed)
    assert [one.group.segment[0][1][:8] for one in result.summaries if one.group.segment] == ["(hidden "] * 3
    assert b"zelda" not in (files.folder / "store.db").read_bytes()


def test_only_a_scheduled_run_announces_its_failure_and_only_once(files, webhook_server):
    file = files.file(notify=[{"slack": webhook_server.url}])
    for as_of, messages in ((day(1), 0), (None, 1), (None, 1)):
        with pytest.raises(DataError, match="No file matches"):
            run(file, as_of=as_of)
        assert len(webhook_server.messages) == messages
