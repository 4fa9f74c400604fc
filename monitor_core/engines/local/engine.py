"""The local engine: reads as many columns at once as its memory allows, and spreads them over the cores."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial

import numpy as np

from monitor_core.engines.base import Reading, Request, Sample, Tally
from monitor_core.engines.functions import Functions
from monitor_core.engines.local.batch import Batch, tallies
from monitor_core.engines.local.cores import spread
from monitor_core.engines.local.frames import frame, table
from monitor_core.engines.local.layout import Layout, Span
from monitor_core.engines.local.outputs import Outputs
from monitor_core.engines.local.rows import Rows, parquet_files
from monitor_core.summary.outcomes import Outcomes
from monitor_core.warehouse.features import Feature, Features
from monitor_core.warehouse.log import Field, Log
from monitor_core.windows import Window


class LocalEngine:
    name = "local"

    def __init__(self, log: Log, features: Features) -> None:
        self._log = log
        self._monitor = log.monitor
        self._features = features
        self._functions = Functions(log.monitor)

    def summarize(self, requests: Sequence[Request], now: datetime) -> list[Reading]:
        periods = list({period for request in requests for period in (request.window, *request.periods)})
        logs = [self._log, *dict.fromkeys(request.table for request in requests if request.table)]
        readings: list[Reading] = []
        for features in self._batches(logs, periods):
            batch = Batch([Rows(log, self._fields(log, features), periods) for log in logs], requests, now, readings)
            tasks: list[Callable[[], None]] = (
                [] if readings else [batch.outcomes, batch.repeated_ids, *self._output_tasks(batch)]
            )
            tasks += [partial(batch.feature, feature) for feature in features]
            count = sum(rows.count for rows in batch.tables)
            spread(tasks, rows=count, memory=self._monitor.memory_bytes, windows=len(requests))
            readings = batch.readings
            if self._functions:
                self._call_functions(batch)
            for rows in batch.tables:
                rows.check_unchanged()
        for reading in readings:
            self._features.describe(reading.summary, self._monitor.output_roles)
        return readings

    def queries(self, requests: Sequence[Request], now: datetime) -> list[str]:
        periods = [period for request in requests for period in (request.window, *request.periods)]
        logs = [self._log, *dict.fromkeys(request.table for request in requests if request.table)]
        fields = {log: dict.fromkeys([*log.keys(), *self._fields(log, self._features.measured)]) for log in logs}
        return [log.select([field.sql for field in fields[log]], periods) for log in logs]

    def tally(self, periods: Sequence[Window], now: datetime) -> dict[Window, Tally]:
        rows = Rows(self._log, (), periods)
        return tallies(rows, Layout(rows), Outputs(self._monitor, [rows], now), periods)

    def sample(
        self, log: Log, periods: Sequence[Window], now: datetime, limit: int | None, only: Sequence[Field] | None = None
    ) -> Sample:
        rows = Rows(log, log.everything() if only is None else only, periods)
        layout = Layout(rows)
        wanted: Sequence[Window | None] = periods if log.timestamps else [None]
        positions = np.concatenate([np.zeros(0, int), *(layout.span(0, period).positions() for period in wanted)])
        total = len(positions)
        if limit is not None and total > limit:
            positions = np.sort(np.random.default_rng(0).choice(positions, limit, replace=False))
        return Sample(table(rows, Outputs(self._monitor, [rows], now), positions, only), total, self._monitor)

    def _batches(self, logs: Sequence[Log], periods: Sequence[Window]) -> list[list[Feature]]:
        features = self._features.measured
        queried = [log for log in logs if not parquet_files(log) or log.table.has_derived_features]
        # A Python metric gets whole rows, so then nothing is gained by splitting.
        if not queried or not features or self._functions:
            return [features]
        rows = max(sum(log.count(periods) for log in queried), 1)
        keys = self._log.row_bytes(self._log.keys())
        room, used, batches = max(self._monitor.memory_bytes // rows - keys, keys), 0, list[list[Feature]]([[]])
        for feature in features:
            size = self._log.row_bytes(filter(None, [self._log.table.feature(feature.name)]))
            if used and used + size > room:
                batches.append([])
                used = 0
            batches[-1].append(feature)
            used += size
        return batches

    def _fields(self, log: Log, features: Iterable[Feature]) -> list[Field]:
        found = filter(None, (log.table.feature(feature.name) for feature in features))
        return [*found, *log.ids, *(log.everything() if self._functions else ())]

    def _output_tasks(self, batch: Batch) -> list[Callable[[], None]]:
        outputs = batch.outputs
        values = {self._log.scores[name].name: column for name, column in outputs.score_values.items()}
        by_role = {"prediction": outputs.prediction_values, "label": outputs.label_values}
        return [
            partial(batch.output, name, role, values[name] if role == "score" else by_role[role])
            for name, role in self._monitor.output_roles.items()
        ]

    def _call_functions(self, batch: Batch) -> None:
        frames = {rows: frame(rows, batch.outputs, np.arange(rows.count)) for rows in batch.tables}
        custom = self._functions.need_history

        for job in batch.jobs:
            summary = job.summary
            sides: list[tuple[Outcomes, Sequence[Span]]] = [(summary.current, [job.cut.current])]
            if job.stored is None:
                sides.append((summary.baseline, job.ready))
                sides += [(one, [span]) for one, span in zip(summary.history, job.ready_history, strict=True) if custom]
            for outcomes, spans in sides:
                positions = np.concatenate([np.zeros(0, int), *(span.positions() for span in spans)])
                rows = frames[spans[0].layout.rows if spans else batch.tables[0]].iloc[positions]
                outcomes.functions = self._functions.apply(rows)
