"""What a run gives back for one window."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal
from zoneinfo import ZoneInfo

from monitor_core.config.monitor import Monitor
from monitor_core.incidents.ledger import Incident
from monitor_core.metrics.measuring import Measured
from monitor_core.metrics.metric import Measurement
from monitor_core.policy.verdict import Verdict
from monitor_core.sequences import Compressed, Deferred
from monitor_core.summary.checks import CheckResult
from monitor_core.tables import Tables
from monitor_core.windows import Window

Status = Literal["ok", "warning", "critical", "no_data"]


@dataclass(repr=False)
class Result(Tables):
    """One window's measurements and what the policies made of them. It holds no value of a redacted column."""

    monitor: str = ""
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    window: Window | None = None
    """None for frames."""
    status: Status = "ok"
    rows: int = 0
    baseline_rows: int = 0
    engine: str = "local"
    final: bool = True
    """Whether the labels are in; until then performance is provisional."""
    breached: list[Verdict] = field(default_factory=list)
    unjudged: list[dict[str, Any]] = field(default_factory=list)
    """Each policy that could not judge something, why, and how many things."""
    limits: list[tuple[str, str | None, str, float]] = field(default_factory=list)
    """The policy, model, metric and threshold of each verdict on a whole model, whether it breached or not."""
    incidents: list[dict[str, Any]] = field(default_factory=list)
    """Those that are open after this window."""
    notes: list[str] = field(default_factory=list)
    revision: int | None = None
    """None if it was not stored."""
    from_store: bool = False
    """Whether the rows were gone, so that this is an earlier run's result."""
    earlier: list[Result] = field(default_factory=list)
    """The windows that the same run caught up on or recomputed, oldest first."""

    @classmethod
    def of(
        cls,
        monitor: Monitor,
        measured: Measured,
        verdicts: Sequence[Verdict],
        *,
        engine: str,
        checks: Sequence[CheckResult] = (),
        incidents: Sequence[Incident] = (),
    ) -> Result:
        summary, zone = measured.summary, monitor.calendar.zone
        breached = sorted((one for one in verdicts if one.severity), key=lambda one: one.severity != "critical")
        worst = _worst({one.severity for one in breached} | {one.severity for one in incidents})
        skipped = Counter((one.subject.policy, one.skipped) for one in verdicts if one.skipped)
        return cls(
            measured.measurements,
            [group.withheld() for group in summary.groups],
            monitor=monitor.name,
            zone=zone,
            window=summary.window,
            status=worst if summary.rows else "no_data",
            rows=summary.rows,
            baseline_rows=summary.baseline_rows,
            engine=engine,
            final=summary.final,
            breached=breached,
            unjudged=[{"policy": policy, "reason": why, "count": count} for (policy, why), count in skipped.items()],
            limits=[
                (one.subject.policy, one.subject.model, one.metric, one.threshold)
                for one in verdicts
                if one.threshold is not None and one.subject.column is None and not one.subject.segment
            ],
            incidents=[incident.as_json(zone) for incident in incidents],
            notes=[*summary.label_notes, *summary.notes],
            checks=list(checks),
        )

    def compressed(self) -> Result:
        """The same result in a tenth of the memory, for a catch-up that keeps many."""
        if isinstance(self.values, Deferred):
            return self
        return replace(self, values=Compressed(self.values, 1000), summaries=Compressed(self.summaries, 1))

    def take_columns(self, other: Result, names: Set[str]) -> None:
        """Replace what this result says of some columns with what another of the same window does."""
        self.values = [one for one in self.values if one.column not in names]
        self.values += [one for one in other.values if one.column in names]
        self.breached = [one for one in self.breached if one.subject.column not in names]
        self.breached += [one for one in other.breached if one.subject.column in names]
        theirs = {summary.group: summary.columns for summary in other.summaries}
        for summary in self.summaries:
            summary.columns |= {name: one for name, one in theirs.get(summary.group, {}).items() if name in names}
        self._regrade()

    def take_policies(self, other: Result, but_for: Set[str]) -> None:
        """Add what another result of the same window says by all but these policies."""
        self.breached += [one for one in other.breached if one.subject.policy not in but_for]
        self.breached.sort(key=lambda one: one.severity != "critical")
        self.unjudged += [one for one in other.unjudged if one["policy"] not in but_for]
        self.limits += [one for one in other.limits if one[0] not in but_for]
        self._regrade()

    def _regrade(self) -> None:
        if self.status != "no_data":
            self.status = _worst({one.severity for one in self.breached} | {one["severity"] for one in self.incidents})

    def __repr__(self) -> str:
        when = f" {self.window.describe(self.zone)}" if self.window else ""
        return f"<Result {self.monitor}{when}: {self.status}, {len(self.breached)} breaches>"

    def as_json(self, *, measurements: bool = True) -> dict[str, Any]:
        """The line that `--json` prints."""
        content = {
            "monitor": self.monitor,
            "status": self.status,
            "engine": self.engine,
            "window": self.window.isoformat(self.zone) if self.window else None,
            "revision": self.revision,
            "provisional": not self.final,
            "breaches": self._breach_rows(),
            "unjudged": self.unjudged,
            "incidents": self.incidents,
            "notes": self.notes,
            "checks": list(map(asdict, self.checks)),
            "explanation": self.explanation and self.explanation.as_json(),
        }
        return content | {"measurements": list(map(self._measurement_json, self.values))} if measurements else content

    def _measurement_json(self, one: Measurement) -> dict[str, Any]:
        content = {
            "model": one.model,
            "segment": dict(one.segment) or None,
            "column": one.column,
            "metric": one.metric,
            "value": one.value,
            "baseline": one.baseline,
            "reason": one.reason,
            "provisional": one.provisional,
            "approximate": one.approximate,
            "note": one.note,
        }
        if one.column is None:
            content |= {"delta": one.delta, "degradation": one.degradation, "label_coverage": one.label_coverage}
        return content

    def _breach_rows(self) -> list[dict[str, Any]]:
        return [
            {
                "policy": breach.subject.policy,
                "model": breach.subject.model,
                "segment": dict(breach.subject.segment) or None,
                "column": breach.subject.column,
                "metric": breach.metric,
                "severity": breach.severity,
                "value": breach.value,
                "threshold": breach.threshold,
                "change": breach.change,
            }
            for breach in self.breached
        ]

    def _caption(self) -> tuple[str, list[str]]:
        when = f", {self.window.describe(self.zone)}" if self.window else ""
        return f"{self.monitor}{when}: {self.status}", self.notes


def _worst(severities: Set[str | None]) -> Status:
    return "critical" if "critical" in severities else "warning" if severities else "ok"
