"""Plays made-up logs through the real engine, policies and incidents."""

from datetime import UTC, date, datetime

import pytest

from monitor_core.alerts.tracking import Tracker
from monitor_core.observation import Due
from monitor_core.pipeline import observe
from monitor_core.plan import Plan
from monitor_core.policy.advice import noisy_thresholds
from monitor_core.policy.judging import judge
from monitor_core.sources.connecting import Warehouses
from tests.support.logs import day


class Night(list):
    """One window's verdicts."""

    @property
    def breaches(self):
        return {(one.subject.policy, one.subject.column) for one in self if one.severity}

    def on(self, policy, column=None, *, model=None, segment=()):
        (found,) = [one for one in self if one.subject == (policy, model, segment, column)]
        return found


class Player:
    def __init__(self, files):
        self.files = files

    def _observe(self, log, task, first, last, now, settings):
        self.files.write(log)
        monitor = self.files.monitor(task, **settings)
        windows = list(monitor.calendar.starting_on(date.fromisoformat(day(first)), date.fromisoformat(day(last))))
        now = datetime.now(UTC) if now is None else monitor.calendar.instant(date.fromisoformat(day(now)))
        with Warehouses(monitor, None) as warehouses:
            plan = Plan(monitor, warehouses, None, windows[-1], now)
            return monitor, list(observe(plan, list(map(Due, windows))))

    def nights(self, log, first, last, task="binary", *, now=None, **settings):
        """The windows that start on these days of the log. Their incidents' events are kept in `events`."""
        monitor, observations = self._observe(log, task, first, last, now, settings)
        tracker, nights = Tracker(monitor), []
        for one in observations:
            nights.append(Night(judge(monitor, one.measured, second=one.second, anchors=tracker.anchors)))
            tracker.advance(one.window, nights[-1], as_of=one.window.end)
        start = date.fromisoformat(day(0))
        self.events = [
            (event.incident.subject.policy, event.kind, (event.window.start.date() - start).days)
            for event in tracker.events
            if event.kind not in ("reminded", "escalated", "eased")
        ]
        return nights

    def night(self, log, task="binary", *, on=29, **settings):
        return self.nights(log, on, on, task, **settings)[0]

    def advice(self, log, task="binary", **settings):
        monitor, (one,) = self._observe(log, task, 29, 29, None, settings)
        return noisy_thresholds(monitor, one.measured, second=one.second)


@pytest.fixture
def play(files):
    return Player(files)
