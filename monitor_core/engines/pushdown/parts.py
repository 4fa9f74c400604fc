"""What the queries of one request share: its groups by number, and the reading that is being filled in."""

from dataclasses import dataclass

from monitor_core.config.monitor import Monitor
from monitor_core.engines.assembly import Assembly, Part
from monitor_core.engines.pushdown.scope import FIRST_PERIOD, Scope, SqlColumn
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.summary.columns import Role
from monitor_core.summary.outcomes import Outcomes


@dataclass(frozen=True, slots=True)
class Target:
    """A feature or an output."""

    name: str
    role: Role
    values: SqlColumn
    fields: dict[Log, Field]
    """Where it is stored as it is measured."""

    def holds(self, values: str) -> bool:
        return any(field.values == values for field in self.fields.values())


@dataclass(slots=True)
class Job:
    monitor: Monitor
    scope: Scope
    assembly: Assembly
    parts: dict[int, Part]
    """By the number that the queries give its group."""
    most_rows: int
    """In any one side of any one group."""
    waiting: frozenset[int]
    """The baseline's buckets whose labels are not in."""


def period_sides(part: Part) -> range:
    """The sides that make a group's history."""
    return range(FIRST_PERIOD, FIRST_PERIOD + len(part.periods))


def outcomes_by_side(part: Part) -> dict[int, Outcomes]:
    """Those that come from rows."""
    summary = part.summary
    return dict(enumerate([summary.current, *(() if part.stored else (summary.baseline, *summary.history))]))
