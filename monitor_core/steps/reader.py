"""Reads a monitor's windows from its warehouse and measures them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Baseline
from monitor_core.engines.base import Reading, Request, Tally
from monitor_core.engines.choosing import ROW_BYTES, choose_engine
from monitor_core.engines.labels import labels_are_in
from monitor_core.engines.redaction import refuse_personal_segments
from monitor_core.metrics.measuring import Measured, measure
from monitor_core.steps.baselines import Comparison
from monitor_core.steps.inspecting import Inspector
from monitor_core.store.baselines import digest, source_key
from monitor_core.store.database import Store
from monitor_core.store.runs import Progress, Stamp, load_progress
from monitor_core.summary.checks import CheckResult
from monitor_core.summary.groups import SchemaChange
from monitor_core.warehouse.connecting import Warehouses
from monitor_core.warehouse.features import find_features
from monitor_core.warehouse.log import Log, Table
from monitor_core.warehouse.timestamps import merged
from monitor_core.windows import Window

if TYPE_CHECKING:
    from monitor_core.quality.checking import Checker

# How many summaries of a column in a group one read may hold.
_MOST_SUMMARIES = 30_000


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
        if store and not refresh:
            with store.reading() as connection:
                progress = load_progress(connection, monitor.name)
        known = progress.feature_types if progress.source_key == source_key(monitor) else {}
        self.monitor, gone = monitor, _gone_segment_columns(monitor, warehouses, known)
        if gone:
            usable = tuple(one for one in monitor.segments if gone.isdisjoint(one.columns))
            self.monitor = monitor = monitor.model_copy(update={"segments": usable})
        self.now = now
        self.log = Log(warehouses.source, monitor)
        named = [monitor.main_baseline, *(policy.baseline for policy in monitor.policies if policy.baseline)]
        self.comparisons = [Comparison(baseline, self.log, warehouses) for baseline in dict.fromkeys(named)]
        tables = [comparison.table for comparison in self.comparisons if comparison.table]
        self.features = find_features(self.log, known, tables)
        for name in gone - self.features.types.keys():
            self.features.types[name] = known[name]
            self.features.changes.append(SchemaChange(name, known[name], None))
        self.engine = choose_engine(self.log, self.features, self._periods([newest]), tables)
        for comparison in self.comparisons:
            comparison.prepare(store, self.features, self.engine, now, refresh=refresh)
        self._connections = warehouses.connections
        self.inspector = Inspector(monitor, store, self._checker)

    def observe(self, windows: Sequence[Window], *, check: bool = True) -> Iterator[Observation]:
        """The windows in order, as many from each read as memory allows."""
        metrics = self.monitor.measured.values()
        # The most that there can be, until a read shows how many there are.
        groups = (1 + self.monitor.max_segments * len(self.monitor.segments)) * len(self.comparisons)
        while chunk := self._next_read(windows, groups):
            windows = windows[len(chunk) :]
            requests = [comparison.requests(chunk) for comparison in self.comparisons]
            readings = self.engine.summarize([request for some in requests for request in some], self.now)
            groups = max(len(reading.summary.groups) for reading in readings) * len(self.comparisons)
            for at, window in enumerate(chunk):
                own = readings[at :: len(chunk)]
                against = {}
                for comparison, some, reading in zip(self.comparisons, requests, own, strict=True):
                    refuse_personal_segments(self.monitor, reading.summary)
                    comparison.receive(some[at], reading)
                    reading.summary.uncountable = bool(self.log.timestamps and self.log.timestamps.confuses(window))
                    against[comparison.baseline] = measure(reading.summary, metrics)
                    if self.monitor.estimates:
                        from monitor_core.explain.watching import add_estimates

                        add_estimates(against[comparison.baseline], self.engine, self.log, some[at], self.now)
                stamp = self._stamp(window, own[0].tallies, own[0].summary.baseline_rows)
                main = against[self.monitor.main_baseline]
                checks = self.inspector.results(window, stamp.rows) if check else []
                provenance = self._provenance(requests[0][at], own[0])
                yield Observation(window, main, against, self.engine.name, stamp, provenance, checks)

    def out_of_date(self, stored: Mapping[Window, Stamp]) -> list[Window]:
        """The stored windows whose rows or labels have changed, or whose wait has ended.

        One that has lost rows or labels stays as it is, since retention is the likely cause.
        """
        stored = {
            window: stamp for window, stamp in stored.items() if self.monitor.calendar.latest(window.end) == window
        }
        if not stored or self.monitor.is_snapshot:
            return []
        tallies = self.engine.tally(list({period for window in stored for period in self._watched(window)}), self.now)
        changed = []
        for window, old in stored.items():
            new = self._stamp(window, tallies, sum(tallies[period].rows for period in self._watched(window)[1:]))
            grew = new.baseline != old.baseline and new.baseline_rows >= old.baseline_rows
            if new.rows >= old.rows and new.labelled >= old.labelled and (new.own != old.own or grew):
                changed.append(window)
        return changed

    def save_baselines(self, connection: sa.Connection) -> list[int]:
        return [comparison.save(connection) for comparison in self.comparisons]

    def _checker(self) -> Checker:
        from monitor_core.quality.checking import Checker

        return Checker(self.log, self.features, self.engine, self.now, self._connections)

    def _watched(self, window: Window) -> list[Window]:
        """The window, then the periods in which late rows and labels would change its numbers."""
        main = self.comparisons[0]
        return [window, *(() if main.baseline.is_fixed else main.periods(window))]

    def _stamp(self, window: Window, tallies: Mapping[Window, Tally], baseline_rows: int) -> Stamp:
        own, *periods = (
            (*tallies[period], labels_are_in(self.monitor, period, tallies[period], self.now))
            for period in self._watched(window)
        )
        return Stamp(tallies[window].rows, tallies[window].labelled, baseline_rows, digest(own), digest(periods))

    def _periods(self, windows: Sequence[Window]) -> list[Window]:
        return [period for window in windows for one in self.comparisons for period in (window, *one.periods(window))]

    def _next_read(self, windows: Sequence[Window], groups: int) -> Sequence[Window]:
        """The first windows that fit in one read. It may hold twice one window's rows, so that few are read again."""
        size = max(_MOST_SUMMARIES // (groups * (len(self.features.measured) + 3)), 1)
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
            "definition": self.monitor.definition,
            "as_of": self.now.astimezone(zone).isoformat(),
            "baseline": {"from": origin, "periods": [span.isoformat(zone) for span in merged(request.periods)]},
            "versions": [
                {"model": summary.group.model, "version": version, "rows": rows}
                for summary in reading.summary.groups
                for version, rows in summary.versions.items()
            ],
        }


def _gone_segment_columns(monitor: Monitor, warehouses: Warehouses, known: Mapping[str, str]) -> set[str]:
    """Those that earlier runs had. Losing one is a schema breach, and must not end the run."""
    if not (had := {name for one in monitor.segments for name in one.columns if name in known}):
        return had
    table = Table(warehouses.source, monitor.source, "log")
    return {name for name in had if not table.find(name)}
