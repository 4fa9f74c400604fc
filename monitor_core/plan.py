"""What one run reads, resolved once from the monitor's file, its source and what the store remembers."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import groupby, takewhile

import sqlalchemy as sa

from monitor_core.baselines.base import BaselineSource
from monitor_core.baselines.context import Context
from monitor_core.baselines.fixed import FixedBaseline
from monitor_core.baselines.probe import Probe
from monitor_core.baselines.rolling import RollingBaseline
from monitor_core.baselines.sketch_cache import SketchCache
from monitor_core.baselines.snapshot import SnapshotBaseline
from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Baseline
from monitor_core.engines.base import Tally
from monitor_core.engines.choosing import ROW_BYTES, Engines
from monitor_core.engines.labels import labels_are_in
from monitor_core.errors import DataError
from monitor_core.hashing import digest, value_hash
from monitor_core.observation import Due, Stamp
from monitor_core.sources.connecting import Warehouses
from monitor_core.sources.features import find_features
from monitor_core.sources.log import Log
from monitor_core.sources.preview import preview
from monitor_core.sources.table import Table
from monitor_core.store.baselines import source_key
from monitor_core.store.database import Store
from monitor_core.store.monitors import Progress, load_progress, save_progress
from monitor_core.summary.groups import SchemaChange
from monitor_core.windows import Window

# One read holds at most so many summaries of a column in a group. Each takes about 10 kB, and together they get a
# sixth of the memory.
_MOST_SUMMARIES = 30_000
_BUDGET_PER_SUMMARY = 60_000
# The settings that change no number and no verdict.
_OF_RUNNING = {"source", "notify", "remind", "dashboard_url", "schedule", "airflow", "compute", "memory_mb"}


class Plan:
    """`newest` is the last window that will be asked for, and `now` decides whose wait for labels is over.

    With `refresh`, what the store has of the fixed baselines and the features' types is ignored.
    """

    def __init__(
        self,
        monitor: Monitor,
        warehouses: Warehouses,
        store: Store | None,
        newest: Window,
        now: datetime,
        *,
        refresh: bool = False,
        read_only: bool = False,
    ) -> None:
        progress = Progress()
        if store:
            with store.reading() as connection:
                progress = load_progress(connection, monitor.name)
        known, is_edited = {} if refresh else progress.feature_types, progress.source_key != source_key(monitor)
        privacy = replace(progress.privacy.under(monitor), hidden=frozenset())
        if gone := _gone_segment_columns(monitor, warehouses, known):
            usable = tuple(one for one in monitor.segments if gone.isdisjoint(one.columns))
            monitor = monitor.model_copy(update={"segments": usable})
        self.monitor, self.store, self.now, self.connections = monitor, store, now, warehouses.connections
        self.log = Log(warehouses.source, monitor)
        opened = {setting: _open(setting, monitor, warehouses) for setting in monitor.baselines}
        tables = [one for one in opened.values() if isinstance(one, Log)]
        self.features = find_features(self.log, known, tables, erased=privacy.erased, is_edited=is_edited)
        for name in gone - self.features.types.keys():
            self.features.types[name] = known[name]
            self.features.changes.append(SchemaChange(name, known[name], None))
        self.features.traits = {} if is_edited else dict(privacy.traits)
        periods = [] if monitor.is_snapshot else monitor.periods(monitor.main_baseline, newest)
        self.privacy = preview(self.log, tables, self.features, privacy, newest, periods)
        self.hidden = progress.privacy.hidden
        """The columns that were hidden in the last window that was measured whole."""
        self.engines = Engines(self.log, self.features)
        self._context = Context(self.log, self.features, self.engines, self.privacy, now, store, read_only)
        self.probe = Probe(self._context)
        self.sketches = SketchCache(self._context, self.probe)
        self.baselines = [self._baseline(setting, table, refresh) for setting, table in opened.items()]
        """The monitor's own first."""
        # The most that there can be, until a read shows how many there are.
        self.groups = 1 + monitor.max_segments * len(monitor.segments)

    def columns(self, due: Due) -> Set[str] | None:
        """Those to summarise, or None for all."""
        return {str(self.monitor.label_column)} if due.labels_only else None

    def reads(self, due: Sequence[Due]) -> Iterator[Sequence[Due]]:
        """The windows in order, as many for each read as memory allows."""
        for _, alike in groupby(due, key=lambda one: one.labels_only):
            rest: Sequence[Due] = list(alike)
            while rest:
                yield (some := self._next_read(rest))
                rest = rest[len(some) :]

    def watched(self, window: Window) -> list[Window]:
        """The window, then the periods in which late rows and labels would change its numbers."""
        return [window, *self.baselines[0].watched(window)]

    def stamp(self, window: Window, tallies: Mapping[Window, Tally], baseline_rows: int) -> Stamp:
        watched = [(period, tallies[period]) for period in self.watched(window)]
        own, *periods = ((*one[:3], labels_are_in(self.monitor, period, one, self.now)) for period, one in watched)
        own_rows, *rows = ((one.rows, one.row_checksum) for _, one in watched)
        digests = digest(own), digest(periods), digest(own_rows), digest(rows)
        return Stamp(tallies[window].rows, tallies[window].labelled, baseline_rows, *digests, self._settings)

    def progress(self) -> Progress:
        """What the next run should know of the source."""
        learnt = replace(self.privacy, traits=self.features.traits, hidden=self.hidden, erased=self.privacy.redacted)
        return Progress(source_key=source_key(self.monitor), feature_types=self.features.types, privacy=learnt)

    def save(self, connection: sa.Connection, reached: Progress) -> None:
        """Store what outlasts one window. `reached` has the times, for a run that moved incidents."""
        for baseline in self.baselines:
            baseline.save(connection)
        self.probe.save(connection)
        self.sketches.save(connection)
        times = {name: getattr(reached, name) for name in ("as_of", "ran_until", "filled_until")}
        save_progress(
            connection, self.monitor, replace(self.progress(), **times), replace(self.privacy, hidden=self.hidden)
        )

    def _baseline(self, setting: Baseline, table: Log | DataError | None, refresh: bool) -> BaselineSource:
        if self.monitor.is_snapshot and not setting.is_given:
            return SnapshotBaseline(setting, self._context)
        if setting.is_fixed:
            return FixedBaseline(setting, self._context, self.probe, table, refresh=refresh)
        return RollingBaseline(setting, self._context, self.probe, self.sketches)

    def _next_read(self, due: Sequence[Due]) -> Sequence[Due]:
        """It may hold twice one window's rows, so that few are read again."""
        most = min(_MOST_SUMMARIES, self.monitor.memory_bytes // _BUDGET_PER_SUMMARY)
        columns = 3 + (0 if due[0].labels_only else len(self.features.measured))
        due = due[: max(most // (self.groups * len(self.baselines) * columns), 1)]
        if len(due) == 1:
            return due
        self.probe.count(self._periods(due))
        # A window with a large baseline needs the sketch of the one before it, and so has a read of its own.
        due = list(takewhile(lambda one: not any(side.is_large(one.window) for side in self.baselines), due)) or due[:1]
        while len(due) > 1 and self.engines.is_local([one.from_rows(due[-1].window) for one in self.baselines]):
            room = max(self.monitor.memory_bytes // ROW_BYTES, 2 * self.log.count(self._periods(due[-1:])))
            if self.log.count(self._periods(due)) <= room:
                break
            due = due[: len(due) // 2]
        return due

    def _periods(self, due: Sequence[Due]) -> list[Window]:
        return [period for window, _ in due for one in self.baselines for period in (window, *one.periods(window))]

    @cached_property
    def _settings(self) -> str:
        """Keyed, since a check may spell a hidden value."""
        settings = repr(self.monitor.model_dump(exclude=_OF_RUNNING))
        return f"{value_hash(digest(settings, self._context.labels_key, self.features.measured)):x}"


def _open(setting: Baseline, monitor: Monitor, warehouses: Warehouses) -> Log | DataError | None:
    """A baseline's own table. That it is gone is no error yet, since the store may have its summary."""
    try:
        return Log(warehouses.holding(setting), monitor, setting) if setting.is_given else None
    except DataError as error:
        return error


def _gone_segment_columns(monitor: Monitor, warehouses: Warehouses, known: Mapping[str, str]) -> set[str]:
    """Those that earlier runs had. Losing one is a schema breach, and must not end the run."""
    if not (had := {name for one in monitor.segments for name in one.columns if name in known}):
        return had
    table = Table(warehouses.source, monitor.source, "log")
    return {name for name in had if not table.find(name)}
