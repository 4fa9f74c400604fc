"""Timestamps of every kind: the SQL that selects a span, and the numbers that place each row in it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from monitor_core.arrays import Integers, to_numpy
from monitor_core.errors import DataError
from monitor_core.privacy.rules import time_for_error
from monitor_core.sources.base import Warehouse, text_literal
from monitor_core.sources.drivers.embedded import Embedded
from monitor_core.sources.value_types import ValueType
from monitor_core.windows import Window

Encoding = Literal["instant", "local time", "date", "epoch", "iso", "pattern"]

NEVER = np.iinfo(np.int64).min
"""The time of a row that has none, which is before every window."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_MICROS = {"epoch_seconds": 1_000_000, "epoch_millis": 1000, "epoch_micros": 1}
_UNIT_MICROS = {"s": 1_000_000, "ms": 1000, "us": 1}
# Text is compared by its date, whatever offset follows; no offset moves a time further than this.
_TEXT_MARGIN = timedelta(days=2)
_ZONE_MARGIN = timedelta(hours=14)


@dataclass(frozen=True, slots=True)
class Timestamps:
    """A timestamp column. Times count microseconds from 1970: on the wall clock if the column has no zone."""

    name: str
    sql: str
    encoding: Encoding
    zone: ZoneInfo
    format: str = ""

    @classmethod
    def of(cls, name: str, sql: str, values: ValueType, zone: ZoneInfo, declared: str | None) -> "Timestamps":
        if values in ("instant", "local time", "date"):
            return cls(name, sql, values, zone)
        if declared in _EPOCH_MICROS and values != "number":
            raise DataError(f"source.timestamp_format is {declared}, but the column {name!r} does not hold numbers.")
        if declared:
            return cls(name, sql, "epoch" if declared in _EPOCH_MICROS else "pattern", zone, declared)
        if values in ("text", "empty"):
            return cls(name, sql, "iso", zone)
        raise DataError(
            f"The timestamp column {name!r} holds {'numbers' if values == 'number' else 'no times'}. Name another, or "
            f"set source.timestamp_format to one of {', '.join(_EPOCH_MICROS)}, or to a pattern such as %Y%m%d."
        )

    @property
    def is_text(self) -> bool:
        """Whether SQL can only narrow the rows down, and `read` decides which period each is in."""
        return self.encoding in ("iso", "pattern")

    @property
    def has_clock(self) -> bool:
        """Whether its type or its pattern holds a time of day."""
        return bool(re.search("%-?[HIXTcs]", self.format)) if self.encoding == "pattern" else self.encoding != "date"

    @property
    def ticks_per_second(self) -> float:
        """Of an epoch."""
        return 1_000_000 / _EPOCH_MICROS[self.format]

    def micros(self, moment: datetime) -> int:
        """A moment on the same scale as `read` gives."""
        if self.encoding in ("local time", "date"):
            moment = moment.astimezone(self.zone).replace(tzinfo=UTC)
        return (moment - EPOCH) // timedelta(microseconds=1)

    def confuses(self, window: Window) -> bool:
        """Whether an end of the window falls in an hour that the wall clock repeats, and rows may carry no zone."""
        repeated = any(end.astimezone(self.zone).fold for end in (window.start, window.end))
        return repeated and self.encoding not in ("instant", "epoch")

    def condition(self, periods: Iterable[Window], warehouse: Warehouse) -> str:
        """SQL that keeps the periods' rows by plain comparisons. For text it keeps more, to be sorted out by `read`."""
        spans = merged(periods)
        if not spans:
            return "1 = 0"
        if self.encoding == "pattern":
            return f"{self.sql} IS NOT NULL"
        bounds = [(self.bound(span.start, warehouse, -1), self.bound(span.end, warehouse, 1)) for span in spans]
        column = warehouse.as_text(self.sql) if self.encoding == "iso" and warehouse.dialect != "sqlite" else self.sql
        terms = [f"({column} >= {start} AND {column} < {end})" for start, end in bounds]
        if self.encoding == "iso":
            terms.append(f"{column} NOT LIKE '____-__-__%'")
        return f"({' OR '.join(terms)})"

    def bound(self, moment: datetime, warehouse: Warehouse, outward: int = 0) -> str:
        """A SQL value that the column can be compared with."""
        local = moment.astimezone(self.zone).replace(tzinfo=None)
        if self.encoding == "epoch":
            return str(-(-self.micros(moment) // _EPOCH_MICROS[self.format]))
        if self.encoding == "iso":
            return f"'{(moment + outward * _TEXT_MARGIN).date()}'"
        value: date = moment if self.encoding == "instant" else local
        if self.encoding == "date":
            value = local.date() + timedelta(days=local.time() != time())
        return warehouse.time_literal(value)

    def read(self, column: pa.ChunkedArray) -> Integers:
        if column.null_count == len(column):
            return np.full(len(column), NEVER)
        if self.is_text:
            return self._parse(column)
        if self.encoding == "epoch":
            scaled = to_numpy(column.cast(pa.float64(), safe=False), np.nan) * _EPOCH_MICROS[self.format]
            micros: Integers = np.floor(np.where(np.abs(scaled) < -float(NEVER), scaled, NEVER)).astype(np.int64)
            return micros
        if self.encoding == "date":
            column = column.cast(pa.timestamp("us"))
        ticks, unit = to_numpy(column.cast(pa.int64())), column.type.unit
        return ticks if unit == "us" else ticks // 1000 if unit == "ns" else ticks * _UNIT_MICROS[unit]

    def _parse(self, column: pa.ChunkedArray) -> Integers:
        if self.encoding == "pattern":
            parsed = f"try_strptime(text, {text_literal(self.format)})"
        else:
            # DuckDB alone would take 01-09-18 for a day of the year 1.
            parsed = r"CASE WHEN regexp_matches(text, '^\d{4}[-/]') THEN text END"
        with Embedded(self.zone.key) as parser:
            parser.register("fetched", pa.Table.from_arrays([column], ["raw"]))
            table = parser.fetch(
                "SELECT micros, CASE WHEN micros IS NULL AND text <> '' THEN text END FROM (SELECT "
                f"trim(raw::VARCHAR) AS text, epoch_us(TRY_CAST({parsed} AS TIMESTAMPTZ)) AS micros FROM fetched)"
            )
        if len(unread := table.column(1).drop_null()):
            problem = f"does not fit {self.format}" if self.format else "is not an ISO date like 2018-09-01 14:30"
            raise DataError(
                f"The timestamp {time_for_error(unread[0].as_py())} in {self.name!r} {problem}. Set "
                "source.timestamp_format to its format, such as '%d-%m-%Y %H:%M' (day first) or "
                "'%m-%d-%Y %H:%M' (month first)."
            )
        return to_numpy(table.column(0), NEVER)


def bucket_sql(time: str, bounds: Sequence[str]) -> str:
    """How many of the rising bounds a row's time has reached, by binary search. A row with no time has reached none."""

    def search(low: int, high: int) -> str:
        if low == high:
            return str(low)
        middle = (low + high) // 2
        return f"CASE WHEN {time} >= {bounds[middle]} THEN {search(middle + 1, high)} ELSE {search(low, middle)} END"

    return search(0, len(bounds))


def no_clock(name: str) -> DataError:
    return DataError(
        f"window: The timestamp column {name!r} holds dates with no time of day, which cannot be cut into hours. "
        "Set window: day, or name a column that has times."
    )


def partitions(sql: str, values: ValueType, periods: Iterable[Window]) -> str:
    """SQL that keeps the partitions that may hold the periods' rows, whatever zone their dates are in.

    A value that is not spelt like a date is kept too, so that no row is ever lost.
    """
    spelt = {"number": "%Y%m%d", "text": "'%Y-%m-%d'", "date": "DATE '%Y-%m-%d'"}.get(values)
    if spelt is None:
        raise DataError("source.partition_date: Name a column of dates, or of text like 2018-09-01 or 20180901.")
    spans = [(span.start - _ZONE_MARGIN, span.end + _ZONE_MARGIN) for span in merged(periods)]
    terms = [f"{sql} BETWEEN {start:{spelt}} AND {end:{spelt}}" for start, end in spans]
    if values == "number":
        terms.append(f"{sql} NOT BETWEEN 19000101 AND 29991231")
    elif values == "text":
        terms += (f"{sql} BETWEEN '{start:%Y%m%d}' AND '{end:%Y%m%d}'" for start, end in spans)
        terms.append(f"({sql} NOT LIKE '____-__-__' AND {sql} NOT LIKE '20__0___' AND {sql} NOT LIKE '20__1___')")
    return f"({' OR '.join(terms)} OR {sql} IS NULL)"


def merged(periods: Iterable[Window]) -> list[Window]:
    """The fewest spans that cover the same time, in order."""
    spans: list[Window] = []
    for period in sorted(set(periods)):
        if spans and period.start <= spans[-1].end:
            spans[-1] = Window(spans[-1].start, max(spans[-1].end, period.end))
        else:
            spans.append(period)
    return spans
