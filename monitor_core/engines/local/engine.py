"""The local engine: reads as many columns at once as its memory allows, and spreads them over the cores."""

from collections.abc import Callable, Iterable, Sequence, Set
from datetime import datetime
from functools import partial

import numpy as np

from monitor_core.engines.assembly import Assembly
from monitor_core.engines.base import Reading, Request, Sample, Tally
from monitor_core.engines.functions import Functions
from monitor_core.engines.local.batch import Batch, tallies
from monitor_core.engines.local.cores import spread
from monitor_core.engines.local.frames import frame, table
from monitor_core.engines.local.layout import Layout, Span
from monitor_core.engines.local.outputs import Outputs
from monitor_core.engines.local.rows import Rows
from monitor_core.sources.features import Feature, Features
from monitor_core.sources.log import Log
from monitor_core.sources.table import Field
from monitor_core.summary.outcomes import Outcomes
from monitor_core.windows import Window


class LocalEngine:
    def __init__(self, log: Log, features: Features) -> None:
        self._log = log
        self._monitor = log.monitor
        self._features = features
        self._functions = Functions(log.monitor)

    def summarize(self, requests: Sequence[Request], now: datetime, only: Set[str] | None = None) -> list[Reading]:
        periods = list({period for request in requests for period in request.read})
        logs = [self._log, *dict.fromkeys(request.table for request in requests if request.table)]
        assemblies: list[Assembly] = []
        for features in self._batches(logs, periods, self._features.among(only)):
            tables = [Rows(log, self._fields(log, features, ids=only is None), periods) for log in logs]
            batch = Batch(tables, requests, now, assemblies)
            tasks = [] if assemblies else self._model_tasks(batch, only)
            tasks += [partial(batch.feature, feature) for feature in features]
            count = sum(rows.count for rows in tables)
            spread(tasks, rows=count, memory=self._monitor.memory_bytes, windows=len(requests))
            assemblies = list(batch.slices)
            if self._functions and only is None:
                self._call_functions(batch, now)
            for rows in tables:
                rows.check_unchanged()
        for assembly in assemblies:
            self._features.describe(assembly.reading.summary, self._monitor.output_roles)
        return [assembly.reading for assembly in assemblies]

    def queries(self, requests: Sequence[Request], now: datetime) -> list[str]:
        periods = [period for request in requests for period in request.read]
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
        return Sample(table(rows, now, positions, only), total, self._monitor)

    def _batches(self, logs: Sequence[Log], periods: Sequence[Window], features: list[Feature]) -> list[list[Feature]]:
        queried = [log for log in logs if not log.footers or log.table.has_derived_features]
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

    def _fields(self, log: Log, features: Iterable[Feature], *, ids: bool = True) -> list[Field]:
        found = filter(None, (log.table.feature(feature.name) for feature in features))
        return [*found, *(log.ids if ids else ()), *(log.everything() if self._functions else ())]

    def _model_tasks(self, batch: Batch, only: Set[str] | None) -> list[Callable[[], None]]:
        outputs = batch.outputs
        values = {self._log.scores[name].name: column for name, column in outputs.score_values.items()}
        by_role = {"prediction": outputs.prediction_values, "label": outputs.label_values}
        tasks: list[Callable[[], None]] = [batch.outcomes] if only is None or self._monitor.label_column in only else []
        tasks += [batch.repeated_ids] if only is None else []
        return tasks + [
            partial(batch.output, name, role, values[name] if role == "score" else by_role[role])
            for name, role in self._monitor.output_roles.items()
            if only is None or name in only
        ]

    def _call_functions(self, batch: Batch, now: datetime) -> None:
        frames = {rows: frame(rows, now) for rows in batch.tables}
        custom = self._functions.need_history

        for job in (one for slices in batch.slices.values() for one in slices):
            summary = job.part.summary
            sides: list[tuple[Outcomes, Sequence[Span]]] = [(summary.current, [job.cut.current])]
            if job.part.stored is None:
                sides.append((summary.baseline, job.ready))
                sides += [(one, [span]) for one, span in zip(summary.history, job.ready_history, strict=True) if custom]
            for outcomes, spans in sides:
                positions = np.concatenate([np.zeros(0, int), *(span.positions() for span in spans)])
                rows = frames[spans[0].layout.rows if spans else batch.tables[0]].iloc[positions]
                outcomes.functions = self._functions.apply(rows)
