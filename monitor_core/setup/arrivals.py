"""When a log's newest rows were written, and so which windows have enough of them."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median

import numpy as np

from monitor_core.arrays import Integers
from monitor_core.sources.log import Log
from monitor_core.sources.timestamps import EPOCH, NEVER, Timestamps
from monitor_core.windows import Calendar, Unit, Window

# With ten bins, sampling alone gives a PSI of about 9 / rows, so a smaller window hides all but gross changes.
ENOUGH_ROWS = 200

_NEWEST_ROWS = 1_000_000
_RECENT_WINDOWS = 28
_UNITS: tuple[Unit, ...] = ("day", "week", "month", "quarter")


@dataclass(frozen=True)
class Arrivals:
    """The times of the newest rows, in order. Those that lie in the future are left out."""

    stamps: Timestamps
    times: Integers

    @classmethod
    def of(cls, log: Log, now: datetime) -> "Arrivals":
        stamps = log.timestamps
        assert stamps is not None
        sql = f"SELECT {stamps.sql} AS c0 FROM {log.table.relation} log WHERE {stamps.sql} IS NOT NULL"
        # Text in a format of its own does not sort by time.
        newest = sql if stamps.encoding == "pattern" else log.warehouse.limited(f"{sql} ORDER BY 1 DESC", _NEWEST_ROWS)
        times = stamps.read(log.warehouse.fetch(newest).column(0))
        return cls(stamps, np.sort(times[(times != NEVER) & (times <= stamps.micros(now))]))

    @property
    def newest(self) -> datetime | None:
        if not len(self.times):
            return None
        moment = EPOCH + timedelta(microseconds=int(self.times[-1]))
        is_wall_clock = self.stamps.encoding in ("local time", "date")
        return moment.replace(tzinfo=self.stamps.zone) if is_wall_clock else moment

    def rows(self, window: Window) -> int:
        start, end = self.times.searchsorted([self.stamps.micros(window.start), self.stamps.micros(window.end)])
        return int(end - start)

    def last_window(self, calendar: Calendar, latest: Window) -> Window:
        """The last window up to `latest` that has rows. Where a log stops, a whole one is better than its stub."""
        newest = self.newest
        if newest is None or newest >= latest.start:
            return latest
        whole = calendar.latest(newest)
        return whole if self.rows(whole) else next(calendar.following(newest))

    def best_unit(self, models: int) -> tuple[Unit, int]:
        """The shortest window that is never empty and has enough rows for each model, and its usual rows.

        Failing that, the longest of which the log has a few.
        """
        best: tuple[Unit, int] = ("day", len(self.times))
        for unit in _UNITS:
            counts = self._recent_counts(Calendar(self.stamps.zone, unit))
            if len(counts) < 2:
                break
            best = unit, round(median(counts))
            # An empty window alerts, so a log that rests at weekends needs weeks. One gap may be an outage.
            if best[1] >= ENOUGH_ROWS * models and counts.count(0) <= 1:
                break
        return best

    def _recent_counts(self, calendar: Calendar) -> list[int]:
        if (newest := self.newest) is None:
            return []
        last = calendar.latest(newest)
        windows = [*calendar.previous(last, _RECENT_WINDOWS - 1), last]
        return [self.rows(window) for window in windows if self.stamps.micros(window.end) > self.times[0]]
