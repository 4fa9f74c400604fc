"""Takes a run through its windows: the one that was asked for, those that were missed, and those out of date."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from itertools import islice, takewhile

import sqlalchemy as sa

from monitor_core.alerts.tracking import MessageContext, Tracker
from monitor_core.errors import ConfigError, DataError
from monitor_core.results import Result
from monitor_core.steps.reader import Observation, Reader
from monitor_core.steps.recording import record, record_progress
from monitor_core.steps.revisiting import out_of_date
from monitor_core.store import runs
from monitor_core.store.database import IDLE_SECONDS, Store
from monitor_core.store.incidents import follow_names
from monitor_core.store.monitors import Progress, load_progress
from monitor_core.windows import Window

MOST_WINDOWS = 20_000
# A run commits after this many windows or measurements. It then neither holds the lock or the memory of many windows,
# nor syncs the disk for each, and one that is killed keeps what it has done.
_WINDOWS_PER_COMMIT = 20
_MEASUREMENTS_PER_COMMIT = 100_000
# Far fewer than any machine judges and packs.
_MEASUREMENTS_A_SECOND = 2000


@dataclass
class Run:
    """Without `notify` the window is only stored, as by a backfill."""

    reader: Reader
    store: Store
    window: Window
    catch_up: bool = False
    notify: bool = True
    force: bool = False
    run_url: str | None = None

    def finish(self) -> Result:
        """The window's result. The news of all the windows goes into the outbox with the last."""
        monitor, window = self.reader.monitor, self.window
        with self.store.reading() as connection:
            progress = load_progress(connection, monitor.name)
        newest = max(window.end, progress.ran_until or window.end)
        if monitor.is_snapshot and window.end < newest and not self.force:
            raise DataError(
                "A snapshot can only be taken of the table as it is now, and a later one is stored. Use --force."
            )
        missed = set(self._missed(progress) if self.notify else ())
        earlier = set(limited(missed) if self.catch_up else ())
        if self.notify and window.end == newest:
            with self.store.reading() as connection:
                stored = runs.stamps_since(connection, monitor.name, window.start - monitor.lookback)
            earlier.update(out_of_date(self.reader, self.store, {old: stored[old] for old in stored if old < window}))
        observations, done = self.reader.observe([*sorted(earlier), window]), list[Result]()
        while (results := self._commit(next_commit(observations), newest, missed))[-1].window != window:
            done += map(Result.compressed, results)
            results.clear()
        result = results.pop()
        result.earlier = done + results
        return result

    def _missed(self, progress: Progress) -> list[Window]:
        """The windows before this one that no run has judged. A run by hand may have left some behind the newest."""
        monitor = self.reader.monitor
        if monitor.is_snapshot or not (progress.filled_until and progress.ran_until):
            return []
        since = takewhile(lambda one: one.end < self.window.end, monitor.calendar.following(progress.filled_until))
        with self.store.reading() as connection:
            stored = runs.stamps_since(connection, monitor.name, progress.filled_until)
        unjudged = (one for one in since if one.end > progress.ran_until or one not in stored)
        return list(islice(unjudged, MOST_WINDOWS + 1))

    def _commit(self, some: list[Observation], newest: datetime, missed: set[Window]) -> list[Result]:
        reader, last, has_gap = self.reader, some[-1], bool(missed) and not self.catch_up
        with writing(self.store, reader, some) as connection:
            follow_names(connection, reader.monitor.name, {one.group for one in last.measured.summary.groups})
            tracker = Tracker.load(connection, reader.monitor, missed) if self.notify else None
            results = [
                record(
                    connection,
                    reader,
                    one,
                    tracker,
                    force=self.force,
                    is_past=one.window.end < newest,
                    run_url=self.run_url,
                )
                for one in some
            ]
            end = last.window.end
            record_progress(
                connection, reader, Progress(reader.now, end, None if has_gap else end) if tracker else Progress()
            )
            if tracker and last.window == self.window:
                tracker.save(connection, context=MessageContext(last.measured, self.run_url, reader.progress().privacy))
            elif tracker:
                tracker.save_untold(connection)
        return results


def next_commit(observations: Iterator[Observation]) -> list[Observation]:
    """As many as one transaction takes; none at the end."""
    some: list[Observation] = []
    while (
        len(some) < _WINDOWS_PER_COMMIT and _size(some) < _MEASUREMENTS_PER_COMMIT and (one := next(observations, None))
    ):
        some.append(one)
    return some


def writing(store: Store, reader: Reader, some: Iterable[Observation]) -> AbstractContextManager[sa.Connection]:
    return store.writing(reader.monitor.name, idle=IDLE_SECONDS + _size(some) / _MEASUREMENTS_A_SECOND)


def limited(windows: Iterable[Window]) -> list[Window]:
    if len(listed := list(islice(windows, MOST_WINDOWS + 1))) > MOST_WINDOWS:
        raise ConfigError(f"That is more than {MOST_WINDOWS:,} windows. Take a shorter span at a time.")
    return listed


def _size(some: Iterable[Observation]) -> int:
    return sum(len(one.measured.measurements) for one in some)
