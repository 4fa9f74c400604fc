"""Columns of any type as SQL for the things that get measured: floats, text and times."""

import re
from collections.abc import Sequence
from datetime import datetime

import pyarrow as pa

from monitor_core.engines.checksum import DAY_SECONDS
from monitor_core.engines.local.values import NUMBER, categories
from monitor_core.errors import ConfigError
from monitor_core.sources.base import LARGEST, NO_VALUE
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.sources.timestamps import bucket_sql

_WRITTEN_FLOAT = re.compile(r"-?\d+(\.\d+(e[-+]?\d+)?|e[-+]?\d+)", re.IGNORECASE)


def number(log: Log, field: Field | None) -> str:
    """A float, which may be NaN or infinite. Text that is no number is null."""
    dialect = log.warehouse.syntax
    if field is None or field.values == "empty":
        return dialect.sql("CAST(NULL AS DOUBLE)")
    if field.values == "boolean":
        return dialect.sql("CAST(CAST(__x__ AS INT) AS DOUBLE)", x=field.sql)
    if field.values == "number":
        return dialect.sql("CAST(__x__ AS DOUBLE)", x=field.sql)
    template = f"""CASE WHEN REGEXP_LIKE(LOWER(TRIM(__x__)), '^[-+]?inf(inity)?$')
      THEN CASE WHEN TRIM(__x__) LIKE '-%' THEN -1 ELSE 1 END * CAST('{dialect.infinity}' AS DOUBLE)
      WHEN REGEXP_LIKE(LOWER(TRIM(__x__)), __number__) THEN CAST(TRIM(__x__) AS DOUBLE) END"""
    return dialect.sql(template, x=text(log, field), number=dialect.text(NUMBER))


def finite(log: Log, field: Field | None) -> str:
    return log.warehouse.syntax.sql(f"CASE WHEN ABS(__x__) <= {LARGEST} THEN __x__ END", x=number(log, field))


def unreadable(log: Log, field: Field | None) -> str:
    """The text where a number should be, if it is neither one nor a way of writing that there is none."""
    dialect = log.warehouse.syntax
    if field is None or field.values != "text":
        return text(log, None)
    template = "CASE WHEN NOT REGEXP_LIKE(LOWER(TRIM(__x__)), __readable__) THEN __x__ END"
    return dialect.sql(template, x=text(log, field), readable=dialect.text(f"{NUMBER}|{NO_VALUE}"))


def text(log: Log, field: Field | None) -> str:
    """One spelling whatever the type: 7, 7.0 and a decimal 7.00 are all "7". NaN and infinity become null."""
    dialect = log.warehouse.syntax
    if field is None or field.values == "empty":
        return dialect.as_text.format("NULL")
    if field.values == "boolean":
        template = "CASE CAST(__x__ AS INT) WHEN 1 THEN 'true' WHEN 0 THEN 'false' END"
        return dialect.as_text.format(dialect.sql(template, x=field.sql))
    if field.values != "number":
        return dialect.as_text.format(field.sql)
    return dialect.sql(
        "CASE WHEN ABS(__float__) < 9007199254740992 AND __float__ = FLOOR(__float__) THEN __whole__ "
        f"WHEN ABS(__float__) <= {LARGEST} THEN __other__ END",
        float=number(log, field),
        whole=dialect.as_text.format(dialect.sql("CAST(__x__ AS BIGINT)", x=field.sql)),
        other=(dialect.float_as_text or dialect.as_text).format(field.sql),
    )


def respelled(value: str) -> str:
    """A number from `text` as the local engine writes it, since warehouses differ on when to use an exponent."""
    if not _WRITTEN_FLOAT.fullmatch(value):
        return value
    return str(categories([(pa.chunked_array([[float(value)]]), "number")]).names[0])


def draw(log: Log) -> str:
    """A number from 0 to 1 for each row, to sample by. From its id, it is the same in every run."""
    dialect, ids = log.warehouse.syntax, [log.table.find(name) for name in log.monitor.columns.id]
    if ids and all(ids):
        identity = [one.sql for one in (*ids, log.time) if one]
    elif dialect.random:
        return dialect.random
    else:
        identity = ["ROW_NUMBER() OVER ()"]
    return f"{dialect.hash(identity)} / {dialect.double(2**31 - 1)}"


def can_read_times(log: Log) -> bool:
    is_text = log.timestamps is not None and log.timestamps.is_text
    return not is_text or log.warehouse.syntax.iso_time is not None


def moment(log: Log) -> str:
    """Each row's time, in a form that compares with `bound`. Text that is no time gives null."""
    stamps, dialect = log.timestamps, log.warehouse.syntax
    if stamps is None or not stamps.is_text:
        return stamps.sql if stamps else "0"
    if dialect.iso_time is None:
        raise ConfigError(f"compute: pushdown cannot read times from text here. Convert {stamps.name} in source.query.")
    written = f"NULLIF(TRIM({text(log, log.time)}), '')"
    if stamps.encoding == "iso":
        template = "CASE WHEN REGEXP_LIKE(__written__, '^[0-9]{4}[-/].*') THEN __parsed__ END"
        return dialect.sql(template, written=written, parsed=dialect.iso_time.format(written))
    if dialect.name == "duckdb":
        return f"CAST(TRY_STRPTIME({written}, {dialect.text(stamps.format)}) AS TIMESTAMPTZ)"
    return dialect.parsed_time(written, stamps.format)


def second_of_day(log: Log) -> str:
    """On the clock of `Timestamps.micros`."""
    stamps, dialect = log.timestamps, log.warehouse.syntax
    if stamps is None or stamps.encoding == "date":
        return "0"
    if stamps.encoding == "local time":
        seconds = "EXTRACT(HOUR FROM __x__) * 3600 + EXTRACT(MINUTE FROM __x__) * 60 + EXTRACT(SECOND FROM __x__)"
        seconds = dialect.sql(seconds, x=stamps.sql)
    elif stamps.encoding == "epoch":
        seconds = f"{finite(log, log.time)} / {dialect.double(stamps.ticks_per_second)}"
    else:
        seconds = dialect.epoch.format(moment(log))
    template = f"COALESCE(MOD(MOD(CAST(FLOOR(__x__) AS BIGINT), {DAY_SECONDS}) + {DAY_SECONDS}, {DAY_SECONDS}), 0)"
    return dialect.sql(template, x=f"({seconds})")


def unreadable_time(log: Log) -> str:
    if log.timestamps is None or not log.timestamps.is_text:
        return text(log, None)
    return f"CASE WHEN {moment(log)} IS NULL THEN NULLIF(TRIM({text(log, log.time)}), '') END"


def bound(log: Log, edge: datetime) -> str:
    if log.timestamps is None or log.timestamps.is_text:
        return log.warehouse.time_literal(edge)
    return log.timestamps.bound(edge, log.warehouse)


def bucket(log: Log, edges: Sequence[datetime]) -> str:
    return bucket_sql(moment(log), [bound(log, edge) for edge in edges])
