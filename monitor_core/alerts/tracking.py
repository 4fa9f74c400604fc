"""Follows a monitor's incidents through the windows of a run, and puts their news in the outbox."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

import sqlalchemy as sa

from monitor_core.alerts.chart import trend
from monitor_core.alerts.message import MOST_NOTICES, ONGOING, Message, Notice, headline
from monitor_core.alerts.routing import News, news_for
from monitor_core.config.channels import Channel, by_name
from monitor_core.config.monitor import Monitor
from monitor_core.hashing import key_id
from monitor_core.incidents.ledger import RANK, Event, Incident, Ledger, Rules
from monitor_core.metrics.measuring import Measured
from monitor_core.policy.judging import active_defaults
from monitor_core.policy.verdict import NO_DATA, Anchor, Subject, Verdict
from monitor_core.privacy.rules import Privacy
from monitor_core.store import outbox
from monitor_core.store.incidents import add_incidents, load_ledger, save_ledger
from monitor_core.store.schema.alerts import outages
from monitor_core.windows import Window

MOST_CHARTS = 3


@dataclass(frozen=True, slots=True)
class MessageContext:
    """What a message needs besides its incidents."""

    measured: Measured | None = None
    """The newest window."""
    run_url: str | None = None
    privacy: Privacy = field(default_factory=Privacy)


def rules_of(monitor: Monitor) -> Rules:
    policies = frozenset((*active_defaults(monitor), *(policy.name for policy in monitor.policies)))
    return Rules(monitor.calendar.zone, monitor.remind, monitor.retire_after, monitor.labels.wait, policies)


class Tracker:
    """A monitor's incidents. One that is not loaded from a store lives in memory alone."""

    def __init__(
        self,
        monitor: Monitor,
        ledger: Ledger | None = None,
        connection: sa.Connection | None = None,
        missed: Container[Window] = (),
    ) -> None:
        self._monitor = monitor
        self._connection = connection
        self._ledger = ledger or Ledger(rules_of(monitor))
        self._loaded = list(self._ledger.live.values())
        self._newest: tuple[Window, datetime] | None = None
        self._missed = missed

    @classmethod
    def load(cls, connection: sa.Connection, monitor: Monitor, missed: Container[Window] = ()) -> Self:
        """The incidents as the store has them. To advance them, call this inside `Store.writing`.

        `missed` has the windows that no run has judged, which are news even if a later one has been.
        """
        return cls(monitor, load_ledger(connection, monitor.name, rules_of(monitor)), connection, missed)

    @property
    def anchors(self) -> Mapping[Subject, Anchor]:
        """Those of live incidents, of breaches on their way to one, and of a recovery in the newest window, which a
        rerun must judge as the first run did."""
        return {
            subject: streak.anchor
            for subject, streak in self._ledger.streaks.items()
            if streak.anchor is not None and not self.accepted(subject)
            # Hashes that another key made would match no value, and so keep the incident open for ever.
            if "key" not in streak.anchor or streak.anchor["key"] == key_id()
        }

    def anchors_at(self, window: Window) -> Mapping[Subject, Anchor]:
        """An incident says nothing of the windows before it began."""
        later = {incident.subject for incident in self.incidents if incident.since > window}
        return {subject: anchor for subject, anchor in self.anchors.items() if subject not in later}

    @property
    def incidents(self) -> list[Incident]:
        """Those that are open, worst first."""
        return sorted((incident for incident in self._ledger.live.values() if not incident.tolerated), key=_badness)

    @property
    def events(self) -> list[Event]:
        """What has happened since the last `dispatch`."""
        return self._ledger.events

    @property
    def up_to_date(self) -> list[str]:
        """The policies that have judged the window last advanced."""
        return [policy for policy, end in self._ledger.judged.items() if self._newest and end == self._newest[0].end]

    def accepted(self, subject: Subject) -> bool:
        """Whether someone accepted its breach as normal, or it is the absence of a retired model."""
        incident = self._ledger.live.get(subject)
        return incident is not None and incident.tolerated

    def advance(self, window: Window, verdicts: Sequence[Verdict], *, as_of: datetime, is_whole: bool = True) -> None:
        """Take in one window's verdicts. Windows come in order of time."""
        self._ledger.advance(window, verdicts, as_of, is_whole=is_whole)
        if window in self._missed:
            self._ledger.look_back(window, verdicts, as_of)
        self._newest = (window, as_of)
        if self._connection:
            # Stored now, so that the window's result can give their numbers.
            fresh = dict.fromkeys((*self.incidents, *self._ledger.touched))
            add_incidents(self._connection, self._monitor.name, [one for one in fresh if one.id is None])

    def dispatch(self, channels: Mapping[str, Channel]) -> dict[str, list[tuple[Incident, News]]]:
        """The news for each channel that has any, worst first. From now on it counts as told."""
        ledger = self._ledger
        told: dict[str, list[tuple[Incident, News]]] = defaultdict(list)
        for incident in sorted(ledger.touched, key=_badness):
            happened, incident.untold = set(incident.untold or ()), None
            for name, channel in channels.items():
                if self._newest and (news := news_for(name, channel, incident, happened, self._newest[1])):
                    told[name].append((incident, news))
                    if news in ("opened", "escalated"):
                        incident.heard[name] = incident.severity
        for items in told.values():
            items.sort(key=lambda item: (item[1] not in ONGOING, -RANK[item[0].severity], item[1] == "reminded"))
        ledger.events, ledger.touched = [], {}
        return dict(told)

    def save_untold(self, connection: sa.Connection) -> None:
        """Write the incidents and their history, and leave the news to a later `save`, of this run or the next."""
        changed = dict.fromkeys((*self._loaded, *self._ledger.touched))
        save_ledger(connection, self._monitor.name, self._ledger, changed, self.events)

    def save(self, connection: sa.Connection, *, context: MessageContext) -> None:
        """Write the incidents, their history and one message for each channel, in the caller's transaction."""
        if self._newest is None:
            return
        monitor, ledger, events = self._monitor, self._ledger, self.events
        changed = dict.fromkeys((*self._loaded, *ledger.touched))
        endings = {one: said for one in changed for kind, said in (one.untold or {}).items() if kind == one.state}
        told = self.dispatch(by_name(monitor.notify))
        save_ledger(connection, monitor.name, ledger, changed, events)
        mended = outages.update().where(
            outages.c.monitor == monitor.name, outages.c.failed_until <= self._newest[0].end
        )
        connection.execute(mended.values(has_run_since=True))
        self._loaded = list(ledger.live.values())

        charts: dict[Incident, dict[str, Any] | None] = {}
        for name, items in told.items():
            notices = [Notice.of(monitor, item, news, endings.get(item, "")) for item, news in items[:MOST_NOTICES]]
            for notice, (incident, _) in zip(notices[:MOST_CHARTS], items, strict=False):
                if incident not in charts:
                    charts[incident] = trend(connection, monitor, incident, context.measured, context.privacy)
                notice.chart = charts[incident]
            message = Message.about(
                monitor,
                self._newest[0],
                context.run_url,
                kind="incidents",
                tone=notices[0].tone,
                headline=headline([news for _, news in items], notices[0]),
                notices=notices,
                omitted=len(items) - len(notices),
                open_incidents=sum(
                    name in incident.heard for incident in ledger.live.values() if not incident.tolerated
                ),
            )
            outbox.enqueue(connection, monitor.name, name, message.as_json())


def _badness(incident: Incident) -> tuple[int, bool, bool, float]:
    """Sorts the worst first: by severity, then missing data, whole models before segments, and the furthest out."""
    value, threshold = incident.value, incident.threshold
    excess = abs(value - threshold) / abs(threshold) if value is not None and threshold else float("inf")
    return -RANK[incident.severity], incident.subject.policy != NO_DATA, bool(incident.subject.segment), -excess
