"""Gives each column of a CSV file the type that it would have in Parquet, judged by every one of its cells.

DuckDB's own detection would guess at 01/02/2024 and 1.234, and take a column with one `NA` for text.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from monitor_core.config.csv_format import CsvFormat
from monitor_core.config.monitor import Monitor
from monitor_core.errors import DataError, listing
from monitor_core.sources.base import NO_VALUE, Remark, text_literal

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
ANY_DATE = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](?:\d\d){1,2}|\d\d?\.\d\d?\.\d{4}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ](?:\d\d){{1,2}}|{_MONTH} \d\d?, \d{{4}})(?:,?[ T]{_CLOCK}.*)?$"
)

_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_GROUPING = f"{_SPACES}'\N{RIGHT SINGLE QUOTATION MARK}"
_MINUS, _MONEY = "\N{MINUS SIGN}", "$€£¥"
_ALWAYS_MISSING = ("NULL", "null", r"\N", "#N/A", "NaN", "nan", "NaT", "<NA>")
# In a column of text, these may also be Namibia or North America.
_DOUBTFUL = ("NA", "N/A")
# With no more values than this, a column such as 1, 2, 3, 4+ holds categories.
_FEW_NUMBERS = 10
# The same where some are bands, or most have a unit, as in 1 year, 2 years and 10+ years.
_FEW_BANDS = 100


def _number(digits: str) -> str:
    return rf"[-+{_MINUS}]?(?:[{_MONEY}] ?-?)?(?:{digits})(?:[eE][-+]?\d+)?(?:[{_SPACES}]?[%{_MONEY}])?"


def _with_marks(decimal: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}{_GROUPING}]\d{{3}}(?:[{_GROUPING}]\d{{3}})*"
    return _number(rf"(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+")


# A cell is of the first kind that it matches. The first two spare most cells the other tests.
_NUMBERS = {
    "plain": r"-?(?:\d+\.(?:\d\d?|\d{4,})|(?:0|\d{4,})\.\d+|\d\.\d+e[-+]?\d+)",
    "whole": r"-?(?:0|[1-9]\d{0,17})",
    "code": r"0\d+|\d{19,}|\+\d{8,}",
    "no mark": _number(rf"\d+|[1-9]\d{{0,2}}(?:[{_GROUPING}]\d{{3}})+|(?i:inf|infinity)"),
    "either .": _number(r"[1-9]\d{0,2}\.\d{3}"),
    "either ,": _number(r"[1-9]\d{0,2},\d{3}"),
    ".": _with_marks(".", ","),
    ",": _with_marks(",", "."),
}
_ISO = {
    "DATE": r"\d{4}-\d\d-\d\d",
    "TIMESTAMP": rf"\d{{4}}-\d\d-\d\d[ T]{_CLOCK}",
    "TIMESTAMPTZ": rf"\d{{4}}-\d\d-\d\d[ T]{_CLOCK}(?:Z| UTC|[-+]\d\d(?::?\d\d)?)",
}
_OTHERS = {
    "BOOLEAN": "(?i:true|false)",
    "time": f"{ANY_DATE}|{_CLOCK}",
    "band": r"(?:[<>≤≥]=?|(?i:under|over|less than|more than|up to)) ?\pS?\d.*|"
    r"\pS?\d[\d.,]*\pL? ?(?:\+|(?:-|to) ?\pS?\d).*",
    # As accountants write a loss, or with a unit.
    "dressed": r"\(\pS?[\d.,]+\)|[\d.,]+-|-?\d[\d.,]* [\pL°/]{1,10}|-?\d+[.,]\d+[\pL°/]{1,5}",
}

RunQuery = Callable[[str], list[tuple[Any, ...]]]


@dataclass(frozen=True, slots=True)
class Hints:
    """What a monitor says of its columns, by their names in lower case."""

    text: frozenset[str] = frozenset()
    categories: frozenset[str] = frozenset()

    @classmethod
    def of(cls, monitor: Monitor) -> "Hints":
        columns = monitor.columns
        has_pattern = "%" in (monitor.source.timestamp_format or "")
        text = [columns.model, columns.version, *columns.exclude, columns.timestamp if has_pattern else None]
        categories = [*(columns.categorical or ()), *(name for one in monitor.segments for name in one.columns)]
        return cls(*(frozenset(name.strip().lower() for name in names if name) for names in (text, categories)))


@dataclass
class _Cells:
    """What one column holds."""

    kinds: Counter[str] = field(default_factory=Counter)
    units: set[str] = field(default_factory=set)
    missing: set[str] = field(default_factory=set)

    @property
    def numbers(self) -> int:
        return sum(self.kinds[kind] for kind in _NUMBERS)

    @property
    def is_numeric(self) -> bool:
        return 0 < self.numbers == self.kinds.total() and len(self.units) == 1 and len(self.marks) < 2

    @property
    def is_mostly_numeric(self) -> bool:
        return 2 * (self.numbers + self.kinds["dressed"]) > self.kinds.total()

    @property
    def marks(self) -> set[str]:
        """The decimal marks that its numbers prove."""
        return {"." if kind == "plain" else kind for kind in ("plain", ".", ",") if self.kinds[kind]}


class Typing:
    """SQL for each column of a table of text, and what there is to say of some. `key` names the settings."""

    def __init__(
        self, query: RunQuery, table: str, columns: Mapping[str, str], settings: CsvFormat, hints: Hints, key: str
    ) -> None:
        """`columns` holds each column's name with its SQL."""
        self._query, self._table, self._columns, self._settings, self._key = query, table, columns, settings, key
        as_text = hints.text | {name.strip().lower() for name in settings.text}
        self._text = {name for name in columns if name.lower() in as_text}
        self._categories = {name for name in columns if name.lower() in hints.categories}
        self._cells = self._survey()
        self.remarks: dict[str, Remark] = {}

    def expressions(self, delimiters: set[str]) -> dict[str, str]:
        decimal = self._decimal(delimiters)
        # How the numbers spell a missing value says how the text does.
        numeric = (cells for name, cells in self._cells.items() if name not in self._text and cells.is_numeric)
        proven = {spelling for cells in numeric for spelling in cells.missing} & set(_DOUBTFUL)
        missing = {*_ALWAYS_MISSING, *proven} if self._settings.missing is None else set(self._settings.missing)
        return {name: self._expression(name, decimal, missing) for name in self._columns}

    def _survey(self) -> dict[str, _Cells]:
        def matching(patterns: Mapping[str, str]) -> str:
            return " ".join(f"WHEN {_matches('cell', text)} THEN '{kind}'" for kind, text in patterns.items())

        dates = " ".join(
            f"WHEN {_matches('cell', text)} AND TRY_CAST(cell AS {kind}) IS NOT NULL THEN '{kind}'"
            for kind, text in _ISO.items()
        )
        rows = self._query(f"""
            SELECT name, kind, CASE WHEN kind = 'missing' THEN cell WHEN kind IN ('whole', 'plain') THEN ''
                                    ELSE regexp_extract(cell, '[%{_MONEY}]') END, count(*)
            FROM (
              SELECT name, cell, CASE WHEN {_among("cell", self._settings.missing or ())} THEN 'missing'
                {matching(_NUMBERS)} WHEN {_matches("cell", f"(?i){NO_VALUE}|nat|<na>")} THEN 'missing'
                {dates} {matching(_OTHERS)} ELSE 'text' END AS kind
              FROM {self._table} UNPIVOT (cell FOR name IN (COLUMNS(*)))
            ) GROUP BY ALL""")
        columns = {name: _Cells() for name in self._columns}
        for name, kind, detail, count in rows:
            if kind == "missing":
                columns[name].missing.add(detail)
            else:
                columns[name].kinds[kind] += count
                columns[name].units |= {detail} if kind in _NUMBERS else set()
        return columns

    def _decimal(self, delimiters: set[str]) -> str:
        """One mark holds for the whole file, so any column can settle what 1.234 means in another."""
        others = self._text | self._categories
        numeric = {name: cells for name, cells in self._cells.items() if cells.is_mostly_numeric and name not in others}
        proof = {mark: name for name, cells in numeric.items() if cells.is_numeric for mark in cells.marks}
        if given := self._settings.decimal:
            proof = {given: f"{self._key}.decimal"} | {mark: name for mark, name in proof.items() if mark != given}
        if len(proof) > 1:
            raise DataError(
                f"{proof['.']!r} has a decimal point and {proof[',']!r} a decimal comma. Save all numbers one way, or "
                f"list a column that holds none under {self._key}.text."
            )
        if not proof and len(marks := {mark for cells in numeric.values() for mark in cells.marks}) == 1:
            return marks.pop()
        for name, cells in () if proof else numeric.items():
            # Where a point groups thousands, the comma is the decimal mark and so does not part the cells.
            if cells.kinds["either ,"] or (cells.kinds["either ."] and delimiters != {","}):
                raise DataError(
                    f"{name!r} has numbers like 9{',' if cells.kinds['either ,'] else '.'}999, which could be "
                    f"fractions or thousands. Set {self._key}.decimal to the file's decimal mark, '.' or ','."
                )
        return next(iter(proof), ".")

    def _expression(self, name: str, decimal: str, missing: set[str]) -> str:
        cells, column = self._cells[name], self._columns[name]
        kinds, value = set(cells.kinds), _without(column, cells.missing)
        if name in self._text:
            return _without(column, cells.missing & missing)
        if not kinds:
            self.remarks[name] = Remark("empty")
            return value
        if kinds == {"whole"}:
            self.remarks[name] = Remark(may_be_text=True)
            return f"CAST({value} AS BIGINT)"
        if kinds <= {"whole", "code"}:
            note = f"{name} is read as codes, since it has leading zeros or very long numbers."
            self.remarks[name] = Remark(note=f"{note} If it is a quantity, list it under columns.numeric.")
            return value
        if cells.is_numeric and cells.marks <= {decimal}:
            number = f"CAST({_cleaned(value, decimal)} AS DOUBLE)"
            if decimal == ".":
                # Cleaning takes several times as long as the cast, and few cells need it.
                number = f"coalesce(TRY_CAST({value} AS DOUBLE), {number})"
            return value if name in self._categories and self._merges(value, number) else number
        if kinds <= {"DATE", "TIMESTAMP"} or kinds in ({"TIMESTAMPTZ"}, {"BOOLEAN"}):
            return f"CAST({value} AS {max(kinds)})"
        if kinds <= {"time", *_ISO}:
            self.remarks[name] = Remark("other")
            return value
        if cells.is_mostly_numeric and name not in self._categories:
            return self._mostly_numbers(name, value, decimal)
        if self._settings.missing is None and (doubtful := cells.missing & set(_DOUBTFUL)):
            meaning = "no value, as it does among the numbers" if doubtful & missing else "a category"
            note = f"In {name}, {listing(doubtful)} stands for {meaning}. To say otherwise, set {self._key}.missing."
            self.remarks[name] = Remark(note=note, is_for_any_role=True)
        return f"nfc_normalize({_without(column, cells.missing & missing)})"

    def _merges(self, text: str, number: str) -> bool:
        """Whether reading codes as numbers would join two of them, such as 250.1 and 250.10."""
        sql = f"SELECT count(DISTINCT {text}) > count(DISTINCT {number}) AND bool_or({number} % 1 <> 0)"
        return bool(self._query(f"{sql} FROM {self._table}")[0][0])

    def _mostly_numbers(self, name: str, value: str, decimal: str) -> str:
        """The cells that are no numbers stay as they are, for the run to report in the windows that have them."""
        cells, is_number = self._cells[name], _matches(value, _NUMBERS[decimal])
        ((distinct,),) = self._query(f"SELECT count(DISTINCT {value}) FROM {self._table}")
        is_banded = distinct <= _FEW_BANDS and (cells.kinds["band"] or cells.kinds["dressed"] > cells.numbers)
        is_quantity = not is_banded and (distinct > _FEW_NUMBERS or bool(cells.marks))
        taken = "so a window that has them cannot be measured" if is_quantity else "so it is read as categories"
        note = (
            f"{name} has text or units among its numbers, {taken}. List what means no value under "
            f"{self._key}.missing, or the column under {self._key}.text."
        )
        self.remarks[name] = Remark("number" if is_quantity else None, note)
        if not is_quantity or len(cells.units) > 1:
            return value
        return f"CASE WHEN {is_number} THEN {_cleaned(value, decimal)} ELSE {value} END"


def _cleaned(value: str, decimal: str) -> str:
    """A number without its grouping and its currency. 5% is 0.05, as in a spreadsheet."""
    dropped = ("," if decimal == "." else ".") + _GROUPING + _MONEY
    return f"replace(translate({value}, {text_literal(decimal + _MINUS + dropped)}, '.-'), '%', 'e-2')"


def _matches(value: str, pattern: str) -> str:
    return f"regexp_full_match({value}, {text_literal(pattern)})"


def _among(value: str, texts: Iterable[str]) -> str:
    listed = ", ".join(map(text_literal, sorted(texts)))
    return f"{value} IN ({listed})" if listed else "false"


def _without(column: str, missing: set[str]) -> str:
    return f"CASE WHEN NOT {_among(column, missing)} THEN {column} END" if missing else column
