"""The baseline of a table with no timestamps: its summary as the run before found it."""

from collections.abc import Set
from datetime import datetime

import sqlalchemy as sa

from monitor_core.baselines.base import BaselineSource
from monitor_core.baselines.context import Context
from monitor_core.baselines.fixed import OTHER_KEY
from monitor_core.config.sources import Baseline
from monitor_core.engines.base import Reading, Request
from monitor_core.privacy.concealment import storable_baseline
from monitor_core.store.baselines import BaselineEntries
from monitor_core.summary.groups import Group
from monitor_core.summary.stored import GroupBaseline
from monitor_core.windows import Window


class SnapshotBaseline(BaselineSource):
    is_snapshot = True

    def __init__(self, setting: Baseline, context: Context) -> None:
        super().__init__(setting, context)
        self._entries = BaselineEntries(self._monitor, None, {one.name: one.kind for one in context.features.measured})
        self._to_save: tuple[dict[Group, GroupBaseline], list[int], datetime] | None = None

    def periods(self, window: Window) -> tuple[Window, ...]:
        return ()

    def from_rows(self, window: Window) -> Request:
        if self._context.store is None:
            return Request(window)
        with self._context.store.reading() as connection:
            before = self._entries.snapshot_before(connection, window.end)
            groups = self._entries.load(connection, before) if before else {}
        return Request(window, stored=self._stored(groups), to_store="current")

    def request(self, window: Window, only: Set[str] | None = None) -> Request:
        return self.from_rows(window)

    def receive(self, request: Request, reading: Reading) -> None:
        summary = reading.summary
        if request.stored and not all(part.is_whole for part in request.stored.groups.values()):
            summary.notes.append(OTHER_KEY)
        if request.to_store and summary.rows:
            groups = storable_baseline(self._context.privacy, reading.to_store, summary)
            self._to_save = groups, [summary.rows], request.window.end

    def save(self, connection: sa.Connection) -> int:
        saving, self._to_save = self._to_save, None
        if saving:
            self._entries.save(connection, *saving)
        return saving[1][0] if saving else 0
