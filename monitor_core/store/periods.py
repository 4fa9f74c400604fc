"""Reads and writes what is remembered of a source's periods: their states, and the entries of their sketches."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from monitor_core.store.packing import from_json, to_json
from monitor_core.store.schema.base import window_key
from monitor_core.store.schema.periods import periods, sketches
from monitor_core.windows import Window


@dataclass(frozen=True, slots=True)
class PeriodState:
    """A period's tally, which holds for as long as the source gives the same `version`."""

    version: str
    tally: tuple[int, ...]
    signature: tuple[str, str] = ("", "")
    rewrites: int = 0
    """How often the signature has shown features to be rewritten in place."""


class Entry(NamedTuple):
    """A period's groups, its outcomes, or one of its columns."""

    stamp: str
    header: bytes
    arrays: bytes


def has_states(connection: sa.Connection, monitor: str) -> bool:
    return connection.scalar(sa.select(periods.c.monitor).where(periods.c.monitor == monitor).limit(1)) is not None


def load_states(connection: sa.Connection, monitor: str, wanted: Collection[Window]) -> dict[Window, PeriodState]:
    ends = [one.end for one in wanted]
    query = periods.select().where(periods.c.monitor == monitor, periods.c.window_end.between(min(ends), max(ends)))
    found = {Window(row.window_start, row.window_end): row.state for row in connection.execute(query)}
    return {period: from_json(PeriodState, found[period]) for period in wanted if period in found}


def save_states(connection: sa.Connection, monitor: str, states: Mapping[Window, PeriodState]) -> None:
    _delete(connection, periods, [window_key(monitor, period) for period in states])
    if rows := [{**window_key(monitor, period), "state": to_json(PeriodState, one)} for period, one in states.items()]:
        connection.execute(periods.insert(), rows)


def load_entries(
    connection: sa.Connection, monitor: str, wanted: Collection[Window], keys: Collection[str] | None
) -> dict[Window, dict[str, Entry]]:
    """Each period's entries with these keys, or all of them."""
    ends = (sketches.c[name] == sa.bindparam(name) for name in ("monitor", "window_end", "window_start"))
    query = sa.select(*sketches.c[("key", *Entry._fields)]).where(*ends)
    query = query if keys is None else query.where(sketches.c.key.in_(keys))
    found = {period: connection.execute(query, window_key(monitor, period)).all() for period in wanted}
    return {period: {row[0]: Entry._make(row[1:]) for row in rows} for period, rows in found.items()}


def save_entries(
    connection: sa.Connection, monitor: str, entries: Mapping[Window, Mapping[str, Entry]], dropped: Iterable[Window]
) -> None:
    """Each replaces the one with its key. The `dropped` periods first lose all that they had."""
    _delete(connection, sketches, [window_key(monitor, period) for period in dropped])
    for period, own in entries.items():
        keys = [{**window_key(monitor, period), "key": key} for key in own]
        _delete(connection, sketches, keys)
        connection.execute(
            sketches.insert(), [{**key, **one._asdict()} for key, one in zip(keys, own.values(), strict=True)]
        )


def _delete(connection: sa.Connection, table: sa.Table, keys: list[dict[str, Any]]) -> None:
    if keys:
        connection.execute(table.delete().where(*(table.c[name] == sa.bindparam(name) for name in keys[0])), keys)
