"""A monitor's columns as one table really has them, and the SQL that selects them with their labels."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

from monitor_core.config.columns import Segmentation
from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Place
from monitor_core.errors import DataError
from monitor_core.sources.base import Warehouse, text_literal
from monitor_core.sources.footers import Footers
from monitor_core.sources.table import Field, Table, is_derived
from monitor_core.sources.timestamps import Timestamps, bucket_sql, merged, no_clock, partitions
from monitor_core.windows import Window

MOST_BUCKETS = 400
"""Periods in one query. Each adds a branch to one expression, and Trino compiles that to a method of bounded size."""


class Log:
    """The source, or a baseline kept in another table, which may lack any column and is read whole."""

    def __init__(self, warehouse: Warehouse, monitor: Monitor, place: Place | None = None) -> None:
        self.warehouse = warehouse
        self.monitor = monitor
        self.is_source = place is None
        self.table = Table(warehouse, place or monitor.source, "log")
        self.known_rows: dict[Window, int] = {}
        """Of the periods that this run has counted, so that none is counted twice."""
        self._counted: dict[tuple[Window, ...], int] = {}
        columns = monitor.columns

        self.timestamps: Timestamps | None = None
        self.time: Field | None = None
        if self.is_source and columns.timestamp:
            self.time = time = self.table.require(columns.timestamp, "columns.timestamp")
            declared = monitor.source.timestamp_format
            self.timestamps = Timestamps.of(time.name, time.sql, time.values, monitor.calendar.zone, declared)
            if monitor.calendar.unit == "hour" and not self.timestamps.has_clock:
                raise no_clock(time.name)

        partition = monitor.source.partition_date if self.time else None
        self.partition = self.table.require(partition, "source.partition_date") if partition else None
        ids = (self.table.require(name, "columns.id") for name in (columns.id if self.is_source else ()))
        self.ids = [field for field in ids if field.values != "other"]
        self.model = self._role(columns.model, "columns.model")
        self.version = self._role(columns.version, "columns.version") if self.is_source else None
        self.prediction = self._role(columns.prediction, "columns.prediction")
        by_class = columns.score if isinstance(columns.score, dict) else {str(monitor.positive): columns.score}
        scores = {name: self._role(column, "columns.score") for name, column in by_class.items()}
        self.scores = {name: field for name, field in scores.items() if field} if all(scores.values()) else {}
        self.splits = {segmentation: self._split(segmentation) for segmentation in monitor.segments}
        """What tells each segmentation's rows apart; None if this table cannot."""

        self.label_rows: Field | None = None
        """How many rows of the labels' table match; a prediction whose matches disagree has no label."""
        self.label_table: Table | None = None
        self._join: list[tuple[str, str]] = []
        self._usable: list[str] = []
        """What a row of the labels' table must meet to count."""
        self.label = self._label()

    @cached_property
    def footers(self) -> Footers | None:
        """Where the log is Parquet files whose columns can be read one at a time."""
        files = self.warehouse.parquet(self.table.relation)
        if files is None or any(self.table.find(name) for name in files.locators):
            return None
        return Footers(files, self.timestamps, self.time.stored if self.time else None)

    @property
    def notes(self) -> list[str]:
        return [note for one in (self.table, self.label_table) if one for note in self.warehouse.notes(one.relation)]

    def row_bytes(self, fields: Iterable[Field]) -> int:
        return math.ceil(sum(map(self.table.value_bytes, fields)))

    def coarsen(self, name: str) -> None:
        """Compare this feature or output at float32's precision."""
        self.table.coarsened.add(self.table.stored_name(name) or name)
        self.scores = {
            key: self.table.at_precision(one) if one.name == name else one for key, one in self.scores.items()
        }
        if self.prediction and self.prediction.name == name:
            self.prediction = self.table.at_precision(self.prediction)

    def keys(self) -> list[Field]:
        """All that is needed to group the rows and score the model."""
        splits = [field for fields in self.splits.values() for field in fields or ()]
        roles = [self.time, self.model, self.version, self.prediction, self.label, self.label_rows]
        return list(dict.fromkeys([*filter(None, roles), *self.scores.values(), *splits]))

    def everything(self) -> list[Field]:
        """Every column that is not excluded, with the label wherever it comes from."""
        excluded = {self.table.stored_name(name) for name in self.monitor.columns.exclude}
        named = [*self.keys(), *filter(None, map(self.table.find, self.monitor.columns.features))]
        by_stored = {
            self.table.stored_name(field.name) or field.name: field for field in named if not is_derived(field)
        }
        fields = {name: self.table.require(name, "") for name in self.table.types if name not in excluded}
        return list((fields | by_stored).values())

    def select(self, expressions: Iterable[str], periods: Sequence[Window], *, labels: bool = True) -> str:
        """A query for the periods' rows, whose columns are named c0, c1 and so on."""
        listed = ", ".join(f"{sql} AS c{at}" for at, sql in enumerate(expressions))
        joined = self._label_join(periods) if labels else ""
        return f"SELECT {listed} FROM {self.table.relation} log{joined} WHERE {self._within(periods)}"

    def count(self, periods: Sequence[Window]) -> int:
        """The periods' rows; with text timestamps, the more that a query for them fetches."""
        spans, distinct = tuple(merged(periods)) if self.timestamps else (), sorted(set(periods))
        is_disjoint = all(one.end <= other.start for one, other in pairwise(distinct))
        is_known = is_disjoint and all(period in self.known_rows for period in distinct)
        if is_known and self.timestamps and not self.timestamps.is_text:
            return sum(self.known_rows[period] for period in distinct)
        if spans not in self._counted:
            query = self.select(["COUNT(*)"], periods, labels=False)
            self._counted[spans] = int(self.warehouse.fetch(query).column(0)[0].as_py())
        return self._counted[spans]

    def counts(self, periods: Sequence[Window]) -> dict[Window, int]:
        """Each period's rows, by the timestamps alone, which must not be text."""
        stamps, wanted = self.timestamps, sorted(set(periods) - self.known_rows.keys())
        for start in range(0, len(wanted), MOST_BUCKETS):
            some = wanted[start : start + MOST_BUCKETS]
            edges = sorted({edge for period in some for edge in (period.start, period.end)})
            bucket = bucket_sql(stamps.sql, [stamps.bound(edge, self.warehouse) for edge in edges]) if stamps else "0"
            rows = self.select([bucket], some, labels=False)
            table = self.warehouse.fetch(f"SELECT c0, COUNT(*) AS n FROM ({rows}) r GROUP BY c0")
            found = {int(at): int(count) for at, count in zip(*(one.to_pylist() for one in table.columns), strict=True)}
            before = dict(zip(edges, accumulate(found.get(at, 0) for at in range(len(edges))), strict=True))
            self.known_rows |= {period: before[period.end] - before[period.start] for period in some}
        return {period: self.known_rows[period] for period in periods}

    def _within(self, periods: Sequence[Window]) -> str:
        within = self.timestamps.condition(periods, self.warehouse) if self.timestamps else "1 = 1"
        if self.partition and periods:
            within += f" AND {partitions(self.partition.sql, self.partition.values, periods)}"
        return within

    def _role(self, name: str | None, key: str) -> Field | None:
        field = self.table.require(name, key) if name and self.is_source else self.table.find(name)
        if field and field.values == "other":
            raise DataError(f"{key}: {name!r} holds neither numbers nor text. Pick a value from it in source.query.")
        return field

    def _split(self, segmentation: Segmentation) -> list[Field] | None:
        if segmentation.where:
            condition = self.table.without_nan(segmentation.where)
            return [Field(f"\0{segmentation.name}", "number", f"CASE WHEN (\n{condition}\n) THEN 1 ELSE 0 END")]
        fields = [self._role(name, "segments") for name in segmentation.columns]
        return list(filter(None, fields)) if all(fields) else None

    def _label(self) -> Field | None:
        settings, name = self.monitor.labels, self.monitor.label_column
        if not (name and settings.is_given and self.is_source):
            return (own := self._role(name, "columns.label")) and self._without_unknown(own)
        self.label_table = labels = Table(self.warehouse, settings, "labels")
        for ours, theirs in self.monitor.label_join.items():
            pair = self.table.require(ours, "labels.join"), labels.require(theirs, "labels.join")
            alike = pair[0].values == pair[1].values
            left, right = (field.sql if alike else self._spelt(field) for field in pair)
            self._join.append((left, right))
            self._usable += [self.warehouse.is_finite(pair[1].sql)] if pair[1].values == "number" else []
        if settings.missing_means is not None and not settings.column and not labels.find(name):
            # A table of positives may have no label column: being listed is the label.
            self._their_label = Field(name, "text", self.warehouse.as_text(text_literal(str(self.monitor.positive))))
        else:
            self._their_label = self._without_unknown(labels.require(settings.column or name, "labels.column"))
        sql, values = self._their_label.sql, self._their_label.values
        present = {"number": self.warehouse.is_finite(sql), "text": f"NULLIF(TRIM({sql}), '') IS NOT NULL"}
        self._usable.append(present.get(values, f"{sql} IS NOT NULL"))
        self.label_rows = Field("\0label rows", "number", "found.driftline_rows")
        return Field(name, self._their_label.values, "found.driftline_label")

    def _spelt(self, key: Field) -> str:
        """A join key as text, in which 7 and 7.0 are one. pandas makes floats of ids as soon as one is missing."""
        sql, as_text = key.sql, self.warehouse.as_text
        if key.values == "text":
            return f"CASE WHEN TRIM({sql}) LIKE '%.0' THEN REPLACE(TRIM({sql}), '.0', '') ELSE TRIM({sql}) END"
        if key.values != "number":
            return as_text(sql)
        whole = self.warehouse.as_integer(sql)
        plain = f"CASE WHEN {sql} = {whole} THEN {as_text(whole)} ELSE {as_text(sql)} END"
        return f"CASE WHEN ABS({sql}) < 9e18 THEN {plain} WHEN {self.warehouse.is_finite(sql)} THEN {as_text(sql)} END"

    def _without_unknown(self, label: Field) -> Field:
        unknown, sql = self.monitor.labels.unknown, label.sql
        numbers = [value for value in unknown if re.fullmatch(r"-?\d+(\.\d+)?", value)]
        if label.values == "number" and numbers:
            return Field(label.name, "number", f"CASE WHEN {sql} NOT IN ({', '.join(numbers)}) THEN {sql} END")
        if label.values == "text" and unknown:
            spellings = [*(value.lower() for value in unknown), *(f"{value}.0" for value in numbers)]
            listed = ", ".join(map(self.warehouse.literal, spellings))
            return Field(label.name, "text", f"CASE WHEN LOWER(TRIM({sql})) NOT IN ({listed}) THEN {sql} END")
        return label

    def _label_join(self, periods: Sequence[Window]) -> str:
        """At most one label for each prediction, looked up only for the periods' own rows."""
        if self.label_table is None:
            return ""
        keys = ", ".join(f"driftline_key{at}" for at in range(len(self._join)))
        theirs = ", ".join(f"{right} AS driftline_key{at}" for at, (_, right) in enumerate(self._join))
        match = " AND ".join(f"{left} = {right}" for left, right in self._join)
        on = " AND ".join(f"{left} = found.driftline_key{at}" for at, (left, _) in enumerate(self._join))
        label, is_boolean = self._their_label.sql, self._their_label.values == "boolean"
        # Not every database has MIN and MAX for booleans.
        comparable = f"CASE WHEN {label} THEN 1 ELSE 0 END" if is_boolean else label
        return f"""
LEFT JOIN (
  SELECT {keys}, CASE WHEN MIN(given) = MAX(given) THEN MIN(given) END AS driftline_label, COUNT(*) AS driftline_rows
  FROM (
    SELECT {theirs}, {comparable} AS given FROM {self.label_table.relation} labels
    WHERE {" AND ".join(self._usable)}
      AND EXISTS (SELECT 1 FROM {self.table.relation} log WHERE {match} AND {self._within(periods)})
  ) matched
  GROUP BY {keys}
) found ON {on}"""
