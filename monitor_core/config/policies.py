"""Policies: when a measurement is a breach."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from monitor_core.config.fields import Many, Section, Word
from monitor_core.config.sources import Baseline
from monitor_core.metrics.metric import Metric
from monitor_core.summary.groups import Group, Segment

ALL = "all"
MIN_ROWS = 20
DEFAULT_POLICIES = (
    "no_data",
    "schema",
    "setup",
    "volume",
    "nulls",
    "stuck",
    "range",
    "unseen",
    "drift",
    "predictions",
    "positive_rate",
    "tails",
    "performance",
    "labels",
)

Sensitivity = Literal["low", "normal", "high"]


class Policy(Section):
    """A metric, and the levels at which it breaches."""

    name: Annotated[str, Field(min_length=1, max_length=200)]
    metric: str
    warning: float | None = None
    critical: float | None = None
    compare: Word[Literal["value", "absolute", "relative"]] = "value"
    """Judge the value itself, its change from the baseline, or that change as a fraction of the baseline."""
    direction: Word[Literal["above", "below"]] | None = None
    """Which way is bad. Default: the metric's own. `above: 30` is short for `direction: above, warning: 30`."""
    columns: Many[str] | None = None
    """Default: every feature that the metric suits."""
    aggregate: Word[Literal["mean", "share"]] | None = None
    """Judge one number for all the columns: their mean, or the share of them that reach `column_threshold`."""
    weights: dict[str, Annotated[float, Field(ge=0)]] = Field(default_factory=dict)
    """Each column's weight in the aggregate; a column left out counts 1."""
    column_threshold: float | None = None
    """The level at which a column counts towards `aggregate: share`."""
    segments: Many[str] = ()
    """Such as `origin`, `origin=JFK`, a condition's name, or `all`. Default: the whole window only."""
    models: Many[str] = ()
    """Default: every model."""
    calibrate: bool = False
    """Breach only when the number is also unusual for this monitor's windows."""
    min_rows: Annotated[int, Field(ge=1)] = MIN_ROWS
    """Smaller windows are not judged. Performance policies count labelled rows."""
    consecutive: Annotated[int, Field(ge=1, le=1000)] = 1
    """An incident opens after this many breaching windows in a row."""
    baseline: Baseline | None = None
    """A second, fixed baseline for this policy alone."""

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = dict(given)
        for direction in ("above", "below"):
            if (level := given.pop(direction, None)) is None:
                continue
            if given.setdefault("direction", direction) != direction:
                raise ValueError("A policy has one direction. Write one for above and one for below.")
            if level is not True:
                if "warning" in given:
                    raise ValueError(f"'{direction}: {level}' is the warning level. Write 'direction: {direction}'.")
                given["warning"] = level
        if given.get("weights"):
            given.setdefault("aggregate", "mean")
        return given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.warning is None and self.critical is None and (self.aggregate or not self.calibrate):
            raise ValueError("Give a warning or a critical level.")
        if self.columns == ():
            raise ValueError("columns is empty. Name some, or leave it out to watch every feature.")
        if (self.aggregate == "share") != (self.column_threshold is not None):
            raise ValueError("'aggregate: share' and column_threshold go together. Give both or neither.")
        if self.aggregate == "share" and not all(0 < level <= 1 for level in self.levels):
            raise ValueError("The levels of a share lie above 0 and up to 1: write 0.3 for 30% of the columns.")
        return self

    @property
    def levels(self) -> list[float]:
        """The levels that are given, the mildest first."""
        return [level for level in (self.warning, self.critical) if level is not None]

    @property
    def spelt_columns(self) -> list[str]:
        """The segment columns of which it names a value."""
        return [name for target in self.segments for name, value in conditions_of(target).items() if value is not None]

    def sign(self, metric: Metric) -> int:
        """1 if a rise of the metric is bad, -1 if a fall is, and 0 if nobody has said."""
        return {"above": 1, "lower": 1, "below": -1, "higher": -1, None: 0}[self.direction or metric.better]

    def watches(self, group: Group) -> bool:
        if self.models and group.model not in self.models:
            return False
        if not self.segments:
            return not group.segment
        return any(target == ALL or _selects(target, group.segment) for target in self.segments)

    def unmatched(self, groups: Iterable[Group]) -> list[str]:
        """The segments that it names and that none of these groups is, as when a value is misspelt."""
        segments = {group.segment for group in groups} if self.segments else ()
        return [one for one in self.segments if one != ALL and not any(_selects(one, other) for other in segments)]


def _selects(target: str, segment: Segment) -> bool:
    if segment == (("name", target),):
        return True
    wanted, values = conditions_of(target), dict(segment)
    return wanted.keys() == values.keys() and all(value in (None, values[name]) for name, value in wanted.items())


def conditions_of(target: str) -> dict[str, str | None]:
    """`origin=JFK, carrier` as columns, each with its value if it has one."""
    # A comma may also be part of a single column's value, as in `city=Paris, TX`.
    parts = [target] if target.count("=") == 1 and target.find("=") < target.find(",") else target.split(",")
    pairs = (part.partition("=") for part in parts)
    return {name.strip(): value.strip() if equals else None for name, equals, value in pairs}
