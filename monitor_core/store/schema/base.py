"""What every table of the store shares. Names start with `driftline_`, so the store can share a database."""

import json
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, DateTime, Dialect, Integer, MetaData, Table, Text, TypeDecorator, and_

from monitor_core.summary.groups import Segment
from monitor_core.windows import Window

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_name)s_uq",
    }
)

# SQLite numbers rows by itself only in a column declared INTEGER.
Id = BigInteger().with_variant(Integer(), "sqlite")


LARGEST_ID = 2**63 - 1


class Instant(TypeDecorator[datetime]):
    """A time that goes in and comes out in UTC, also on SQLite, which keeps no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class UserText(TypeDecorator[str]):
    """Text from a warehouse or a user."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return storable(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\N{SYMBOL FOR NULL}", "\0")


class SegmentText(TypeDecorator[Segment]):
    """A segment as a JSON object in text; null for the whole window."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Segment | None, dialect: Dialect) -> str | None:
        return segment_text(value or ())

    def process_result_value(self, value: str | None, dialect: Dialect) -> Segment:
        return tuple(json.loads(value).items()) if value else ()


def window_key(monitor: str, window: Window) -> dict[str, str | datetime]:
    return {"monitor": monitor, "window_end": window.end, "window_start": window.start}


def in_window(table: Table, monitor: str, window: Window) -> ColumnElement[bool]:
    return and_(*(table.c[name] == value for name, value in window_key(monitor, window).items()))


def same(column: ColumnElement[Any], value: object) -> ColumnElement[bool]:
    """Unlike IS NOT DISTINCT FROM, it lets PostgreSQL use an index."""
    return column.is_(None) if value in (None, ()) else column == value


def storable(text: str | None) -> str | None:
    """PostgreSQL's text cannot hold a NUL, so its symbol stands in."""
    return text and text.replace("\0", "\N{SYMBOL FOR NULL}")


@lru_cache(maxsize=4096)
def segment_text(segment: Segment) -> str | None:
    return json.dumps(dict(segment), ensure_ascii=False) if segment else None
