"""A monitor as the store knows it, and the choice of its windows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from monitor_core.config.sources import moment_from
from monitor_core.errors import ConfigError
from monitor_core.metrics.registry import BUILT_IN
from monitor_core.privacy.rules import Privacy
from monitor_core.store.monitors import privacy_of
from monitor_core.store.schema.base import LARGEST_ID
from monitor_core.store.schema.runs import monitors, runs, summaries
from monitor_core.store.summaries import load_summaries
from monitor_core.summary.groups import Segment, Summary
from monitor_core.windows import Calendar, Window

Json = dict[str, Any]

USUAL_WINDOWS = 90
MOST_WINDOWS = 1000

_OF_WINDOW = runs.c["id", "window_start", "window_end", "status", "row_count", "is_final", "created_at"]


class NotFoundError(ConfigError):
    """The store has no such monitor, run, column or incident."""


@dataclass(frozen=True, slots=True)
class DateRange:
    """The newest `most` of the windows that start on these dates, both included."""

    first: str | None = None
    last: str | None = None
    most: int = USUAL_WINDOWS


@dataclass
class Record:
    """One monitor, within one view of the store."""

    connection: sa.Connection
    row: sa.Row[Any]
    redact: Sequence[str] = ()
    """Columns that the monitor's file redacts, perhaps since it last ran."""

    @classmethod
    def find(cls, connection: sa.Connection, name: str) -> "Record":
        query = monitors.select().where(monitors.c.name == name)
        if not name.isprintable() or not (row := connection.execute(query).first()):
            raise NotFoundError(f"The store has no results for a monitor named {name!r}. Run or backfill it first.")
        return cls(connection, row)

    @property
    def name(self) -> str:
        return str(self.row.name)

    @property
    def outline(self) -> Json:
        outline: Json = self.row.outline
        return outline

    @cached_property
    def privacy(self) -> Privacy:
        return privacy_of(self.row).redacting(self.redact)

    @cached_property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.row.timezone)

    @cached_property
    def calendar(self) -> Calendar:
        return Calendar(**self.outline["calendar"] | {"zone": self.zone})

    @cached_property
    def metrics(self) -> list[Json]:
        built_in = [BUILT_IN[name].as_json() for name in self.outline["metrics"] if name in BUILT_IN]
        return [*built_in, *self.outline["custom_metrics"]]

    def time(self, moment: datetime | None) -> str | None:
        return moment.astimezone(self.zone).isoformat(timespec="seconds") if moment else None

    def windows(self, span: DateRange, *more: sa.ColumnElement[Any]) -> list[sa.Row[Any]]:
        """The newest revision of each window in the span, oldest first."""
        query = sa.select(*_OF_WINDOW, *more).where(runs.c.monitor == self.name, runs.c.is_current)
        if span.first:
            query = query.where(runs.c.window_start >= self.calendar.instant(self._day(span.first, "from")))
        if span.last:
            after = self._day(span.last, "to") + timedelta(days=1)
            query = query.where(runs.c.window_start < self.calendar.instant(after))
        query = query.order_by(runs.c.window_end.desc(), runs.c.window_start.desc()).limit(span.most)
        return list(self.connection.execute(query))[::-1]

    def window_json(self, run: sa.Row[Any]) -> Json:
        window = Window(run.window_start, run.window_end)
        return {
            "run": run.id,
            **window.isoformat(self.zone),
            "label": window.describe(self.zone),
            "status": run.status,
            "rows": run.row_count,
            "provisional": not run.is_final,
            "stored_at": self.time(run.created_at),
        }

    def run(self, number: int) -> sa.Row[Any]:
        query = runs.select().where(runs.c.monitor == self.name, runs.c.id == number)
        if not 0 < number <= LARGEST_ID or not (row := self.connection.execute(query).first()):
            raise NotFoundError(f"{self.name} has no run {number}.")
        return row

    def summaries(self, run: int, segment: Segment) -> list[Summary]:
        """One for each model, as stored. `Privacy.column` takes out what is hidden."""
        return load_summaries(self.connection, run, in_segment(summaries, segment))

    @cached_property
    def newest_with_rows(self) -> int | None:
        mine = sa.select(runs.c.id).where(runs.c.monitor == self.name, runs.c.is_current, runs.c.row_count > 0)
        run: int | None = self.connection.scalar(mine.order_by(runs.c.window_end.desc()).limit(1))
        return run

    @cached_property
    def newest_summaries(self) -> list[Summary]:
        return self.summaries(self.newest_with_rows, ()) if self.newest_with_rows else []

    def _day(self, text: str, key: str) -> date:
        return self.calendar.instant(moment_from(text, key)).astimezone(self.zone).date()


def all_records(connection: sa.Connection) -> list[Record]:
    return [Record(connection, row) for row in connection.execute(monitors.select().order_by(monitors.c.name))]


def in_segment(table: sa.FromClause, segment: Segment) -> sa.ColumnElement[bool]:
    return table.c.segment == segment if segment else table.c.segment.is_(None)


def parse_segment(text: str | None) -> Segment:
    """From a JSON object like `{"origin": "JFK"}`; nothing stands for the whole window."""
    try:
        given = json.loads(text or "{}")
        if all(isinstance(value, str | None) for value in given.values()):
            # Half of a surrogate pair is valid JSON, but no database takes it.
            json.dumps(given, ensure_ascii=False).encode()
            return tuple(given.items())
    except (ValueError, AttributeError, RecursionError):
        pass
    raise ConfigError('segment: Write it as a JSON object of text, like {"origin": "JFK"}.')
