"""What Driftline needs of a warehouse."""

import re
from abc import ABC, abstractmethod
from datetime import date, datetime
from typing import NamedTuple, Self

import pyarrow as pa

from monitor_core.config.sources import Place
from monitor_core.secrets import without_variables
from monitor_core.sources.dialects import DIALECTS, Dialect
from monitor_core.sources.files.parquet import ParquetFiles
from monitor_core.sources.value_types import ValueType

NO_VALUE = r"^(|na|n/a|#n/a|nan|null|none|\\n|-)$"
"""How files spell a missing number."""

LARGEST = "1.7976931348623157e308"
"""NaN is above this in some warehouses and unordered in the others, so `ABS(v) <= LARGEST` is false for it in all."""
_OF_A_VALUE = re.compile(
    r"conversion|(not|to) (cast|convert|parse) |invalid (input|value)|out of range|is not recognized|bad \w+ value|"
    r"cannot be (cast|parsed)|malformed|incorrect \w+ value",
    re.IGNORECASE,
)
_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|`([^`]+)`|([^.]+)')


class ColumnType(NamedTuple):
    """A column's plain type, and the SQL type to cast it to where the driver would not hand it over as that."""

    values: ValueType
    cast: str | None = None


class Remark(NamedTuple):
    """What reading a file showed of a column that is handed over as text."""

    values: ValueType | None = None
    """What it is to be taken for, unless the monitor says."""
    note: str = ""
    is_for_any_role: bool = False
    """Whether the note holds even if the monitor says."""
    newest: ValueType | None = None
    """Where files store the column in different ways, its type in the last of them."""
    may_be_text: bool = False
    """Whether it may have been text before it was saved, and loses nothing when it is turned back."""


def is_of_a_value(cause: str) -> bool:
    return bool(_OF_A_VALUE.search(cause))


def without_values(cause: str) -> str:
    """A server's error without its copy of the query, a variable's value, or the cell that it could not convert."""
    cause = without_variables(re.split(r"\n\s*(?:LINE \d|Query was)", cause)[0])
    if not is_of_a_value(cause):
        return cause
    return re.sub(r"""(['"]).*\1|(?<=value: ).*|(?<=with value )\S+""", "(a value)", cause.strip().splitlines()[0])


def text_literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def quoted_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Warehouse(ABC):
    """One read-only connection. Failures come out as DataError, or as UnavailableError if a retry may help."""

    dialect: str
    can_push_down = True

    @property
    def syntax(self) -> Dialect:
        """A database with no record of its own is taken to write literals and casts as DuckDB does, by the standard."""
        return DIALECTS.get(self.dialect, DIALECTS["duckdb"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def describe(self, relation: str) -> dict[str, ColumnType]:
        """The columns of what `relation` gave."""

    @abstractmethod
    def fetch(self, sql: str) -> pa.Table: ...

    def quote(self, name: str) -> str:
        """As standard SQL does, for the warehouses whose small runs do without SQLGlot."""
        return quoted_name(name)

    def remarks(self, relation: str) -> dict[str, Remark]:
        return {}

    def notes(self, relation: str) -> list[str]:
        """What there is to say of its files as a whole."""
        return []

    def parquet(self, relation: str) -> ParquetFiles | None:
        return None

    def change_counter(self, place: Place, *, inserts: bool) -> str | None:
        """Something that changes whenever a row there is updated or deleted, and with `inserts` whenever one is added.

        None if the warehouse cannot tell without reading the rows.
        """
        return None

    def relation(self, place: Place) -> str:
        """SQL that can follow FROM and take an alias."""
        if place.query:
            # The line breaks keep a closing comment from swallowing the bracket.
            return f"(\n{place.query.strip().rstrip(';')}\n)"
        return ".".join(
            self.quote(quoted.replace('""', '"') or ticked) if quoted or ticked else self.table_name(bare.strip())
            for quoted, ticked, bare in _NAME_PART.findall(place.table or "")
        )

    def table_name(self, written: str) -> str:
        """One part of a table's name that the user did not quote."""
        return self.quote(written)

    def time_literal(self, moment: date | datetime) -> str:
        return self.syntax.time_literal(moment)

    def limited(self, select: str, rows: int) -> str:
        """A SELECT statement, cut off after so many rows."""
        return f"{select} LIMIT {rows}"

    def as_text(self, sql: str) -> str:
        return self.syntax.cast_to_text.format(sql)

    def as_integer(self, sql: str) -> str:
        return f"CAST({sql} AS BIGINT)"

    def is_finite(self, sql: str) -> str:
        return f"ABS({sql}) <= {LARGEST}"

    def digest(self, sql: str) -> str | None:
        """The MD5 of a text in lower-case hexadecimal, if the warehouse can give it."""
        return self.syntax.md5.format(sql)

    def literal(self, text: str) -> str:
        return self.syntax.text(text)
