"""What a channel is told of an incident: it follows from what the channel has heard, and what has happened since."""

from collections.abc import Set
from datetime import datetime
from typing import Literal

from monitor_core.config.channels import Channel
from monitor_core.incidents.ledger import RANK, EventKind, Incident

News = Literal["opened", "escalated", "reminded", "recovered", "new_normal", "retired", "passed"]
"""`passed` is an incident that opened and closed within the windows that one run caught up."""


def news_for(name: str, channel: Channel, incident: Incident, happened: Set[EventKind], as_of: datetime) -> News | None:
    if incident.is_muted(as_of) or incident.state == "accepted":
        return None
    heard = incident.heard.get(name)
    policy = incident.subject.policy
    if incident.state != "open":
        if heard:
            return incident.state
        return "passed" if happened & {"opened", "escalated"} and channel.wants(policy, incident.peak) else None
    if incident.acknowledged or not channel.wants(policy, incident.severity):
        return None
    if not heard:
        return "opened"
    if RANK[incident.severity] > RANK[heard]:
        return "escalated"
    return "reminded" if "reminded" in happened else None
