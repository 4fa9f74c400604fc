"""What a metric is, and what measuring one gives."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Literal, Self, get_args

from monitor_core.summary.columns import Kind
from monitor_core.summary.groups import Segment
from monitor_core.tasks.task import TaskName

Family = Literal["window", "profile", "drift", "performance", "estimate"]
Direction = Literal["higher", "lower"]
Input = Literal["label", "prediction", "score", "positive class"]

ALL_TASKS: tuple[TaskName, ...] = get_args(TaskName)


class UndefinedError(Exception):
    """Raised inside a formula that has no value. `Metric.apply` turns it into a reason."""


def ratio(top: float, bottom: float, reason: str) -> float:
    if bottom == 0:
        raise UndefinedError(reason)
    return top / bottom


@dataclass(frozen=True, slots=True)
class Metric:
    """One row of the registry.

    The formula takes Outcomes (window and performance), a Profile (profile) or a ColumnSummary (drift).
    """

    name: str
    family: Family
    formula: Callable[[Any], float]
    description: str
    better: Direction | None = None
    tasks: tuple[TaskName, ...] = ALL_TASKS
    inputs: tuple[Input, ...] = ()
    kinds: tuple[Kind, ...] = ("numeric", "categorical")
    aliases: tuple[str, ...] = ()
    on_request: bool = False
    is_percent: bool = False
    is_count: bool = False
    """Whether it grows with the rows, so that a window can only be compared with a baseline of its own length."""
    best: float | None = None
    """For a metric that is worse the further it is from this value, on either side."""
    reveals_values: bool = False
    """Whether it is withheld for a redacted column."""
    remark: Callable[[Any, float], str | None] | None = None
    """Gives a few words that go with a value, such as its grade."""
    custom: bool = False
    full_name: str | None = None
    abbreviation: str | None = None
    hidden: bool = False

    @property
    def by_column(self) -> bool:
        return self.family in ("profile", "drift")

    def as_json(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name not in ("formula", "remark")}

    def apply(self, summary: object) -> tuple[float | None, str | None]:
        """The value, or the reason why there is none."""
        try:
            value = float(self.formula(summary))
        except UndefinedError as undefined:
            return None, str(undefined)
        except OverflowError:
            value = float("inf")
        return (value, None) if value - value == 0 else (None, "the result is not a finite number")


@dataclass(slots=True)
class Measurement:
    """One metric of one model, segment and column in one window. `value` is None where `reason` says why."""

    model: str | None
    segment: Segment
    column: str | None
    metric: str
    value: float | None
    baseline: float | None = None
    reason: str | None = None
    delta: float | None = None
    """value - baseline, with a count's baseline brought to one window's length.

    This and the next two are set for performance metrics.
    """
    degradation: float | None = None
    """The change in the bad direction over abs(baseline); negative means better."""
    label_coverage: float | None = None
    provisional: bool = False
    approximate: bool = False
    note: str | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        # Several times faster to pickle than slots by name.
        return type(self), _FIELDS_OF(self)


_FIELDS_OF = attrgetter(*(one.name for one in fields(Measurement)))
