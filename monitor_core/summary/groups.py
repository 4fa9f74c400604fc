"""The summary of a whole window, and of each model and segment in it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from monitor_core.summary.columns import ColumnSummary
from monitor_core.summary.outcomes import Outcomes
from monitor_core.windows import Window

Segment = tuple[tuple[str, str | None], ...]
"""Pairs of column and value, or ("name", the name of a condition). Empty for the whole window."""

POOLED = "(other)"
"""The value of the segment that holds all those past the limit."""
NO_MODEL = "(none)"
"""The model of rows whose model column is null."""


class Group(NamedTuple):
    """The rows of one model and segment. The model is None where the monitor has no model column."""

    model: str | None = None
    segment: Segment = ()


def model_name(value: str | None) -> str:
    return NO_MODEL if value is None else value or "(blank)"


def is_pooled(group: Group) -> bool:
    return any(value == POOLED for _, value in group.segment)


def describe_segment(segment: Segment) -> str:
    """A segment as people read it: `origin=JFK, carrier=UA`."""
    return ", ".join(f"{column}={'(missing)' if value is None else value}" for column, value in segment)


@dataclass(slots=True)
class Summary:
    """All that is known of one group in one window."""

    group: Group
    current: Outcomes
    baseline: Outcomes
    """Its `rows` are the whole baseline; all that needs labels comes from the periods whose labels are in."""
    columns: dict[str, ColumnSummary] = field(default_factory=dict)
    periods: list[Window] = field(default_factory=list)
    """The baseline's periods, oldest first; some may have no rows. Empty for a baseline with no timestamps, and for
    a segment that no calibrated policy watches."""
    history: list[Outcomes] = field(default_factory=list)
    """One for each period. A period still waiting for its labels counts as unlabelled."""
    versions: dict[str, int] = field(default_factory=dict)
    """Current rows by model version."""

    def withheld(self) -> "Summary":
        """This summary without the values of redacted columns."""
        return replace(self, columns={name: column.withheld() for name, column in self.columns.items()})


@dataclass(frozen=True, slots=True)
class SchemaChange:
    """A feature that is not as earlier runs or the baseline had it. `now` is None if it is gone."""

    column: str
    was: str
    now: str | None


@dataclass(slots=True)
class WindowSummary:
    """What an engine makes of one window."""

    window: Window
    groups: list[Summary]
    """Each model of the window or its baseline, whole and then by segment. Never empty."""
    final: bool = True
    """Whether the window's labels are in. Until then its performance is provisional and is not judged."""
    uncountable: bool = False
    """Whether its timestamps cannot tell it from the other hour of that name, as when clocks go back."""
    is_snapshot: bool = False
    """Whether its baseline is the snapshot before, and so of its own length."""
    schema_changes: list[SchemaChange] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    label_notes: list[str] = field(default_factory=list)
    """Apart from the others, since late labels replace them."""

    @property
    def is_pooled(self) -> bool:
        return any(map(is_pooled, (summary.group for summary in self.groups)))

    @property
    def rows(self) -> int:
        return sum(summary.current.rows for summary in self.groups if not summary.group.segment)

    @property
    def baseline_rows(self) -> int:
        return sum(summary.baseline.rows for summary in self.groups if not summary.group.segment)
