"""The columns of a table, a query or a set of files, and the SQL that selects each as it is measured."""

from collections.abc import Mapping
from dataclasses import dataclass

from monitor_core.config.fields import folded
from monitor_core.config.sources import Place
from monitor_core.errors import DataError, suggest
from monitor_core.hashing import DIGEST_LENGTH, LONGEST_TEXT
from monitor_core.sources.base import ColumnType, Warehouse
from monitor_core.sources.value_types import ValueType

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


def is_derived(field: Field) -> bool:
    """Whether the field is a condition or a count that Driftline adds. No table has a name that starts like these."""
    return field.name.startswith("\0")
