"""A first look at a table: what its columns are called, and what a sample of them holds."""

import math
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from monitor_core.errors import DataError
from monitor_core.privacy.recognition import Traits, traits_of_text, traits_of_whole_numbers, words_of
from monitor_core.sources.base import Remark
from monitor_core.sources.features import MOST_FEATURES
from monitor_core.sources.table import Table
from monitor_core.sources.value_types import ValueType
from monitor_core.summary.classes import class_name

_SAMPLE_ROWS = 50_000
_TRAIT_ROWS = 2000
_SAMPLE_CELLS = 3_000_000
# Rounding can leave a probability this far outside 0 to 1.
_HAIR = 0.01


@dataclass(frozen=True, eq=False)
class Sampled:
    """One column. `values` leaves the missing ones out, and keeps each one's row as its index."""

    name: str
    type: ValueType
    values: pd.Series

    @cached_property
    def words(self) -> tuple[str, ...]:
        return words_of(self.name)

    @cached_property
    def distinct(self) -> int:
        return self.values.nunique()

    @cached_property
    def classes(self) -> pd.Series:
        return self.values.map(class_name)

    @cached_property
    def is_whole(self) -> bool:
        return self.type == "number" and bool((self.values % 1 == 0).all())

    @cached_property
    def is_probability(self) -> bool:
        return self.type == "number" and not self.is_whole and bool(self.values.between(-_HAIR, 1 + _HAIR).all())

    @cached_property
    def traits(self) -> Traits:
        if self.type == "text":
            return traits_of_text(self.name, self.values.iloc[:_TRAIT_ROWS].tolist())
        if self.is_whole:
            return traits_of_whole_numbers(self.name, self.values.iloc[:_TRAIT_ROWS].tolist())
        return Traits(is_open=True)

    @property
    def is_unique(self) -> bool:
        return self.distinct >= 0.9 * len(self.values) > 0

    def says(self, *words: str) -> bool:
        return any(word in self.words for word in words)

    def is_named(self, *names: str) -> bool:
        """Whether it has one of these names, in whatever case and with whatever separators."""
        return "".join(self.words) in names

    def all_match(self, pattern: str) -> bool:
        return self.type == "text" and len(self.values) > 0 and bool(self.values.str.match(pattern).all())


def survey(table: Table) -> list[Sampled]:
    if len(table.types) > MOST_FEATURES:
        raise DataError(f"There are {len(table.types):,} columns, and the limit is {MOST_FEATURES:,}. Give a query.")
    fields = [table.require(name, "") for name in table.types]
    listed = ", ".join(f"{'NULL' if one.values == 'other' else one.sql} AS c{at}" for at, one in enumerate(fields))
    sql, rows = f"SELECT {listed} FROM {table.relation} log", min(_SAMPLE_ROWS, _SAMPLE_CELLS // len(fields))
    warehouse = table.warehouse
    # The first rows may all be of one model or class. A random sample costs a whole scan, which only files can afford.
    is_local = warehouse.dialect == "duckdb"
    sample = warehouse.fetch(f"{sql} USING SAMPLE {rows} (reservoir, 1)" if is_local else warehouse.limited(sql, rows))
    if not sample.num_rows:
        raise DataError(f"There are no rows in {table.place.describe()}, so there is nothing to go by yet.")
    columns, remarks = [], warehouse.remarks(table.relation)
    for one, array in zip(fields, sample.columns, strict=True):
        values = array.to_pandas().dropna()
        kind = "number" if remarks.get(one.name, Remark()).values == "number" else one.values
        if kind == "number":
            values = pd.to_numeric(values, errors="coerce").replace([math.inf, -math.inf], math.nan).dropna()
        elif kind == "text":
            values = values.astype(str).str.strip().loc[lambda text: text != ""]
        columns.append(Sampled(one.name, kind, values))
    return columns
