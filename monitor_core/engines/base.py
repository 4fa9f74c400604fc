"""What the pipeline asks of an engine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from monitor_core.config.monitor import Monitor
from monitor_core.summary.groups import WindowSummary
from monitor_core.summary.references import Kept
from monitor_core.warehouse.log import Field, Log
from monitor_core.windows import Window

if TYPE_CHECKING:
    import pandas as pd

MOST_MODELS = 500


@dataclass(frozen=True, slots=True)
class Request:
    """One window against one baseline, which is periods of the source, another table, or what the store kept."""

    window: Window
    periods: tuple[Window, ...] = ()
    table: Log | None = None
    kept: Kept | None = None
    keep: Literal["baseline", "current"] | None = None
    """Which side to make references of, for the store."""


class Tally(NamedTuple):
    """Enough of a period to tell whether its rows or labels have changed, and whether its labels are in."""

    rows: int = 0
    labelled: int = 0
    checksum: int = 0


@dataclass(slots=True)
class Reading:
    """The answer to a request."""

    summary: WindowSummary
    tallies: dict[Window, Tally]
    """For the window and each period."""
    kept: Kept = field(default_factory=dict)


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

    name: str

    def summarize(self, requests: Sequence[Request], now: datetime) -> list[Reading]: ...

    def queries(self, requests: Sequence[Request], now: datetime) -> list[str]:
        """The SQL that `summarize` sends, without sending it."""

    def tally(self, periods: Sequence[Window], now: datetime) -> dict[Window, Tally]: ...

    def sample(
        self, log: Log, periods: Sequence[Window], now: datetime, limit: int | None, only: Sequence[Field] | None = None
    ) -> Sample:
        """A seeded sample of the source's periods, or of a baseline table, with every column or `only` these."""
