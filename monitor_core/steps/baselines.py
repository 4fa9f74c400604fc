"""Decides what each window is compared with: rows in the warehouse, or what the store kept of them."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from monitor_core.config.sources import Baseline
from monitor_core.engines.base import Engine, Reading, Request, Tally
from monitor_core.errors import DataError
from monitor_core.hashing import KEY_VARIABLE
from monitor_core.privacy.concealment import storable_baseline
from monitor_core.privacy.rules import Privacy
from monitor_core.store.baselines import Shelf
from monitor_core.store.database import Store
from monitor_core.summary.references import Kept
from monitor_core.warehouse.connecting import Warehouses
from monitor_core.warehouse.features import Features
from monitor_core.warehouse.log import Log
from monitor_core.windows import Window

FROM_STORE = (
    "The baseline comes from the store, since the warehouse no longer has all its rows. "
    "To use what is there now, run: driftline refresh-baseline."
)


OTHER_KEY = (
    "Hidden columns are not compared with the stored baseline, since its hashes were made with another key. "
    f"Give every machine that runs this monitor the same {KEY_VARIABLE}."
)


class Comparison:
    """One baseline of a monitor, for the length of a run.

    A fixed baseline is read from the warehouse for as long as it is whole there, which keeps every number exact.
    """

    def __init__(self, baseline: Baseline, source: Log, warehouses: Warehouses) -> None:
        self.baseline = baseline
        self._monitor = source.monitor
        self.is_snapshot = source.monitor.is_snapshot and not baseline.is_given
        self.table: Log | None = None
        self._gone: DataError | None = None
        if baseline.is_given:
            try:
                self.table = Log(warehouses.holding(baseline), source.monitor, baseline)
            except DataError as error:
                self._gone = error
        self._shelf: Shelf | None = None
        self._stored: Kept | None = None
        self._wants_keeping = False
        self._to_save: tuple[Kept, list[int], datetime | None] | None = None

    def prepare(self, store: Store | None, features: Features, engine: Engine, now: datetime, *, refresh: bool) -> None:
        """Set the warehouse's rows against what the store has."""
        if store and (self.baseline.is_fixed or self.is_snapshot):
            kinds = {feature.name: feature.kind for feature in features.measured}
            self._store, self._shelf = store, Shelf(self._monitor, None if self.is_snapshot else self.baseline, kinds)
        if store and self._shelf and not self.is_snapshot:
            with store.reading() as connection:
                size, is_complete = (
                    None if refresh else self._shelf.size(connection),
                    self._shelf.is_complete(connection),
                )
            live = self._size(engine, now) if size else None
            if size and live and (live[0] < size[0] or live[1] < size[1]):
                with store.reading() as connection:
                    self._stored = self._shelf.load(connection)
            else:
                # A table can change without changing its size, so it is kept anew each time.
                self._wants_keeping = live is None or live != size or not is_complete or self.table is not None
        if self._gone and self._stored is None:
            raise DataError(f"baseline: {self._gone}")

    def periods(self, window: Window) -> tuple[Window, ...]:
        return () if self._monitor.is_snapshot else tuple(self._monitor.periods(self.baseline, window))

    def receive(self, request: Request, reading: Reading, privacy: Privacy) -> None:
        summary = reading.summary
        kept = storable_baseline(privacy, reading.kept, summary)
        if not all(part.is_whole for part in (request.kept or {}).values()):
            summary.notes.append(OTHER_KEY)
        if request.keep == "current" and summary.rows:
            self._to_save = kept, [summary.rows], request.window.end
        elif request.keep == "baseline" and summary.baseline_rows:
            tallies = [reading.tallies[period] for period in request.periods]
            self._to_save = kept, [summary.baseline_rows, 0, 0] if self.table else _total(tallies), None
        elif request.kept is not None and not self.is_snapshot:
            summary.notes.append(FROM_STORE)

    def save(self, connection: sa.Connection) -> int:
        """Keep what the run made of the baseline, in the run's transaction. Returns its rows, if anything was kept."""
        saving, self._to_save = self._to_save, None
        if not (self._shelf and saving):
            return 0
        self._shelf.save(connection, *saving)
        return saving[1][0]

    def request(self, window: Window) -> Request:
        if self.is_snapshot and self._shelf:
            with self._store.reading() as connection:
                before = self._shelf.snapshot_before(connection, window.end)
                return Request(window, kept=self._shelf.load(connection, before) if before else {}, keep="current")
        # A window inside the baseline's span is cut out of it, which only the rows themselves allow.
        overlaps = (span := self._span()) is not None and span.start < window.end and window.start < span.end
        if self._stored is not None and not overlaps:
            return Request(window, kept=self._stored)
        keep = self._wants_keeping and not overlaps
        self._wants_keeping &= overlaps
        return Request(window, self.periods(window), self.table, keep="baseline" if keep else None)

    def _span(self) -> Window | None:
        start, end, calendar = self.baseline.start, self.baseline.end, self._monitor.calendar
        return Window(calendar.instant(start), calendar.instant(end)) if start and end else None

    def _size(self, engine: Engine, now: datetime) -> list[int]:
        if span := self._span():
            return _total(list(engine.tally([span], now).values()))
        return [self.table.count([]) if self.table else 0, 0, 0]


def _total(tallies: Sequence[Tally]) -> list[int]:
    return [sum(counts) % 2**64 for counts in zip(*tallies, strict=True)]
