"""Counts the incidents and messages of a backtest."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from monitor_core.alerts.tracking import Tracker
from monitor_core.config.channels import Channel, by_name
from monitor_core.config.monitor import Monitor
from monitor_core.incidents.ledger import Incident
from monitor_core.policy.verdict import Verdict

ANY_CHANNEL = "(any channel)"
"""Hears of everything, for a monitor that has no channel yet."""


@dataclass(slots=True)
class PolicyCount:
    judged: int = 0
    breached: int = 0
    incidents: int = 0
    critical: int = 0
    messages: int = 0
    """The windows on which some channel would have heard of the policy."""
    reason: str | None = None
    """Why it last skipped something."""


class Rehearsal:
    """Advance its tracker by a window, then call `count`."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor = monitor
        self.tracker = Tracker(monitor)
        self._channels = by_name(monitor.notify) or {ANY_CHANNEL: Channel.model_construct()}
        self.windows = self.breached = 0
        self.policies: dict[str, PolicyCount] = defaultdict(PolicyCount)
        self.messages = dict.fromkeys(self._channels, 0)
        self.opened: dict[Incident, str] = {}
        """Each incident, with the change that opened it."""
        self._critical: set[Incident] = set()

    def count(self, breaches: Sequence[Verdict], skipped: Mapping[str, str]) -> list[dict[str, Any]]:
        """The messages that the window would have sent, as JSON. `skipped` has a reason for each policy."""
        self.windows += 1
        self.breached += bool(breaches)
        for policy, reason in skipped.items():
            self.policies[policy].reason = reason
        for policy in self.tracker.up_to_date:
            self.policies[policy].judged += 1
        for policy in {breach.subject.policy for breach in breaches}:
            self.policies[policy].breached += 1
        for incident, kind, _, severity, change in self.tracker.events:
            counts = self.policies[incident.subject.policy]
            if kind == "opened":
                self.opened[incident] = change
                counts.incidents += 1
            if severity == "critical" and incident not in self._critical:
                self._critical.add(incident)
                counts.critical += 1
        told, zone = self.tracker.dispatch(self._channels), self.monitor.calendar.zone
        for policy in {incident.subject.policy for items in told.values() for incident, _ in items}:
            self.policies[policy].messages += 1
        for name in told:
            self.messages[name] += 1
        return [
            {"channel": name, "incidents": [{"news": news, **incident.as_json(zone)} for incident, news in items]}
            for name, items in told.items()
        ]
