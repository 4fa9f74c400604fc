"""Cuts time into windows and baseline periods. No I/O and no clock."""

from calendar import monthrange
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import takewhile
from typing import Literal
from zoneinfo import ZoneInfo

Unit = Literal["hour", "day", "week", "month", "quarter", "year"]

MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_DAY = timedelta(days=1)
_HOUR = timedelta(hours=1)
_TICK = timedelta(microseconds=1)

# A fixed baseline is cut into at most this many periods; what comes before them is one more.
MOST_FIXED_PERIODS = 120


@dataclass(frozen=True, order=True, slots=True)
class Window:
    """A half-open span. Both ends are in UTC, because Python compares times of one zone by the wall clock."""

    start: datetime
    end: datetime

    @classmethod
    def from_isoformat(cls, ends: dict[str, str]) -> "Window":
        return cls(*(datetime.fromisoformat(ends[name]).astimezone(UTC) for name in ("start", "end")))

    def isoformat(self, zone: ZoneInfo) -> dict[str, str]:
        return {"start": self.start.astimezone(zone).isoformat(), "end": self.end.astimezone(zone).isoformat()}

    def describe(self, zone: ZoneInfo) -> str:
        """The window as people say it: a day, a range of days with both included, or a range of times."""
        start, end = self.start.astimezone(zone), self.end.astimezone(zone)
        last = (self.end - _TICK).astimezone(zone).date()
        if (self.start - _TICK).astimezone(zone).date() == start.date() or last == end.date():
            return f"{start:%Y-%m-%d %H:%M} to {end:{'%H:%M' if last == start.date() else '%Y-%m-%d %H:%M'} %Z}"
        return f"{last}" if last == start.date() else f"{start.date()} to {last}"


NO_WINDOW = Window(*[datetime(1900, 1, 1, tzinfo=UTC)] * 2)
"""An instant of no length, which has no rows and cuts nothing out of a baseline."""


@dataclass(frozen=True, slots=True)
class Calendar:
    """The windows of one monitor.

    A window lasts `length` units and a new one ends after each unit, so a length above one rolls. With `to_date` a
    window runs from the start of its unit to a midnight.
    """

    zone: ZoneInfo
    unit: Unit = "day"
    length: int = 1
    to_date: bool = False
    first_weekday: int = 0
    first_month: int = 1

    def instant(self, moment: date | datetime) -> datetime:
        """A date's 00:00, or a time that may carry no zone, in UTC."""
        if not isinstance(moment, datetime):
            moment = datetime.combine(moment, time())
        return (moment if moment.tzinfo else moment.replace(tzinfo=self.zone)).astimezone(UTC)

    def latest(self, moment: datetime) -> Window:
        """The last window that ends at or before the moment."""
        end = self._floor(moment, self._step)
        if self.to_date:
            return Window(self._floor(end - _TICK, self.unit), end)
        return Window(self._shift(end, -self.length, self.unit), end)

    def following(self, moment: datetime) -> Iterator[Window]:
        """Every window that ends after the moment, in order and without end."""
        end = self._floor(moment, self._step)
        while True:
            end = self._shift(end, 1, self._step)
            yield self.latest(end)

    def starting_on(self, first: date, last: date) -> Iterator[Window]:
        """The windows that start on these dates. To-date windows share a start, so their last day counts instead."""
        start, stop = self.instant(first), self.instant(last + _DAY)
        if self.to_date:
            return takewhile(lambda window: window.end <= stop, self.following(start))
        windows = takewhile(lambda window: window.start < stop, self.following(start))
        return (window for window in windows if window.start >= start)

    def previous(self, window: Window, count: int) -> list[Window]:
        """The windows before this one that overlap neither it nor each other, oldest first."""
        edges = [window.start]
        for _ in range(count):
            edges.insert(0, self._shift(edges[0], -self.length, self.unit))
        periods = [Window(edges[index], edges[index + 1]) for index in range(count)]
        return [self._same_part(window, period) for period in periods] if self.to_date else periods

    def same_weekday(self, window: Window, count: int) -> list[Window]:
        """The same window in each of the weeks before, oldest first."""
        return [self._days_earlier(window, 7 * weeks) for weeks in range(count, 0, -1)]

    def years_ago(self, window: Window, years: int) -> list[Window]:
        """The window on the same dates some years earlier; for weeks, the nearest one."""
        day = self._date(window.start)
        days = (day - _add_months(day, -12 * years)).days
        if self.unit not in MONTHS_IN:
            return [self._days_earlier(window, 7 * round(days / 7) if self.unit == "week" else days)]
        start = self.instant(day - timedelta(days))
        period = Window(start, self._shift(start, 1, self.unit))
        return [self._same_part(window, period) if self.to_date else period]

    def within(self, span: Window, *, without: Window) -> list[Window]:
        """A fixed span as window-sized periods, oldest first, leaving out what the current window covers."""
        edges = [span.end]
        while edges[0] > span.start and len(edges) <= MOST_FIXED_PERIODS:
            floor = self._floor(edges[0], self.unit)
            edges.insert(0, floor if floor < edges[0] else self._shift(floor, -self.length, self.unit))
        cuts = sorted(
            {edge for edge in (span.start, *edges, without.start, without.end) if span.start <= edge <= span.end}
        )
        periods = (Window(cuts[index], cuts[index + 1]) for index in range(len(cuts) - 1))
        return [period for period in periods if period.end <= without.start or period.start >= without.end]

    @property
    def _step(self) -> Unit:
        return "day" if self.to_date else self.unit

    def _date(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def _floor(self, moment: datetime, unit: Unit) -> datetime:
        local = moment.astimezone(self.zone)
        if unit == "hour":
            into_hour = timedelta(minutes=local.minute, seconds=local.second, microseconds=local.microsecond)
            floor = moment.astimezone(UTC) - into_hour
            # A clock change of half an hour leaves an hour with no :00 of its own; it joins the one before.
            return self._floor(floor, unit) if floor.astimezone(self.zone).minute else floor
        day = local.date()
        if unit == "week":
            day -= timedelta((day.weekday() - self.first_weekday) % 7)
        elif unit in MONTHS_IN:
            day = _add_months(day.replace(day=1), -((day.month - self.first_month) % MONTHS_IN[unit]))
        return self.instant(day)

    def _shift(self, edge: datetime, count: int, unit: Unit) -> datetime:
        if unit == "hour":
            return self._floor(edge + count * _HOUR + _HOUR / 2, unit)
        if unit in MONTHS_IN:
            return self.instant(_add_months(self._date(edge), count * MONTHS_IN[unit]))
        return self.instant(self._date(edge) + count * (7 if unit == "week" else 1) * _DAY)

    def _days(self, window: Window) -> timedelta:
        return self._date(window.end) - self._date(window.start)

    def _same_part(self, window: Window, period: Window) -> Window:
        return Window(period.start, min(period.end, self.instant(self._date(period.start) + self._days(window))))

    def _days_earlier(self, window: Window, days: int) -> Window:
        if self.unit == "hour":
            start = (window.start.astimezone(self.zone) - timedelta(days)).astimezone(UTC)
            return Window(start, start + (window.end - window.start))
        day = self._date(window.start) - timedelta(days)
        return Window(self.instant(day), self.instant(day + self._days(window)))


def _add_months(day: date, months: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1]))
