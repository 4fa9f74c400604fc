"""A monitor's columns as one table really has them, and the SQL that selects them with their labels."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from monitor_core.config.columns import Segmentation
from monitor_core.config.fields import folded
from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Place
from monitor_core.errors import DataError, suggest
from monitor_core.hashing import DIGEST_LENGTH, LONGEST_TEXT
from monitor_core.warehouse.base import ColumnType, ValueType, Warehouse, text_literal
from monitor_core.warehouse.timestamps import Timestamps, no_clock, partitions
from monitor_core.windows import Window

MEASURABLE: tuple[ValueType, ...] = ("number", "text", "boolean", "empty")
CELL_BYTES = 12
"""A fetched number with its driver's overhead."""


@dataclass(frozen=True, slots=True)
class Field:
    """Something to select."""

    name: str
    """As results call it."""
    values: ValueType
    sql: str
    stored: str | None = None
    """The table's own name for it, if it is selected just as it is stored."""


class Table:
    """The columns of a table, query or set of files, found in any letter case."""

    def __init__(self, warehouse: Warehouse, place: Place, alias: str) -> None:
        self.warehouse = warehouse
        self.place = place
        self.relation = warehouse.relation(place)
        self.types: Mapping[str, ColumnType] = warehouse.describe(self.relation)
        self.coarsened: set[str] = set()
        """The float64 columns that are compared with float32 ones, by their stored names."""
        self.widths: dict[str, float] = {}
        """The mean length of each text column, where a preview has shown it."""
        self.digested: set[str] = set()
        """The columns of long free text, which is measured by its digest."""
        self._conformed: dict[str, ValueType] = {}
        self._alias = alias
        self._folded: dict[str, list[str]] = {}
        for name in self.types:
            self._folded.setdefault(folded(name), []).append(name)

    def stored_name(self, name: str) -> str | None:
        matches = self._folded.get(folded(name), [])
        return name if name in self.types else matches[0] if len(matches) == 1 else None

    def find(self, name: str | None) -> Field | None:
        if name is None or (stored := self.stored_name(name)) is None:
            return None
        values, cast = self.types[stored]
        sql = f"{self._alias}.{self.warehouse.quote(stored)}"
        return Field(name, values, f"CAST({sql} AS {cast})") if cast else Field(name, values, sql, stored)

    def feature(self, name: str) -> Field | None:
        """The column as it is measured, unless it holds neither numbers nor text."""
        if (field := self.find(name)) is None or field.values == "other":
            return None
        stored, sql = self.stored_name(name), field.sql
        if stored in self.digested and (digest := self.warehouse.digest(sql)):
            short = f"SUBSTR({digest}, 1, {DIGEST_LENGTH})"
            return Field(name, "text", f"CASE WHEN LENGTH({sql}) > {LONGEST_TEXT} THEN {short} ELSE {sql} END")
        if wanted := self._conformed.get(stored or ""):
            casts = {
                "boolean": f"CASE WHEN {sql} IN (0, 1) THEN {sql} = 1 END",
                "number": f"CASE WHEN {sql} THEN 1 WHEN NOT {sql} THEN 0 END",
                "text": self.warehouse.as_text(sql),
            }
            return Field(name, wanted, casts[wanted])
        return self.at_precision(field)

    def conform(self, name: str, wanted: ValueType) -> None:
        """Give a baseline's feature the log's type, where an export has turned booleans or codes into numbers."""
        if (field := self.find(name)) and (stored := self.stored_name(name)):
            remark = self.warehouse.remarks(self.relation).get(stored)
            if {field.values, wanted} == {"number", "boolean"} or (wanted == "text" and remark and remark.may_be_text):
                self._conformed[stored] = wanted

    @property
    def has_derived_features(self) -> bool:
        return bool(self.coarsened or self.digested or self._conformed)

    def without_nan(self, condition: str) -> str:
        """A user's SQL in which NaN is missing wherever a column is compared. Most warehouses put it above all."""
        from sqlglot import errors, exp, parse_one

        try:
            tree = parse_one(condition, read=self.warehouse.dialect)
        except (errors.SqlglotError, ValueError):
            return condition
        compared = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NEQ, exp.Between, exp.Is)
        places = [
            (column.this.meta["start"], column.this.meta["end"] + 1)
            for column in tree.find_all(exp.Column)
            if column.find_ancestor(*compared) and not column.find_ancestor(exp.IsNan, exp.Query) and not column.table
            if "start" in column.this.meta and (field := self.find(column.name)) and field.values == "number"
        ]
        for start, end in sorted(places, reverse=True):
            name = condition[start:end]
            known = f"(CASE WHEN {self.warehouse.is_finite(name)} THEN {name} END)"
            condition = condition[:start] + known + condition[end:]
        return condition

    def value_bytes(self, field: Field) -> float:
        """What a fetched value takes in memory, with its driver's overhead."""
        stored = self.stored_name(field.name)
        is_whole = stored not in self.digested or field == self.find(field.name)
        return CELL_BYTES + (self.widths.get(stored or "", 0) if is_whole else DIGEST_LENGTH)

    def at_precision(self, field: Field) -> Field:
        if self.stored_name(field.name) not in self.coarsened:
            return field
        # Veltkamp's splitting rounds to float32's 24 bits in float64 arithmetic, which every warehouse has.
        sql, scaled = field.sql, f"({field.sql} * {2**29 + 1}e0)"
        return Field(
            field.name, "number", f"CASE WHEN ABS({sql}) < 1e38 THEN {scaled} - ({scaled} - {sql}) ELSE {sql} END"
        )

    def require(self, name: str, key: str) -> Field:
        if field := self.find(name):
            return field
        raise DataError(f"{key}: There is no column {name!r} in {self.place.describe()}. {suggest(name, self.types)}")


class Log:
    """The source, or a baseline kept in another table, which may lack any column and is read whole."""

    def __init__(self, warehouse: Warehouse, monitor: Monitor, place: Place | None = None) -> None:
        self.warehouse = warehouse
        self.monitor = monitor
        self.is_source = place is None
        self.table = Table(warehouse, place or monitor.source, "log")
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
        self._partition = self.table.require(partition, "source.partition_date") if partition else None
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
        self._labels: Table | None = None
        self._join: list[tuple[str, str]] = []
        self._usable: list[str] = []
        """What a row of the labels' table must meet to count."""
        self.label = self._label()

    @property
    def notes(self) -> list[str]:
        return [note for one in (self.table, self._labels) if one for note in self.warehouse.notes(one.relation)]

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
        """The periods' rows; with text timestamps, an upper bound."""
        return int(self.warehouse.fetch(self.select(["COUNT(*)"], periods, labels=False)).column(0)[0].as_py())

    def _within(self, periods: Sequence[Window]) -> str:
        within = self.timestamps.condition(periods, self.warehouse) if self.timestamps else "1 = 1"
        if self._partition and periods:
            within += f" AND {partitions(self._partition.sql, self._partition.values, periods)}"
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
        self._labels = labels = Table(self.warehouse, settings, "labels")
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
        if self._labels is None:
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
    SELECT {theirs}, {comparable} AS given FROM {self._labels.relation} labels
    WHERE {" AND ".join(self._usable)}
      AND EXISTS (SELECT 1 FROM {self.table.relation} log WHERE {match} AND {self._within(periods)})
  ) matched
  GROUP BY {keys}
) found ON {on}"""


def is_derived(field: Field) -> bool:
    """Whether the field is a condition or a count that Driftline adds. No table has a name that starts like these."""
    return field.name.startswith("\0")
