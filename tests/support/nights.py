"""Plays verdicts through the tracker and a store, a night at a time, with no warehouse."""

from datetime import date, timedelta

from monitor_core.alerts.tracking import MessageContext, Tracker
from monitor_core.config.loading import build
from monitor_core.policy.verdict import Subject, Verdict
from monitor_core.store.schema.alerts import outbox

TEMP = Subject("drift", column="temp")
_SEVERITIES = {"w": "warning", "c": "critical"}


def settings(**given):
    required = {"name": "flights", "task": "binary", "source": {"path": "log.csv"}, "timezone": "America/New_York"}
    return required | {"columns": {"timestamp": "ts", "score": "score"}, "notify": [{"connection": "ops"}]} | given


def verdict(sign, subject=TEMP, **given):
    """`w` and `c` breach, `.` is in order, `~` is absorbed by the baseline, and `?` is skipped."""
    facts = {"value": 0.31, "threshold": 0.2, "change": "psi 0.31", "metric": "psi"} | given
    skipped = "too few rows" if sign == "?" else None
    return Verdict(subject, severity=_SEVERITIES.get(sign), skipped=skipped, absorbed=sign == "~", **facts)


class Nights:
    """Night 1 is 5 March 2013, so the clocks change on night 6."""

    def __init__(self, store, **given):
        self.store = store
        self.configure(**given)

    def configure(self, **given):
        self.monitor = build(settings(**given))

    def window(self, night):
        return self.monitor.window_as_of(date(2013, 3, 5) + timedelta(night))

    def run(self, night, *verdicts, earlier=(), context=None):
        """The messages that the run queues, by channel. `earlier` holds (night, verdicts) that it takes first."""
        with self.store.writing(self.monitor.name) as connection:
            before = len(connection.execute(outbox.select()).all())
            self.tracker = Tracker.load(connection, self.monitor)
            for number, said in (*earlier, (night, verdicts)):
                self.tracker.advance(self.window(number), said, as_of=self.window(night).end)
            self.tracker.save(connection, context=context or MessageContext())
            rows = connection.execute(outbox.select().order_by("id")).all()[before:]
        assert len({row.channel for row in rows}) == len(rows)
        return {row.channel: row.content for row in rows}

    def news(self, night, *verdicts, **options):
        """What the only channel is told."""
        messages = self.run(night, *verdicts, **options).values()
        return " ".join(notice["news"] for message in messages for notice in message["notices"])
