"""What differs between warehouses' SQL. SQLGlot translates the rest.

Queries are written once, as templates that hold no name, value or SQL of the user's. Those are filled in after the
translation, so they reach the warehouse exactly as they were written. SQLGlot is imported where it is used,
since loading it would add a fifth to a small run.
"""

import datetime
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

_SLOT = re.compile(r"\b__([a-z]\w*?)__\b")


@dataclass(frozen=True, slots=True)
class Dialect:
    name: str
    """As SQLGlot calls it."""
    spreading: str
    """Selects `{kept}` from `{rows}` once for each of `{items}`, with its place as `{index}` and itself as `{item}`."""
    hashing: str
    """A 64-bit hash of `{items}`, each of them wrapped in `hashed_item`."""
    as_text: str
    """`{}` as text that sorts and compares by code point."""
    cast_to_text: str = "CAST({} AS VARCHAR)"
    md5: str = "MD5({})"
    """Of the text `{}`, in lower-case hexadecimal."""
    date: str = "DATE '{}'"
    wall_time: str = "TIMESTAMP '{}'"
    instant: str = "TIMESTAMP WITH TIME ZONE '{}'"
    """This and the two before are literals of an ISO text."""
    time_separator: str = " "
    iso_time: str | None = None
    """The instant that the ISO text `{}` spells, in the session's zone if it has no offset."""
    epoch: str = "UNIX_SECONDS({})"
    """The seconds from 1970 to the instant `{}`."""
    hashed_item: str = "{}"
    float_as_text: str | None = None
    random: str | None = "RAND()"
    """For rows with no id. None where they come in a steady order, and so can be numbered."""
    number: str = "{}"
    pushdown_from: float = math.inf
    """The number of values past which pushdown is the faster engine. On one machine NumPy always sorts faster."""
    infinity: str = "Infinity"
    nul: str = "CHR(0)"
    fence: str = ""
    """Keeps the planner from copying a subquery's expressions to each place that uses them."""
    always_exact: bool = False
    most_columns: int = 100
    """In one query."""
    most_numbers: int = 30_000
    """In the tables that one query carries. Trino, Snowflake and BigQuery take a megabyte of SQL."""

    def sql(self, template: str, **parts: str) -> str:
        """The template in this dialect, with each `__name__` replaced by SQL that is in it already."""
        return _SLOT.sub(lambda slot: parts[slot[1]], _translated(template, self.name))

    def identifier(self, name: str) -> str:
        from sqlglot import exp

        return exp.to_identifier(name, quoted=True).sql(self.name)

    def time_literal(self, moment: datetime.date) -> str:
        """A date, a wall-clock time, or an instant if it has a zone."""
        if not isinstance(moment, datetime.datetime):
            return self.date.format(moment)
        return (self.instant if moment.tzinfo else self.wall_time).format(moment.isoformat(self.time_separator))

    def text(self, value: str) -> str:
        from sqlglot import exp

        pieces = [exp.Literal.string(piece).sql(self.name) for piece in value.split("\0")]
        return pieces[0] if len(pieces) == 1 else "(" + f" || {self.nul} || ".join(pieces) + ")"

    def double(self, value: float) -> str:
        """With an exponent, since a plain decimal is no float in SQL."""
        written = repr(float(value))
        return self.number.format(written if "e" in written else f"{written}e0")

    def parsed_time(self, sql: str, pattern: str) -> str:
        """The time that text spells in a strptime pattern."""
        from sqlglot import exp

        parsing = exp.StrToTime(this=exp.var("__text__"), format=exp.Literal.string(pattern))
        return parsing.sql(self.name).replace("__text__", sql, 1)

    def hash(self, items: Iterable[str]) -> str:
        """A number from 0 to 2^31 - 1, so that four billion of them can be summed."""
        hashed = self.hashing.format(items=", ".join(map(self.hashed_item.format, items)))
        return self.sql("ABS(MOD(__hashed__, 2147483647))", hashed=hashed)

    def table(self, names: Sequence[str], rows: Iterable[Sequence[float]]) -> str:
        """A subquery of one or more rows of numbers."""
        cells = [[self.double(cell) if isinstance(cell, float) else str(cell) for cell in row] for row in rows]
        if self.name == "bigquery":
            cells[0] = [f"{cell} AS {name}" for cell, name in zip(cells[0], names, strict=True)]
            return f"(SELECT * FROM UNNEST([{', '.join(f'STRUCT({row})' for row in map(', '.join, cells))}]))"
        listed = ", ".join(f"({', '.join(row)})" for row in cells)
        return f"(SELECT * FROM (VALUES {listed}) AS t({', '.join(names)}))"

    def spread(self, rows: str, kept: Sequence[str], items: Sequence[str], index: str, item: str) -> str:
        """A subquery with each of the rows once for each item, in one pass over them."""
        if len(items) == 1:
            return f"(SELECT {', '.join(kept)}, 0 AS {index}, {items[0]} AS {item} FROM {rows} AS r)"
        numbered = list(enumerate(items))
        query = self.spreading.format(
            kept=", ".join(kept),
            rows=rows,
            index=index,
            item=item,
            items=", ".join(items),
            places=", ".join(str(at) for at, _ in numbered),
            pairs=", ".join(f"({at}, {sql})" for at, sql in numbered),
            cases=" ".join(f"WHEN {at} THEN {sql}" for at, sql in numbered),
            place_rows=", ".join(f"({at})" for at, _ in numbered),
        )
        return f"({query})"


@lru_cache(256)
def _translated(template: str, dialect: str) -> str:
    import sqlglot

    return sqlglot.parse_one(template).sql(dialect, unsupported_level=sqlglot.ErrorLevel.RAISE)


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            "duckdb",
            "SELECT {kept}, UNNEST([{places}]) AS {index}, UNNEST([{items}]) AS {item} FROM {rows} AS r",
            "CAST(HASH({items}) >> 1 AS BIGINT)",
            '(CAST({} AS VARCHAR) COLLATE "binary")',
            iso_time="TRY_CAST({} AS TIMESTAMPTZ)",
            epoch="EPOCH_US({}) / 1e6",
            random=None,
            always_exact=True,
        ),
        Dialect(
            "postgres",
            "SELECT {kept}, {index}, {item} FROM {rows} AS r CROSS JOIN LATERAL (VALUES {pairs}) AS u({index}, {item})",
            "HASHTEXTEXTENDED(CAST(ROW({items}) AS TEXT), 0)",
            '(CAST({} AS TEXT) COLLATE "C")',
            iso_time="CAST({} AS TIMESTAMPTZ)",
            epoch="EXTRACT(EPOCH FROM {})",
            number="'{}'::FLOAT8",
            random=None,
            nul="NULL",
            fence=" OFFSET 0",
            always_exact=True,
        ),
        Dialect(
            "spark",
            "SELECT {kept}, {index}, {item} FROM {rows} AS r "
            "LATERAL VIEW POSEXPLODE(ARRAY({items})) u AS {index}, {item}",
            "XXHASH64({items})",
            "CAST({} AS STRING)",
            cast_to_text="CAST({} AS STRING)",
            wall_time="TIMESTAMP_NTZ '{}'",
            instant="TIMESTAMP_LTZ '{}'",
            iso_time="TRY_CAST({} AS TIMESTAMP)",
            random="RAND(0)",
            pushdown_from=50_000_000,
            # Spark stops compiling a stage to machine code past 100 fields.
            most_columns=50,
        ),
        Dialect(
            "trino",
            "SELECT {kept}, place - 1 AS {index}, {item} FROM {rows} AS r "
            "CROSS JOIN UNNEST(ARRAY[{items}]) WITH ORDINALITY AS u({item}, place)",
            "FROM_BIG_ENDIAN_64(XXHASH64(TO_UTF8(ARRAY_JOIN(ARRAY[{items}], '|', ''))))",
            "CAST({} AS VARCHAR)",
            md5="LOWER(TO_HEX(MD5(TO_UTF8({}))))",
            instant="TIMESTAMP '{}'",
            iso_time="COALESCE(TRY(FROM_ISO8601_TIMESTAMP_NANOS(REPLACE({0}, ' ', 'T'))), "
            "TRY_CAST({0} AS TIMESTAMP(9) WITH TIME ZONE))",
            epoch="TO_UNIXTIME({})",
            hashed_item="CAST({} AS VARCHAR)",
            # Its rows come as JSON, where the others' come as Arrow.
            pushdown_from=2_000_000,
            # A cast would give 1.5E0.
            float_as_text="FORMAT('%s', {})",
            most_columns=50,
        ),
        Dialect(
            "snowflake",
            "SELECT {kept}, {index}, CASE {index} {cases} END AS {item} FROM {rows} AS r "
            "CROSS JOIN (VALUES {place_rows}) AS u({index})",
            "HASH({items})",
            "COLLATE(CAST({} AS VARCHAR), '')",
            date="'{}'::DATE",
            wall_time="'{}'::TIMESTAMP_NTZ",
            instant="'{}'::TIMESTAMP_LTZ",
            time_separator="T",
            random="UNIFORM(0::FLOAT, 1::FLOAT, RANDOM(0))",
            epoch="DATE_PART(EPOCH_SECOND, {})",
            number="'{}'::FLOAT",
            infinity="inf",
            most_numbers=25_000,
            pushdown_from=50_000_000,
        ),
        Dialect(
            "bigquery",
            "SELECT {kept}, {index}, {item} FROM {rows} AS r "
            "CROSS JOIN UNNEST([{items}]) AS {item} WITH OFFSET AS {index}",
            "FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({items})))",
            "COLLATE(CAST({} AS STRING), '')",
            cast_to_text="CAST({} AS STRING)",
            md5="TO_HEX(MD5({}))",
            wall_time="DATETIME '{}'",
            instant="TIMESTAMP '{}'",
            infinity="inf",
            pushdown_from=2_000_000,
        ),
    )
}
