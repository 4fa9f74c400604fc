"""What a calibrated check is given, and the forms in which it answers."""

import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from monitor_core.config.fields import Severity
from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Baseline
from monitor_core.policy.noise import Share, Strictness
from monitor_core.policy.verdict import Anchor, Subject, Verdict
from monitor_core.summary.columns import ColumnSummary, Profile
from monitor_core.summary.groups import Summary
from monitor_core.windows import Window

T = TypeVar("T")


def finite(value: T) -> T | None:
    """What strict JSON can hold."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def is_during(period: Window, anchor: Anchor) -> bool:
    """Whether a period lies in the anchor's breach, which has an `until` once it has ended."""
    has_begun = period.end > datetime.fromisoformat(anchor["since"])
    return has_begun and not ("until" in anchor and period.end > datetime.fromisoformat(anchor["until"]))


@dataclass
class Setting:
    """One group's window beside its baseline's periods."""

    monitor: Monitor
    window: Window
    summary: Summary
    baseline: Baseline
    strictness: Strictness

    def season_of(self, window: Window) -> Hashable:
        calendar = self.monitor.calendar
        start = window.start.astimezone(calendar.zone)
        if calendar.unit == "hour":
            return start.hour
        return start.weekday() if calendar.unit == "day" and calendar.length < 7 else None

    @cached_property
    def season(self) -> Hashable:
        return self.season_of(self.window)

    @cached_property
    def seasons(self) -> list[Hashable]:
        return [self.season_of(period) for period in self.summary.periods]

    def periods(self, column: ColumnSummary) -> list[tuple[Profile, Hashable]]:
        """The periods in which the column has values, each with its season."""
        return [pair for pair in zip(column.history, self.seasons, strict=False) if pair[0].count]

    def shares(self, column: ColumnSummary, hits: Callable[[Profile], float]) -> tuple[list[Share], Share, Share]:
        """Some of a column's values: in each period, in the baseline and now."""
        periods = [Share(hits(period), period.count, season) for period, season in self.periods(column)]
        baseline, current = column.baseline, column.current
        return periods, Share(hits(baseline), baseline.count), Share(hits(current), current.count, self.season)

    def split(self, history: Iterable[T], anchor: Anchor) -> tuple[list[T], list[T]]:
        """The periods outside a breach, and those of it that a rolling baseline has taken in."""
        dated = [(is_during(at, anchor), one) for at, one in zip(self.summary.periods, history, strict=False)]
        return [one for during, one in dated if not during], [one for during, one in dated if during]


@dataclass(slots=True)
class Case:
    """One subject before one check."""

    setting: Setting
    subject: Subject
    anchor: Anchor | None

    def __post_init__(self) -> None:
        if self.anchor:
            self.setting = replace(self.setting, strictness=replace(self.setting.strictness, is_breaching=True))

    def skip(self, metric: str, reason: str) -> Verdict:
        return Verdict(self.subject, metric, skipped=reason)

    def in_order(
        self, metric: str, value: float | None, limit: float | None = None, change: str = "", *, absorbed: bool = False
    ) -> Verdict:
        return Verdict(self.subject, metric, None, value, limit, change, absorbed=absorbed)

    def breach(
        self, metric: str, value: float | None, limit: float | None, change: str, /, *, critical: bool, **normal: Any
    ) -> Verdict:
        """`normal` becomes the anchor. An incident keeps the first that it gets."""
        severity: Severity = "critical" if critical else "warning"
        return Verdict(
            self.subject, metric, severity, value, limit, change, anchor=self.anchored(grave=critical, **normal)
        )

    def lasts(self, metric: str, value: float | None, limit: float | None, change: str) -> Verdict:
        """A breach against the anchor."""
        severity: Severity = "critical" if self.recalled("grave") else "warning"
        return Verdict(self.subject, metric, severity, value, limit, change, anchor=self.anchor)

    def anchored(self, **normal: Any) -> Anchor:
        return {"since": self.setting.window.start.isoformat()} | {key: finite(part) for key, part in normal.items()}

    def recalled(self, key: str) -> Any:
        """A part of the anchor. It may lack one, if another kind of breach or policy made it."""
        return self.anchor.get(key) if self.anchor else None

    def is_still_off(self, value: float) -> bool:
        """Whether a number is nearer to where its breach began than to the normal before that."""
        normal, onset = self.recalled("normal"), self.recalled("onset")
        if normal is None or onset is None or self.setting.baseline.is_fixed:
            return False
        return bool((value - (normal + onset) / 2) * (onset - normal) > 0)
