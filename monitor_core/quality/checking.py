"""Runs a monitor's checks on one window: in memory, as SQL, or on a sample, whichever the window's size allows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa

from monitor_core.config.expectations import Check
from monitor_core.config.fields import Connections
from monitor_core.deadlines import Sockets, deadline
from monitor_core.engines.base import Request, Sample
from monitor_core.engines.choosing import Engines
from monitor_core.engines.local.engine import LocalEngine
from monitor_core.errors import suggest
from monitor_core.privacy.rules import Privacy
from monitor_core.quality.findings import TYPE_CHECKS, result_of, worded
from monitor_core.quality.queries import window_query
from monitor_core.quality.validating import Finding, Validator
from monitor_core.sources.features import Features
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.summary.checks import CheckResult, RanOn
from monitor_core.windows import Window

# Of a value: in Arrow, in pandas, and those that a check makes.
_COPIES = 5
_ROW_COUNTS = ("expect_table_row_count_to_be_between", "expect_table_row_count_to_equal")
_OF_COLUMN_NAMES = ("expect_table_column", "expect_column_to_exist")
_ONLY_SQL = ("like_pattern", "unexpected_rows", "query_results", "other_table")
# A sample says nothing of totals, extremes, or which values occur and how often.
_EVERY_ROW = ("row_count", "column_sum_", "column_min_", "column_max_", "unique", "distinct_values", "creasing")
_OF_MISSING_VALUES = ("_null",)


@dataclass
class Checker:
    """One monitor's checks, for the length of a run."""

    log: Log
    features: Features
    engine: Engines
    now: datetime
    connections: Connections | None
    privacy: Privacy

    def __post_init__(self) -> None:
        self._monitor = self.log.monitor
        self._validator = Validator()
        self._faults = {check.name: fault for check in self._monitor.checks if (fault := self._fault(check))}

    def check(self, window: Window, rows: int) -> list[CheckResult]:
        """A result for each check, in order. `rows` is how many the window has."""
        results: dict[str, CheckResult] = {}
        for step in (self._without_rows, self._in_warehouse, self._in_memory):
            if left := [check for check in self._monitor.checks if check.name not in results]:
                results |= {result.name: result for result in step(left, window, rows)}
        return [results[check.name] for check in self._monitor.checks]

    def _fault(self, check: Check) -> str | None:
        if problem := self._validator.problem(check):
            return problem
        for name in check.columns if not check.type.startswith(_OF_COLUMN_NAMES) else ():
            if self._field(name) is None:
                return f"there is no column {name!r}. {suggest(name, self.log.table.types)}".rstrip(".")
        return None

    def _without_rows(self, checks: Sequence[Check], _: Window, rows: int) -> Iterator[CheckResult]:
        of_names = []
        for check in checks:
            if check.name in self._faults:
                yield result_of(check, "error", self._faults[check.name])
            elif (finding := _row_count(check, rows)) and (rows or not finding.success):
                yield self._worded(check, finding, rows, "rows")
            elif not rows:
                yield result_of(check, "no_data", "the window has no rows")
            elif check.type.startswith(_OF_COLUMN_NAMES):
                of_names.append(check)
        if of_names:
            findings = self._validator.on_frame(of_names, pd.DataFrame(columns=list(self.log.table.types)))
            yield from (self._worded(*pair, rows, "rows") for pair in zip(of_names, findings, strict=True))

    def _in_warehouse(self, checks: Sequence[Check], window: Window, rows: int) -> Iterator[CheckResult]:
        """What fails to run here gets another try in memory. Types keep pandas' names at any size."""
        is_large = not self.engine.is_local([Request(window)]) or rows > self._room(self._fields(checks))
        checks = [one for one in checks if _has(one, _ONLY_SQL) or (is_large and one.type not in TYPE_CHECKS)]
        if checks and (query := window_query(self.log, self._fields(checks), window, self.connections)):
            # Its connection is its own, and it makes a few queries for each check.
            with deadline(self._monitor.source.timeout * len(checks), sever=Sockets(sa.make_url(query.url).port).sever):
                findings = self._validator.on_query(checks, *query)
            for check, finding in zip(checks, findings, strict=True):
                if finding.success is not None:
                    yield self._worded(check, finding, rows, "sql")

    def _in_memory(self, checks: Sequence[Check], window: Window, rows: int) -> Iterator[CheckResult]:
        for check in checks:
            if _has(check, _ONLY_SQL):
                yield result_of(check, "error", "it runs only as SQL, and Great Expectations could not run it there")
        checks = [check for check in checks if not _has(check, _ONLY_SQL)]
        # Where the columns do not fit together, those of one check may.
        by_columns: dict[frozenset[Field], list[Check]] = {}
        together = frozenset(self._fields(checks))
        for check in checks:
            own = frozenset(self._fields([check]))
            by_columns.setdefault(own if self._room(together) < rows <= self._room(own) else together, []).append(check)
        for fields, some in by_columns.items():
            yield from self._on_rows(some, self._read(list(fields), window, rows))

    def _read(self, fields: list[Field], window: Window, rows: int) -> Sample:
        if rows <= self._room(fields):
            return LocalEngine(self.log, self.features).sample(self.log, [window], self.now, None, only=fields)
        return self.engine.sample(self.log, [window], self.now, self._room(fields), only=fields)

    def _on_rows(self, checks: Sequence[Check], sample: Sample) -> Iterator[CheckResult]:
        frame, runnable = _typed_frame(sample), []
        ran_on: RanOn = "rows" if len(frame) == sample.total else "sample"
        for check in checks:
            if ran_on == "sample" and _has(check, _EVERY_ROW):
                yield result_of(check, "error", f"it needs all {sample.total:,} rows at once. Raise memory_mb")
            elif not _has(check, _OF_MISSING_VALUES) and any(frame[name].isna().all() for name in check.columns):
                yield result_of(check, "no_data", "there are no values to check", len(frame))
            else:
                runnable.append(_with_times(check, frame))
        for check, finding in zip(runnable, self._validator.on_frame(runnable, frame), strict=True):
            if finding.success is None:
                types = "".join(f"; {name} is of type {frame[name].dtype}" for name in check.columns)
                yield result_of(check, "error", f"its arguments do not suit the data{types}")
            else:
                yield self._worded(check, finding, len(frame), ran_on)

    def _worded(self, check: Check, finding: Finding, rows: int, ran_on: RanOn) -> CheckResult:
        if finding.success is None:
            return result_of(check, "error", "its arguments do not suit the data")
        return worded(check, finding, rows, ran_on, redacted=any(map(self.privacy.hides, check.columns)))

    def _field(self, name: str) -> Field | None:
        return self.log.label if name == self._monitor.label_column else self.log.table.find(name)

    def _fields(self, checks: Sequence[Check]) -> list[Field]:
        """A row condition or a query may read any column."""
        fields = [field for check in checks for name in check.columns if (field := self._field(name))]
        if any(check.arguments.get("row_condition") or not check.columns for check in checks):
            fields += self.log.everything()
        return list({field.name: field for field in fields}.values())

    def _room(self, fields: Sequence[Field] | frozenset[Field]) -> int:
        """How many rows of these columns fit in memory."""
        return max(self._monitor.memory_bytes // (_COPIES * max(self.log.row_bytes(fields), 1)), 1)


def _has(check: Check, words: Sequence[str]) -> bool:
    return any(word in check.type for word in words)


def _row_count(check: Check, rows: int) -> Finding | None:
    """A plain check of the row count needs no rows, and so is exact at any size."""
    given = check.arguments
    if check.type not in _ROW_COUNTS or given.get("row_condition"):
        return None
    try:
        low, high = (given.get("value", given.get(key)) for key in ("min_value", "max_value"))
        is_enough = low is None or (rows > float(low) if given.get("strict_min") else rows >= float(low))
        is_within = high is None or (rows < float(high) if given.get("strict_max") else rows <= float(high))
    except (TypeError, ValueError):
        return Finding(None)
    return Finding(is_enough and is_within, observed=float(rows))


def _typed_frame(sample: Sample) -> pd.DataFrame:
    """One null must not turn integers into floats, or a check of the type would come and go."""
    frame = sample.frame
    for name, column in zip(sample.table.column_names, sample.table.columns, strict=True):
        if column.null_count and pa.types.is_integer(column.type):
            frame[name] = column.to_pandas(integer_object_nulls=True).astype(
                str(column.type).title().replace("Ui", "UI")
            )
    return frame


def _with_times(check: Check, frame: pd.DataFrame) -> Check:
    """Bounds on a column of times are written as text, which pandas will not compare with them."""
    if len(check.columns) != 1 or (column := frame[check.columns[0]]).dtype.kind != "M":
        return check
    bounds: dict[str, Any] = {}
    for key in ("min_value", "max_value"):
        if isinstance(text := check.arguments.get(key), str) and not pd.isna(at := pd.to_datetime(text, "coerce")):
            bounds[key] = (at.tz_convert if at.tz else at.tz_localize)(column.dt.tz).to_pydatetime()
    return replace(check, arguments=check.arguments | bounds)
