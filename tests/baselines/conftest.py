import pytest

from monitor_core.engines.local.engine import LocalEngine
from monitor_core.engines.pushdown.engine import PushdownEngine
from tests.support.logs import START


class Reads(list):
    """What the engines were asked for: (what, the log's day or -1 for a table, the columns or None for all)."""

    def days(self, what="summarize", columns=None):
        return sorted(number for kind, number, only in self if (kind, only) == (what, columns))


@pytest.fixture
def reads(monkeypatch):
    found = Reads()

    def days(periods):
        return [(period.start - START).days for period in periods]

    def spy(engine, name, describe):
        real = getattr(engine, name)

        def watched(self, *arguments):
            found.extend((name, *one) for one in describe(*arguments))
            return real(self, *arguments)

        monkeypatch.setattr(engine, name, watched)

    def summarized(requests, _, only=None):
        read = {*days(one for request in requests for one in request.read), *(-1 for one in requests if one.table)}
        # A first read of a period leaves out the hidden numeric columns, if there are any, by naming the others.
        return [(number, frozenset(only) if only and len(only) < 3 else None) for number in read]

    for engine in (LocalEngine, PushdownEngine):
        spy(engine, "summarize", summarized)
        spy(engine, "tally", lambda periods, _: [(number, None) for number in days(periods)])
        spy(
            engine,
            "sample",
            lambda log, periods, *_: [(one, None) for one in (days(periods) if log.is_source else [-1])],
        )
    return found
