"""Reads a monitor's windows from its warehouse and measures them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Baseline
from monitor_core.engines.base import Reading, Request, Tally
from monitor_core.engines.choosing import ROW_BYTES, choose_engine
from monitor_core.engines.labels import labels_are_in
from monitor_core.metrics.measuring import Measured, measure
from monitor_core.privacy.concealment import common_versions, conceal
from monitor_core.steps.baselines import Comparison
from monitor_core.steps.inspecting import Inspector
from monitor_core.store.baselines import digest, source_key
from monitor_core.store.database import Store
from monitor_core.store.monitors import Progress, load_progress
from monitor_core.store.runs import Stamp
from monitor_core.summary.checks import CheckResult
from monitor_core.summary.groups import SchemaChange
from monitor_core.warehouse.connecting import Warehouses
from monitor_core.warehouse.features import find_features
from monitor_core.warehouse.log import Log, Table
from monitor_core.warehouse.preview import preview
from monitor_core.warehouse.timestamps import merged
from monitor_core.windows import Window

if TYPE_CHECKING:
    from monitor_core.quality.checking import Checker

# One read holds at most so many summaries of a column in a group. Each takes about 10 kB, and together they get a
# sixth of the memory.
_MOST_SUMMARIES = 30_000
_BUDGET_PER_SUMMARY = 60_000


@dataclass(slots=True)
class Observation:
    """One window, measured but not yet judged."""

    window: Window
    measured: Measured
    second: dict[Baseline, Measured]
    """Against each baseline that a policy names."""
    engine: str
    stamp: Stamp
    provenance: dict[str, Any]
    checks: list[CheckResult]


class Reader:
    """`newest` is the last window that will be asked for, and `now` decides whose wait for labels is over."""

    def __init__(
        self,
        monitor: Monitor,
        warehouses: Warehouses,
        store: Store | None,
        newest: Window,
        now: datetime,
        *,
        refresh: bool = False,
    ) -> None:
        progress = Progress()
        if store:
            with store.reading() as connection:
                progress = load_progress(connection, monitor.name)
        known, is_edited = {} if refresh else progress.feature_types, progress.source_key != source_key(monitor)
        privacy = replace(progress.privacy.under(monitor), hidden=frozenset())
        self.monitor, gone = monitor, _gone_segment_columns(monitor, warehouses, known)
        if gone:
            usable = tuple(one for one in monitor.segments if gone.isdisjoint(one.columns))
            self.monitor = monitor = monitor.model_copy(update={"segments": usable})
        self.now = now
        self.log = Log(warehouses.source, monitor)
        named = [monitor.main_baseline, *(policy.baseline for policy in monitor.policies if policy.baseline)]
        self.comparisons = [Comparison(baseline, self.log, warehouses) for baseline in dict.fromkeys(named)]
        tables = [comparison.table for comparison in self.comparisons if comparison.table]
        self.features = find_features(self.log, known, tables, erased=privacy.erased, is_edited=is_edited)
        for name in gone - self.features.types.keys():
            self.features.types[name] = known[name]
            self.features.changes.append(SchemaChange(name, known[name], None))
        self.features.traits = {} if is_edited else dict(privacy.traits)
        self.privacy = preview(self.log, tables, self.features, privacy, newest, self.comparisons[0].periods(newest))
        self.hidden = progress.privacy.hidden
        """The columns that were hidden in the last window observed."""
        self.engine = choose_engine(self.log, self.features, self._periods([newest]), tables)
        for comparison in self.comparisons:
            comparison.prepare(store, self.features, self.engine, now, refresh=refresh)
        self._connections = warehouses.connections
        self.inspector = Inspector(monitor, store, self._checker)

    def observe(self, windows: Sequence[Window], *, check: bool = True) -> Iterator[Observation]:
        """The windows in order, as many from each read as memory allows. It keeps none that it has handed over."""
        # The most that there can be, until a read shows how many there are.
        groups = (1 + self.monitor.max_segments * len(self.monitor.segments)) * len(self.comparisons)
        while chunk := self._next_read(windows, groups):
            windows = windows[len(chunk) :]
            requests = [comparison.request(window) for window in chunk for comparison in self.comparisons]
            waiting = deque(zip(requests, self.engine.summarize(requests, self.now), strict=True))
            groups = max(len(reading.summary.groups) for _, reading in waiting) * len(self.comparisons)
            for window in chunk:
                yield self._observation(window, [waiting.popleft() for _ in self.comparisons], check=check)

    def _observation(self, window: Window, read: Sequence[tuple[Request, Reading]], *, check: bool) -> Observation:
        """`read` has the window against each baseline, the monitor's own first."""
        against, self.hidden = {}, frozenset()
        for comparison, (request, reading) in zip(self.comparisons, read, strict=True):
            self.hidden |= conceal(self.privacy, reading.summary)
            comparison.receive(request, reading, self.privacy)
            reading.summary.is_snapshot = comparison.is_snapshot
            reading.summary.uncountable = bool(self.log.timestamps and self.log.timestamps.confuses(window))
            against[comparison.baseline] = measure(reading.summary, self.monitor.measured.values())
            if self.monitor.estimates:
                from monitor_core.explain.watching import add_estimates

                add_estimates(against[comparison.baseline], self.engine, self.log, request, self.now, self.privacy)
        request, reading = read[0]
        stamp = self.stamp(window, reading.tallies, reading.summary.baseline_rows)
        checks = self.inspector.results(window, stamp.rows) if check else []
        main, provenance = against[self.monitor.main_baseline], self._provenance(request, reading)
        return Observation(window, main, against, self.engine.name, stamp, provenance, checks)

    def progress(self) -> Progress:
        """What the next run should know of the source."""
        learnt = replace(self.privacy, traits=self.features.traits, hidden=self.hidden, erased=self.privacy.redacted)
        return Progress(source_key=source_key(self.monitor), feature_types=self.features.types, privacy=learnt)

    def save_baselines(self, connection: sa.Connection) -> list[int]:
        return [comparison.save(connection) for comparison in self.comparisons]

    def _checker(self) -> Checker:
        from monitor_core.quality.checking import Checker

        return Checker(self.log, self.features, self.engine, self.now, self._connections, self.privacy)

    def watched(self, window: Window) -> list[Window]:
        """The window, then the periods in which late rows and labels would change its numbers."""
        main = self.comparisons[0]
        return [window, *(() if main.baseline.is_fixed else main.periods(window))]

    def stamp(self, window: Window, tallies: Mapping[Window, Tally], baseline_rows: int) -> Stamp:
        own, *periods = (
            (*tallies[period], labels_are_in(self.monitor, period, tallies[period], self.now))
            for period in self.watched(window)
        )
        return Stamp(tallies[window].rows, tallies[window].labelled, baseline_rows, digest(own), digest(periods))

    def _periods(self, windows: Sequence[Window]) -> list[Window]:
        return [period for window in windows for one in self.comparisons for period in (window, *one.periods(window))]

    def _next_read(self, windows: Sequence[Window], groups: int) -> Sequence[Window]:
        """The first windows that fit in one read. It may hold twice one window's rows, so that few are read again."""
        most = min(_MOST_SUMMARIES, self.monitor.memory_bytes // _BUDGET_PER_SUMMARY)
        size = max(most // (groups * (len(self.features.measured) + 3)), 1)
        while len(chunk := windows[:size]) > 1 and self.engine.name == "local":
            rows = self.log.count(self._periods(chunk))
            if rows * ROW_BYTES <= self.monitor.memory_bytes or rows <= 2 * self.log.count(self._periods(chunk[-1:])):
                break
            size = len(chunk) // 2
        return chunk

    def _provenance(self, request: Request, reading: Reading) -> dict[str, Any]:
        zone = self.monitor.calendar.zone
        origin = "store" if request.kept is not None else "table" if request.table else "periods"
        return {
            "definition": replace(self.privacy, hidden=self.hidden).definition(self.monitor.definition),
            "as_of": self.now.astimezone(zone).isoformat(),
            "baseline": {"from": origin, "periods": [span.isoformat(zone) for span in merged(request.periods)]},
            "versions": [
                {"model": summary.group.model, "version": version, "rows": rows}
                for summary in reading.summary.groups
                for version, rows in common_versions(summary.versions).items()
            ],
        }


def _gone_segment_columns(monitor: Monitor, warehouses: Warehouses, known: Mapping[str, str]) -> set[str]:
    """Those that earlier runs had. Losing one is a schema breach, and must not end the run."""
    if not (had := {name for one in monitor.segments for name in one.columns if name in known}):
        return had
    table = Table(warehouses.source, monitor.source, "log")
    return {name for name in had if not table.find(name)}
