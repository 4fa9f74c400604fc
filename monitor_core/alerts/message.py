"""What a message says, whatever its channel. The outbox keeps it as JSON, and it is laid out when it is sent."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self
from uuid import uuid4

from monitor_core.alerts.routing import News
from monitor_core.config.monitor import Monitor
from monitor_core.incidents.ledger import Incident
from monitor_core.policy.phrases import number, percent
from monitor_core.policy.verdict import NO_DATA, Subject
from monitor_core.summary.groups import describe_segment
from monitor_core.windows import Window

MOST_NOTICES = 500
MOST_SHOWN = 20
"""To people. A webhook gets all the notices."""
ONGOING: tuple[News, ...] = ("opened", "escalated", "reminded")

Tone = Literal["critical", "warning", "ok", "closed"]

_LABELS: dict[News, str] = {
    "opened": "New",
    "escalated": "Escalated",
    "reminded": "Still open",
    "recovered": "Recovered",
    "new_normal": "The new normal",
    "retired": "Retired",
    "passed": "Came and went",
}
# Control characters, line separators, lone surrogates, and the marks that reverse the text after them.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str, most: int = 300) -> str:
    """Text from a warehouse or a server, with nothing in it that breaks a line or steers a terminal."""
    text = _UNPRINTABLE.sub(" ", text)
    return text if len(text) <= most else text[: most - 1] + "…"


def describe(subject: Subject) -> str:
    """What an incident is about, as in `temp (model a, origin=JFK)`."""
    where = [f"model {subject.model}"] if subject.model is not None else []
    where += [describe_segment(subject.segment)] if subject.segment else []
    name = one_line(subject.policy.replace("_", " ") if subject.column is None else subject.column, 80)
    return f"{name} ({one_line(', '.join(where), 120)})" if where else name


def _threshold(monitor: Monitor, incident: Incident) -> list[str]:
    """The level that was reached, in the terms of its policy."""
    level, name = incident.threshold, incident.subject.policy
    policy = next((policy for policy in monitor.policies if policy.name == name), None)
    if level is None or (policy is None and name in (NO_DATA, "stuck")):
        return []
    if policy and policy.aggregate == "share":
        return [f"threshold {percent(level)} of the columns"]
    if policy and policy.compare != "value":
        return [f"threshold {(percent if policy.compare == 'relative' else number)(level)} off the baseline"]
    return [f"threshold {shown(monitor, incident.metric, level)}"]


def shown(monitor: Monitor, metric: str, value: float) -> str:
    """Some default policies judge numbers of their own, which are not in the registry."""
    if metric in monitor.registry:
        return percent(value) if monitor.registry[metric].is_percent else number(value)
    if metric == "size":
        return f"{number(value)} times the usual size"
    return percent(value) if metric.endswith(("_rate", "_share")) else number(value)


@dataclass(slots=True)
class Notice:
    """The news of one incident."""

    news: News
    title: str
    change: str
    facts: str
    incident: dict[str, Any]
    chart: dict[str, Any] | None = None

    @classmethod
    def of(cls, monitor: Monitor, incident: Incident, news: News, ending: str = "") -> Self:
        """`ending` is what was found in the window that closed the incident."""
        zone = monitor.calendar.zone
        since, last = incident.since.describe(zone), incident.window.describe(zone)
        change = incident.change or incident.metric
        facts, content = [f"policy {incident.subject.policy}"], incident.as_json(zone)
        if news in ONGOING:
            facts = [*_threshold(monitor, incident), *facts]
            if incident.subject.policy == NO_DATA and incident.subject.model is not None:
                change += "; if the model stays away, it is retired with no further message"
            facts.append(f"since {since}")
        else:
            facts.append(f"breached on {since}" if since == last else f"breached from {since} to {last}")
            if news == "new_normal":
                change = f"not back where it was, but the baseline has caught up (last breach: {change})"
            elif news == "retired":
                change = f"closed without a recovery, as {ending}"
            elif news == "recovered":
                change = f"back in order (last breach: {change})"
        facts.append(f"incident {incident.id}")
        return cls(news, describe(incident.subject), one_line(change), one_line(" · ".join(facts)), content)

    @property
    def tone(self) -> Tone:
        severity: Tone = self.incident["severity"]
        return severity if self.news in ONGOING else "ok" if self.news == "recovered" else "closed"

    @property
    def label(self) -> str:
        return (
            f"{self.tone.capitalize()} · {_LABELS[self.news].lower()}" if self.news in ONGOING else _LABELS[self.news]
        )


@dataclass(slots=True)
class Message:
    """All that one run has to tell one channel."""

    kind: Literal["incidents", "failure", "test"]
    monitor: str
    tone: Tone
    headline: str
    period: str = ""
    window: dict[str, str] | None = None
    text: str = ""
    notices: list[Notice] = field(default_factory=list)
    """Worst first."""
    omitted: int = 0
    open_incidents: int = 0
    """All that are open and that the channel has heard of, whether in this message or not."""
    explained: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    id: str = field(default_factory=lambda: uuid4().hex)
    """The same if the message is repeated, so that a receiver can tell."""

    @classmethod
    def about(cls, monitor: Monitor, window: Window | None, run_url: str | None, **content: Any) -> Self:
        links = {
            "dashboard": monitor.dashboard_url and f"{monitor.dashboard_url}/monitors/{monitor.name}",
            "run": run_url if run_url and re.fullmatch(r"https?://[^\s<>]{1,2000}", run_url) else None,
        }
        if window:
            zone = monitor.calendar.zone
            content |= {"period": window.describe(zone), "window": window.isoformat(zone)}
        return cls(monitor=monitor.name, links={name: url for name, url in links.items() if url}, **content)

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        message = cls(**content)
        message.notices = [Notice(**notice) for notice in content["notices"]]
        return message

    def as_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def status(self) -> str:
        if self.kind != "incidents":
            return "Failed" if self.kind == "failure" else "Test"
        return self.tone.capitalize() if self.notices[0].news in ONGOING else _LABELS[self.notices[0].news]

    @property
    def subject(self) -> str:
        return f"[{self.status}] {self.monitor}: {self.headline}"

    @property
    def named_links(self) -> dict[str, str]:
        names = {"dashboard": "Open the dashboard", "run": "See the Airflow run"}
        return {names[name]: url for name, url in self.links.items()}

    def remainder(self, room: int) -> str:
        """A sentence on the incidents that a layout with room for so many notices does not show."""
        more = max(len(self.notices) - room, 0) + self.omitted
        parts = [f"{more:,} more not shown."] if more else []
        if more or self.open_incidents > sum(notice.news in ONGOING for notice in self.notices):
            parts.append(f"Incidents open in all: {self.open_incidents:,}.")
        return " ".join(parts)

    def plain_text(self) -> str:
        blocks = [" · ".join(filter(None, (self.monitor, self.period))), self.text]
        blocks += [f"[{n.label}] {n.title}: {n.change}\n{n.facts}" for n in self.notices[:MOST_SHOWN]]
        blocks += [self.remainder(MOST_SHOWN), "\n".join(self.explained)]
        blocks.append("\n".join(f"{name}: {url}" for name, url in self.named_links.items()))
        return "\n\n".join(filter(None, blocks)) + "\n"


def headline(news: Sequence[News], first: Notice) -> str:
    """The worst notice, and how many go with it."""
    ongoing = Counter(kind in ONGOING for kind in news[1:])
    counts = [f"{ongoing[True]:,} more"] if ongoing[True] else []
    if ongoing[False]:
        counts.append(f"{ongoing[False]:,} {'closed' if first.news in ONGOING else 'more'}")
    lead = f"{first.title}: {first.incident['change'] or first.change}" if first.news in ONGOING else first.title
    lead = one_line(lead, 110) + (", still open" if first.news == "reminded" else "")
    return f"{lead} (+{', '.join(counts)})" if counts else lead
