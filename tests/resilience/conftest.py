import pytest

import monitor_core
from monitor_core.store.runs import MOST_SUPERSEDED
from tests.support.commands import contents
from tests.support.logs import day, make_log, on_day


class Night:
    """A window in which a feature has gone null, so that a run has results, an incident and a message to write."""

    as_of = day(8)
    explain = "never"

    def __init__(self, warehouse, server):
        self.log = make_log(days=8, rows=100)
        self.log.loc[on_day(self.log, 7), "amount"] = None
        self.warehouse, self.server = warehouse, server
        warehouse.write(self.log)

    def file(self, name="test", **settings):
        fixed = {"baseline": {"start": day(0), "end": day(7)}, "notify": [{"webhook": self.server.url}]}
        return self.warehouse.file(name=name, explain=self.explain, **fixed | settings)

    def run(self, store, name="test", **options):
        return monitor_core.run(monitor_core.load(self.file(name)), as_of=self.as_of, store=store, **options)

    def told(self, name="test"):
        return [message for message in self.server.messages if message["monitor"] == name]

    def state(self, store, name="test"):
        """What the store has for a monitor, once it is known that no revision is half written."""
        stored = contents(store)
        runs = [run for run in stored["runs"] if run.monitor == name]
        parts = {
            tuple(sum(row.run_id == run.id for row in stored[table]) for table in ("numbers", "summaries", "breaches"))
            for run in runs
        }
        assert len(parts) <= 1
        assert all(all(counts) for counts in parts)
        newest = max((run.revision for run in runs), default=0)
        assert sorted(run.revision for run in runs) == list(range(1, newest + 1))[-1 - MOST_SUPERSEDED :]
        assert [run.revision for run in runs if run.is_current] == [newest] * bool(runs)
        return {
            "revisions": newest,
            "incidents": [row.policy for row in stored["incidents"] if row.monitor == name],
            "messages": [row.state for row in stored["outbox"] if row.monitor == name],
        }

    def assert_complete(self, store, name="test", *, told=1):
        state = self.state(store, name)
        assert state["revisions"]
        assert (state["incidents"], state["messages"], len(self.told(name))) == (["nulls"], ["sent"], told)


@pytest.fixture
def night_in(warehouse_of, webhook_server):
    return lambda kind: Night(warehouse_of(kind), webhook_server)


@pytest.fixture
def night(night_in):
    return night_in("parquet")
