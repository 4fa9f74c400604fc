"""What the queries of one request share: its groups, and the summaries that are being filled in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from monitor_core.config.monitor import Monitor
from monitor_core.engines.pushdown.scope import FIRST_PERIOD, Column, Scope
from monitor_core.summary.columns import ColumnSummary, Kind, Profile, Role
from monitor_core.summary.groups import Summary
from monitor_core.summary.outcomes import Outcomes
from monitor_core.summary.references import KeptGroup, Reference
from monitor_core.warehouse.log import Field, Log


@dataclass(frozen=True, slots=True)
class Measured:
    """A feature or an output."""

    name: str
    role: Role
    values: Column
    fields: dict[Log, Field]
    """Where it is stored as it is measured."""

    def holds(self, values: str) -> bool:
        return any(field.values == values for field in self.fields.values())


@dataclass(slots=True)
class Part:
    """One group."""

    number: int
    summary: Summary
    stored: KeptGroup | None
    """Its baseline, if that comes from the store."""
    keep: Literal["baseline", "current"] | None
    keeping: KeptGroup

    @property
    def periods(self) -> range:
        """The sides that make its history."""
        return range(FIRST_PERIOD, FIRST_PERIOD + (0 if self.stored else len(self.summary.periods)))

    def outcomes(self) -> dict[int, Outcomes]:
        """Those that come from rows, by side."""
        summary = self.summary
        return dict(enumerate([summary.current, *(() if self.stored else (summary.baseline, *summary.history))]))

    def stored_column(self, name: str) -> Reference | None:
        return self.stored.columns.get(name, Reference(Profile(0, 0))) if self.stored else None

    def add(
        self, column: Measured, kind: Kind, current: Profile, baseline: Reference, own: Callable[[], Reference]
    ) -> ColumnSummary:
        """`own` makes a reference of the current side."""
        summary = ColumnSummary(column.name, kind, column.role, current, baseline.profile, baseline.bins)
        summary.history, summary.redacted = baseline.history, baseline.redacted
        summary.approximate = set(baseline.approximate)
        self.summary.columns[column.name] = summary
        if self.keep:
            self.keeping.columns[column.name] = baseline if self.keep == "baseline" else own()
        return summary


@dataclass(slots=True)
class Plan:
    monitor: Monitor
    scope: Scope
    parts: list[Part]
    most_rows: int
    """In any one side of any one group."""
    waiting: frozenset[int]
    """The baseline's buckets whose labels are not in."""
