"""What the pipeline asks of an engine."""

from __future__ import annotations

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from monitor_core.config.monitor import Monitor
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.summary.groups import Group, WindowSummary
from monitor_core.summary.sketches import PeriodSketch
from monitor_core.summary.stored import GroupBaseline, StoredBaseline
from monitor_core.windows import Window

if TYPE_CHECKING:
    import pandas as pd

MOST_MODELS = 500


@dataclass(frozen=True, slots=True)
class Request:
    """One window against one baseline, which is periods of the source, another table, or summarised already."""

    window: Window
    periods: tuple[Window, ...] = ()
    table: Log | None = None
    stored: StoredBaseline | None = None
    to_store: Literal["baseline", "current"] | None = None
    """Which side to make a stored baseline of."""
    sketch: bool = False
    """Whether to sketch the window."""

    @property
    def read(self) -> tuple[Window, ...]:
        """The spans of the source that it takes."""
        return (*self.periods, self.window)


class Tally(NamedTuple):
    """Enough of a period to tell whether its rows or labels have changed, and whether its labels are in."""

    rows: int = 0
    labelled: int = 0
    checksum: int = 0
    row_checksum: int = 0
    """Of the times and the outputs, without the labels."""

    @classmethod
    def total(cls, tallies: Iterable[Sequence[int]]) -> Tally:
        return cls(*(sum(column) % 2**64 for column in zip(*tallies, strict=True)))


@dataclass(slots=True)
class Reading:
    """The answer to a request."""

    summary: WindowSummary
    tallies: dict[Window, Tally]
    """For the window and each period."""
    engine: str
    to_store: dict[Group, GroupBaseline] = field(default_factory=dict)
    sketch: PeriodSketch | None = None


class Sample(NamedTuple):
    """Rows under the source's column names, with labels joined, and how many there were to draw from.

    Arrow, since every run is explained and pandas is slow to load.
    """

    table: pa.Table
    total: int
    monitor: Monitor

    @property
    def frame(self) -> pd.DataFrame:
        return as_frame(self.table, self.monitor)


def as_frame(rows: pa.Table, monitor: Monitor) -> pd.DataFrame:
    """Timestamps are in the monitor's zone. Booleans with nulls stay booleans; Arrow would make them objects."""
    import pandas as pd

    result: pd.DataFrame = rows.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
    if (name := monitor.columns.timestamp) in result and pa.types.is_timestamp(rows[name].type):
        zone, times = monitor.calendar.zone, result[name].dt
        result[name] = (
            times.tz_convert(zone)
            if times.tz
            else times.tz_localize(zone, ambiguous=np.zeros(len(result), bool), nonexistent="shift_forward")
        )
    return result


class Engine(Protocol):
    """`now` decides whose wait for labels is over."""

    def summarize(self, requests: Sequence[Request], now: datetime, only: Set[str] | None = None) -> list[Reading]:
        """Of every column, or `only` these. Performance is measured if the label is among them."""

    def queries(self, requests: Sequence[Request], now: datetime) -> list[str]:
        """The SQL that `summarize` sends, without sending it."""

    def tally(self, periods: Sequence[Window], now: datetime) -> dict[Window, Tally]: ...

    def sample(
        self, log: Log, periods: Sequence[Window], now: datetime, limit: int | None, only: Sequence[Field] | None = None
    ) -> Sample:
        """A seeded sample of the source's periods, or of a baseline table, with every column or `only` these."""
