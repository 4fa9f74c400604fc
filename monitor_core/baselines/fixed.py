"""A span of the source or another table. The store keeps its summary, which outlives its rows.

A small one is read from the warehouse for as long as it is whole there. A large one is read once.
"""

from collections.abc import Set
from dataclasses import replace
from functools import cached_property

import sqlalchemy as sa

from monitor_core.baselines.base import BaselineSource
from monitor_core.baselines.context import MOST_EXACT_ROWS, Context
from monitor_core.baselines.probe import Probe
from monitor_core.config.sources import Baseline
from monitor_core.engines.base import Reading, Request, Tally
from monitor_core.engines.labels import labels_are_in
from monitor_core.errors import DataError
from monitor_core.hashing import KEY_VARIABLE, digest, key_id
from monitor_core.privacy.concealment import conceal, storable_baseline
from monitor_core.sources.log import Log
from monitor_core.store.baselines import BaselineEntries
from monitor_core.summary.groups import Group
from monitor_core.summary.stored import GroupBaseline, StoredBaseline
from monitor_core.windows import NO_WINDOW, Window

FROM_STORE = (
    "The baseline comes from the store, since the warehouse no longer has all its rows. "
    "To use what is there now, run: driftline refresh-baseline."
)
OTHER_KEY = (
    "Hidden columns are not compared with the stored baseline, since its hashes were made with another key. "
    f"Give every machine that runs this monitor the same {KEY_VARIABLE}."
)


class FixedBaseline(BaselineSource):
    """`table` is the baseline's own, or why it could not be opened. With `refresh`, what is stored is ignored."""

    def __init__(
        self, setting: Baseline, context: Context, probe: Probe, table: Log | DataError | None, *, refresh: bool
    ) -> None:
        super().__init__(setting, context)
        self._probe = probe
        self.table = table if isinstance(table, Log) else None
        self._entries = BaselineEntries(
            self._monitor, setting, {one.name: one.kind for one in context.features.measured}
        )
        self._to_save: tuple[dict[Group, GroupBaseline], list[int]] | None = None
        self._outliving: StoredBaseline | None = None
        """The stored summary, where the warehouse has lost rows."""
        self._read_once: StoredBaseline | None = None
        """The stored summary, where it is large and the warehouse has not changed."""
        self._wants_storing = context.store is not None
        if context.store and not refresh:
            with context.store.reading() as connection:
                size, is_complete = self._entries.size(connection), self._entries.is_complete(connection)
            if size and (self._size[0] < size[0] or self._size[1] < size[1]):
                self._outliving = self._load()
            elif size and size == self._size and is_complete and self._is_large:
                self._read_once = self._load()
            elif size:
                # A table can change without changing its size, so a small one is stored anew each time.
                self._wants_storing = size != self._size or not is_complete or self.table is not None
        if isinstance(table, DataError) and self._outliving is None:
            raise DataError(f"baseline: {table}")

    def is_large(self, window: Window) -> bool:
        return self._is_large and self._outliving is None and not self._overlaps(window)

    def from_rows(self, window: Window) -> Request:
        is_gone = self._outliving and not self._overlaps(window)
        return Request(window, stored=self._outliving) if is_gone else super().from_rows(window)

    def request(self, window: Window, only: Set[str] | None = None) -> Request:
        request = self.from_rows(window)
        if request.stored or self._overlaps(window):
            return request
        if self.is_large(window) and self._read_once:
            is_pooled = self._needs_pooling(list(self._read_once.groups))
            return request if is_pooled else Request(window, stored=self._read_once)
        if only is None and (self._wants_storing or self.is_large(window)):
            self._wants_storing = False
            return replace(request, to_store="baseline")
        return request

    def complete(self, request: Request, reading: Reading, only: Set[str] | None) -> tuple[Request, Reading]:
        window, groups = request.window, [one.group for one in reading.summary.groups]
        if not self.is_large(window):
            return request, reading
        if request.stored and self._needs_pooling(groups):
            return self._read(self.from_rows(window), only)
        if request.to_store and reading.summary.baseline_rows:
            # The first window is then compared with the stored summary too, and gets the numbers that a rerun would.
            conceal(self._context.privacy, reading.summary)
            self._read_once = self._stored(self._keep(reading))
            request, reading = self._read(self.request(window, only), only)
        if request.stored and only is None:
            self._add_hidden_numbers(reading)
        return request, reading

    def receive(self, request: Request, reading: Reading) -> None:
        if request.to_store and reading.summary.baseline_rows:
            self._keep(reading)
        elif request.stored and request.stored is self._outliving:
            is_whole = all(part.is_whole for part in request.stored.groups.values())
            reading.summary.notes += [FROM_STORE] if is_whole else [OTHER_KEY, FROM_STORE]

    def save(self, connection: sa.Connection) -> int:
        saving, self._to_save = self._to_save, None
        if saving:
            self._entries.save(connection, *saving)
        return saving[1][0] if saving else 0

    def _keep(self, reading: Reading) -> dict[Group, GroupBaseline]:
        groups = storable_baseline(self._context.privacy, reading.to_store, reading.summary)
        # A small table is counted by the read itself.
        size = self._size if self._is_large or not self.table else [reading.summary.baseline_rows, 0, 0]
        self._to_save = groups, size
        return groups

    def _load(self) -> StoredBaseline | None:
        if self._context.store is None:
            return None
        with self._context.store.reading() as connection:
            return self._stored(self._entries.load(connection))

    def _overlaps(self, window: Window) -> bool:
        """A window inside the baseline's span is cut out of it, which only the rows themselves allow."""
        start, end, calendar = self.setting.start, self.setting.end, self._monitor.calendar
        return bool(start and end and calendar.instant(start) < window.end and window.start < calendar.instant(end))

    @cached_property
    def _is_large(self) -> bool:
        context = self._context
        if not context.may_remember:
            return False
        if self.setting.is_given:
            return self.table is not None and context.engines.has_more_than(MOST_EXACT_ROWS, [], [self.table])
        return self._probe.is_large(periods := self.periods(NO_WINDOW), periods[-1])

    @cached_property
    def _size(self) -> list[int]:
        """Its rows, labelled rows and checksum. A large one adds a digest of all else that its summary depends on."""
        monitor, table = self._monitor, self.table
        tallies = self._probe.tallies(self.periods(NO_WINDOW))
        total = Tally(table.count([])) if table else Tally.total(tallies.values())
        if not self._is_large:
            return list(total[:3])
        version = table and table.warehouse.change_counter(self.setting, inserts=True)
        ready = [labels_are_in(monitor, period, tally, self._context.now) for period, tally in tallies.items()]
        settings = [monitor.policies, sorted(monitor.measured), monitor.columns, monitor.window, monitor.max_segments]
        return [*total[:3], int(digest(total, version, ready, settings, key_id())[:15], 16)]
