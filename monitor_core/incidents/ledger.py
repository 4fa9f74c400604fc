"""How verdicts move incidents. Time is the windows' own and the run's as-of; there is no I/O and no clock."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple
from zoneinfo import ZoneInfo

from monitor_core.config.fields import Severity
from monitor_core.policy.presence import NO_ROWS, SCHEMA
from monitor_core.policy.verdict import NO_DATA, Anchor, Subject, Verdict
from monitor_core.windows import Window

State = Literal["open", "recovered", "new_normal", "accepted", "retired"]
EventKind = Literal["opened", "escalated", "eased", "reminded", "recovered", "new_normal", "retired"]

RANK: dict[Severity, int] = {"warning": 1, "critical": 2}


@dataclass(eq=False, slots=True)
class Incident:
    """A run of breaches of one subject. Its window, numbers and `change` are those of the newest breach."""

    subject: Subject
    since: Window
    window: Window
    severity: Severity
    peak: Severity
    metric: str
    value: float | None
    threshold: float | None
    change: str
    announced_at: datetime
    """The end of the window from which the next reminder is counted."""
    state: State = "open"
    unjudged_since: datetime | None = None
    closed_at: datetime | None = None
    acknowledged: bool = False
    muted_until: datetime | None = None
    tolerated: bool = False
    """Accepted or retired while still breaching: no new incident opens until the subject has been in order."""
    heard: dict[str, Severity] = field(default_factory=dict)
    """The highest severity that each channel has been told."""
    untold: dict[EventKind, str] | None = None
    """What has happened since the channels were last told, each with its detail. It outlasts a run that is killed."""
    id: int | None = None

    def is_muted(self, as_of: datetime) -> bool:
        return self.muted_until is not None and as_of < self.muted_until

    def as_json(self, zone: ZoneInfo) -> dict[str, Any]:
        policy, model, segment, column = self.subject
        times = {"since": self.since.start, "closed_at": self.closed_at, "muted_until": self.muted_until}
        return {
            "id": self.id,
            "policy": policy,
            "model": model,
            "segment": dict(segment) or None,
            "column": column,
            **{name: getattr(self, name) for name in ("metric", "state", "severity", "value", "threshold", "change")},
            **{name: time and time.astimezone(zone).isoformat() for name, time in times.items()},
            "acknowledged": self.acknowledged,
        }


@dataclass(slots=True)
class Streak:
    """Breaches in a row. The newest window is kept apart from the earlier ones, so that it can be judged again."""

    since: Window
    judged_until: datetime
    earlier: int = 0
    breaching: bool = True
    anchor: Anchor | None = None


class Event(NamedTuple):
    incident: Incident
    kind: EventKind
    window: Window
    severity: Severity
    detail: str


@dataclass(frozen=True, slots=True)
class Rules:
    zone: ZoneInfo
    remind: timedelta
    retire_after: timedelta
    label_wait: timedelta
    policies: frozenset[str]
    """The names of the policies that are switched on."""

    def has_passed(self, span: timedelta, start: datetime, end: datetime) -> bool:
        """Whole days are counted on the calendar, so a clock change does not put a reminder off by a night."""
        if span % timedelta(days=1):
            return end - start >= span
        return end.astimezone(self.zone) - start.astimezone(self.zone) >= span

    def reminder_is_due(self, announced_at: datetime, window: Window) -> bool:
        return bool(self.remind) and self.has_passed(self.remind, announced_at, window.end)


@dataclass
class Ledger:
    """All that a monitor remembers from one window to the next."""

    rules: Rules
    judged: dict[str, datetime] = field(default_factory=dict)
    """For each policy, the end of the newest window that it has judged."""
    streaks: dict[Subject, Streak] = field(default_factory=dict)
    live: dict[Subject, Incident] = field(default_factory=dict)
    """Incidents that are open or tolerated."""
    mutes: dict[Subject, datetime] = field(default_factory=dict)
    """A mute outlasts its incident, or one that comes and goes could not be silenced."""
    events: list[Event] = field(default_factory=list)
    touched: dict[Incident, None] = field(default_factory=dict)
    """The incidents that were judged or closed, in order. Only these can be in a message."""
    _passed: dict[Subject, Incident] = field(default_factory=dict)

    def advance(self, window: Window, verdicts: Sequence[Verdict], as_of: datetime, *, is_whole: bool = True) -> None:
        """Unless `is_whole`, only some policies have judged, and the silence of the others retires nothing."""
        is_newest = is_whole and all(window.end >= end for end in self.judged.values())
        judgements = {
            verdict.subject: verdict
            for verdict in verdicts
            if not verdict.skipped and window.end >= self.judged.get(verdict.subject.policy, window.end)
        }
        # The models with no rows. None among them is the whole log, whose silence retires nothing.
        missing = {
            verdict.subject.model for verdict in verdicts if verdict.subject.policy == NO_DATA and verdict.severity
        }
        for subject, verdict in judgements.items():
            self.judged[subject.policy] = window.end
            if verdict.severity:
                self._breach(window, verdict, verdict.severity, as_of)
                self._follow_up(window, self.live.get(subject), as_of)
            elif subject not in self.live or window.end >= self.live[subject].window.end:
                # After a change of `window`, the newest one can end before the last breach did.
                self._in_order(window, verdict)
        if is_newest:
            self._retire_unjudged(window, verdicts, missing)

    def look_back(self, window: Window, verdicts: Sequence[Verdict], as_of: datetime) -> None:
        """Take in a window that a run by hand skipped over. What it alone had in breach came and went."""
        for verdict in verdicts:
            subject, severity = verdict.subject, verdict.severity
            later = self.judged.get(subject.policy, window.end)
            if not severity or later <= window.end or subject in self.live or verdict.consecutive > 1:
                continue
            if (known := self._passed.get(subject)) is None:
                incident = self._passed[subject] = self._open(window, window, verdict, severity, as_of)
                self._close(incident, "recovered", Window(window.end, later), "a later window was in order")
            elif RANK[severity] >= RANK[known.peak]:
                known.window, known.severity, known.peak = window, severity, severity
                known.metric, known.value, known.threshold, known.change = _facts(verdict)

    def _open(self, since: Window, window: Window, verdict: Verdict, severity: Severity, as_of: datetime) -> Incident:
        subject = verdict.subject
        incident = self.live[subject] = Incident(
            subject, since, window, severity, severity, *_facts(verdict), window.end
        )
        if as_of < self.mutes.get(subject, as_of):
            incident.muted_until = self.mutes[subject]
        self._note(incident, "opened", window, verdict.change)
        return incident

    def _breach(self, window: Window, verdict: Verdict, severity: Severity, as_of: datetime) -> None:
        subject = verdict.subject
        incident = self.live.get(subject)
        if incident and incident.tolerated:
            if incident.state == "retired" or RANK[severity] <= RANK[incident.peak]:
                return
            self._release(incident)
            incident = None
        streak = self._count(window, subject, breaching=True)
        if streak.anchor is None:
            streak.anchor = verdict.anchor
        if incident is None:
            if streak.earlier + 1 >= verdict.consecutive:
                self._open(streak.since, window, verdict, severity, as_of)
            return
        was, incident.severity = incident.severity, severity
        incident.metric, incident.value, incident.threshold, incident.change = _facts(verdict)
        incident.window, incident.unjudged_since = window, None
        self.touched[incident] = None
        if RANK[severity] > RANK[incident.peak]:
            incident.peak, incident.acknowledged, incident.announced_at = severity, False, window.end
        if severity != was:
            self._note(incident, "escalated" if RANK[severity] > RANK[was] else "eased", window, verdict.change)

    def _follow_up(self, window: Window, incident: Incident | None, as_of: datetime) -> None:
        """Remind of an incident that still breaches, unless it is a model's absence, which is announced once."""
        if incident is None or incident.tolerated:
            return
        if incident.subject.policy == NO_DATA and incident.subject.model is not None:
            if window.end > incident.announced_at and self._is_overdue(incident.since.start, window):
                self._retire_model(window, incident)
        elif not incident.is_muted(as_of):
            is_due = incident.muted_until or self.rules.reminder_is_due(incident.announced_at, window)
            incident.muted_until = None
            if is_due and not incident.acknowledged:
                incident.announced_at = window.end
                self._note(incident, "reminded", window, incident.change)

    def _in_order(self, window: Window, verdict: Verdict) -> None:
        subject = verdict.subject
        if subject in self.streaks:
            streak = self._count(window, subject, breaching=False)
            if verdict.anchor:
                streak.anchor = verdict.anchor
            elif not streak.earlier:
                del self.streaks[subject]
            elif verdict.absorbed:
                streak.anchor = None
        if incident := self.live.get(subject):
            if incident.tolerated:
                self._release(incident)
            else:
                self._close(incident, "new_normal" if verdict.absorbed else "recovered", window, verdict.change)

    def _count(self, window: Window, subject: Subject, *, breaching: bool) -> Streak:
        streak = self.streaks.get(subject)
        if streak is None or (window.end > streak.judged_until and not streak.breaching):
            streak = self.streaks[subject] = Streak(window, window.end)
        elif window.end > streak.judged_until:
            streak.earlier, streak.judged_until = streak.earlier + 1, window.end
        streak.breaching = breaching
        return streak

    def _retire_model(self, window: Window, absence: Incident) -> None:
        for incident in list(self.live.values()):
            if incident.subject.model == absence.subject.model and not incident.tolerated:
                incident.heard = {}
                self._close(incident, "retired", window, "the model no longer appears in the log")
        absence.tolerated = True
        self.live[absence.subject] = absence

    def _retire_unjudged(self, window: Window, verdicts: Sequence[Verdict], missing: Set[str | None]) -> None:
        """Close what nothing else could: the incidents of a policy, model, column or segment that is gone."""
        said = {verdict.subject: verdict for verdict in verdicts}
        policies = self.rules.policies | {subject.policy for subject in said}
        reasons = {verdict.skipped for verdict in verdicts if verdict.subject.policy != NO_DATA}
        has_rows = None not in missing and reasons != {NO_ROWS}
        for subject, incident in list(self.live.items()):
            verdict = said.get(subject)
            if incident.state != "open":
                continue
            if subject.policy not in policies:
                self._close(incident, "retired", window, "its policy is gone")
            elif not has_rows or subject.model in missing:
                continue
            elif subject.policy == SCHEMA and verdict is None:
                self._close(incident, "retired", window, "the column is no longer watched")
            elif verdict and not (verdict.skipped == NO_ROWS or (verdict.skipped and subject.segment)):
                # A model or column that was skipped is still there. A fixed baseline keeps a segment in sight for ever.
                incident.unjudged_since = None
            elif incident.unjudged_since is None:
                incident.unjudged_since = window.end
            elif subject.policy == NO_DATA and subject.model is not None:
                if self._is_overdue(incident.since.start, window) and window.end > incident.unjudged_since:
                    self._retire_model(window, incident)
            elif self._is_overdue(incident.unjudged_since + self.rules.label_wait, window):
                reason = f"it can no longer be judged ({verdict.skipped})" if verdict else "it is no longer watched"
                self._close(incident, "retired", window, reason)
        for subject in [subject for subject in self.streaks if subject not in said and subject not in self.live]:
            if has_rows and self._is_overdue(self.streaks[subject].judged_until, window):
                del self.streaks[subject]

    def _is_overdue(self, start: datetime, window: Window) -> bool:
        return window.end > start and self.rules.has_passed(self.rules.retire_after, start, window.end)

    def _close(
        self, incident: Incident, state: Literal["recovered", "new_normal", "retired"], window: Window, detail: str
    ) -> None:
        incident.state, incident.closed_at = state, window.end
        del self.live[incident.subject]
        if state == "retired":
            self.streaks.pop(incident.subject, None)
        self._note(incident, state, window, detail)

    def _release(self, incident: Incident) -> None:
        incident.tolerated = False
        del self.live[incident.subject]
        self.streaks.pop(incident.subject, None)

    def _note(self, incident: Incident, kind: EventKind, window: Window, detail: str) -> None:
        self.touched[incident] = None
        incident.untold = (incident.untold or {}) | {kind: detail}
        self.events.append(Event(incident, kind, window, incident.severity, detail))


def _facts(verdict: Verdict) -> tuple[str, float | None, float | None, str]:
    return verdict.metric, verdict.value, verdict.threshold, verdict.change
