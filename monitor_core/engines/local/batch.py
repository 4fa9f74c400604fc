"""One read of the warehouse, summarised for every request."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitor_core.engines.base import Reading, Request, Tally
from monitor_core.engines.groups import repeated_ids_note
from monitor_core.engines.labels import labels_are_in, only_positives, repeated_labels_note
from monitor_core.engines.local.categorical import CategoricalColumn
from monitor_core.engines.local.grouping import Cut, Grouping
from monitor_core.engines.local.layout import Column, Layout, Span, joined
from monitor_core.engines.local.numeric import NumericColumn
from monitor_core.engines.local.outputs import Outputs
from monitor_core.engines.local.rows import Rows
from monitor_core.engines.local.values import categories, numbers, repeats
from monitor_core.engines.texts import flag_text
from monitor_core.privacy.concealment import stored_part
from monitor_core.summary.columns import ColumnSummary, Kind, Profile, Role
from monitor_core.summary.groups import Summary, WindowSummary
from monitor_core.summary.outcomes import Outcomes
from monitor_core.summary.references import KeptGroup, Reference
from monitor_core.warehouse.arrays import from_texts, take, to_numpy, whole
from monitor_core.warehouse.features import Feature
from monitor_core.warehouse.log import Field
from monitor_core.windows import Window


@dataclass(slots=True)
class Job:
    """One group of one request: its rows, and the summary that is being filled in."""

    request: Request
    reading: Reading
    cut: Cut
    summary: Summary
    ready: tuple[Span, ...]
    """The part of the baseline whose labels are in."""
    history: list[Span] = field(default_factory=list)
    ready_history: list[Span] = field(default_factory=list)
    stored: KeptGroup | None = field(init=False)

    def __post_init__(self) -> None:
        self.stored = None if self.request.kept is None else stored_part(self.request.kept, self.cut.group)

    @property
    def keeping(self) -> KeptGroup:
        return self.reading.kept[self.cut.group]


def tallies(rows: Rows, by_time: Layout, outputs: Outputs, periods: Sequence[Window]) -> dict[Window, Tally]:
    spans = {period: by_time.span(0, period) for period in periods}
    if rows not in outputs.label_values:
        return {period: Tally(span.size) for period, span in spans.items()}
    labelled = Column({rows: outputs.labelled(outputs.label_values[rows])}, np.bool_)
    marks = Column({rows: outputs.marks(rows)}, np.uint64)
    return {
        period: Tally(span.size, int(np.count_nonzero(labelled.of([span]))), int(marks.of([span]).sum()))
        for period, span in spans.items()
    }


class Batch:
    """`tables` starts with the source. With the readings of an earlier batch, this one adds columns to those."""

    def __init__(
        self, tables: Sequence[Rows], requests: Sequence[Request], now: datetime, earlier: Sequence[Reading] = ()
    ) -> None:
        self.tables = tables
        self._source = source = tables[0]
        self._monitor = monitor = source.log.monitor
        self.outputs = Outputs(monitor, tables, now)
        grouping = Grouping(monitor, source, tables[1:])
        self._by_time = grouping.by_time[source]
        periods = {period for request in requests for period in (request.window, *request.periods)}
        counted = tallies(source, self._by_time, self.outputs, list(periods))
        self._is_ready = {period: labels_are_in(monitor, period, tally, now) for period, tally in counted.items()}
        self.readings = list(earlier)
        self.jobs: list[Job] = []
        self._cached = 0
        for at, request in enumerate(requests):
            notes: list[str] = []
            cuts = grouping.cuts(request, notes)
            if not earlier:
                groups = [Summary(cut.group, Outcomes(cut.current.size), Outcomes(0)) for cut in cuts]
                summary = WindowSummary(request.window, groups, self._is_ready[request.window], notes=notes)
                own = {period: counted[period] for period in (*request.periods, request.window)}
                self.readings.append(Reading(summary, own, {cut.group: KeptGroup() for cut in cuts if request.keep}))
            jobs = list(self._jobs(request, self.readings[at], cuts))
            self.jobs += jobs
            if len(requests) > 1:
                self._cached = max(self._cached, 2 * sum(len(job.history) + 1 for job in jobs))

    def _jobs(self, request: Request, reading: Reading, cuts: list[Cut]) -> Iterator[Job]:
        summaries = {summary.group: summary for summary in reading.summary.groups}
        ready = [self._is_ready[period] for period in request.periods]
        for cut in cuts:
            if cut.group not in summaries:
                continue
            job = Job(request, reading, cut, summaries[cut.group], cut.baseline)
            by_period = [
                span if is_ready else span._replace(stop=span.start)
                for span, is_ready in zip(cut.periods, ready, strict=False)
            ]
            if not all(ready):
                job.ready = joined(by_period)
            if job.stored is not None:
                job.summary.periods = job.stored.periods
            elif self._monitor.needs_history(cut.group):
                job.summary.periods, job.history, job.ready_history = list(request.periods), cut.periods, by_period
            yield job

    def outcomes(self) -> None:
        """Fill in each group's performance, versions, and what there is to say of the labels."""
        of_period = lru_cache(self._cached)(lambda span: self.outputs.outcomes([span], curves=False))
        problem = None
        for job in self.jobs:
            summary, cut = job.summary, job.cut
            if summary is job.reading.summary.groups[0]:
                problem = self._label_notes(job.request, job.reading)
            summary.current = self.outputs.outcomes([cut.current], curves=True)
            summary.current.problem = problem
            if (stored := job.stored) is not None:
                summary.baseline, summary.history = stored.outcomes, stored.history
            else:
                summary.baseline = self.outputs.outcomes(job.ready, curves=True)
                summary.baseline.rows = sum(span.size for span in cut.baseline)
                summary.baseline.problem = None if self._monitor.labels.missing_means else problem
                summary.history = [
                    of_period(ready) if ready == span else Outcomes(span.size)
                    for span, ready in zip(job.history, job.ready_history, strict=True)
                ]
            if job.request.keep == "current":
                job.keeping.outcomes = summary.current
            elif job.request.keep:
                kept = job.keeping
                kept.outcomes, kept.history, kept.periods = summary.baseline, summary.history, summary.periods
            if self._versions and not cut.group.segment:
                column, names = self._versions
                counts = np.bincount(column.of([cut.current])).tolist()
                summary.versions = {name: count for name, count in zip(names, counts, strict=False) if count}

    @cached_property
    def _versions(self) -> tuple[Column, list[str]] | None:
        if (version := self._source.log.version) is None:
            return None
        (codes,), names = categories([(self._source.column(version), version.values)])
        return Column({self._source: codes}, np.int32), names.to_pylist()

    def _label_notes(self, request: Request, reading: Reading) -> str | None:
        source, log, notes = self._source, self._source.log, reading.summary.notes
        current = self._by_time.span(0, request.window)
        if log.label and log.label_rows:
            repeated = to_numpy(source.column(log.label_rows).cast(pa.int64()))[current.positions()] > 1
            if repeated.any():
                agreed = self.outputs.labelled(self.outputs.label_values[source][current.positions()])
                notes.append(repeated_labels_note(int(repeated.sum()), int((repeated & ~agreed).sum())))
        if self._monitor.task != "binary" or not log.label:
            return None
        # With missing_means, the baseline's negatives are filled in and say nothing of a window that still waits.
        periods = () if self._monitor.labels.missing_means else request.periods
        spans = joined(self._by_time.span(0, period) for period in sorted((*periods, request.window)))
        counts = self.outputs.label_counts(spans)
        problem = only_positives(self._monitor, counts.keys(), sum(counts.values()), sum(span.size for span in spans))
        if problem:
            notes.append(f"Performance is not measured: {problem}.")
        return problem

    def repeated_ids(self) -> None:
        """Note the ids that one model has more than once in a window."""
        source, log = self._source, self._source.log
        columns = [whole(source.column(one)) for one in (*log.ids, *filter(None, [log.model]))] if log.ids else []
        for reading in self.readings if columns else ():
            positions = self._by_time.span(0, reading.summary.window).positions()
            ids, rows = repeats([take(column, positions) for column in columns], required=len(log.ids))
            reading.summary.notes += [repeated_ids_note(ids, rows)] if ids else []

    def output(self, name: str, role: Role, values: Mapping[Rows, NDArray[Any]]) -> None:
        """Summarise a prediction, score or label column."""
        if role == "score" or self._monitor.task == "regression":
            self._summarize(name, "numeric", role, self._numeric(name, values))
        else:
            column = CategoricalColumn(Column(values, np.int32), from_texts(self.outputs.classes), cached=self._cached)
            self._summarize(name, "categorical", role, column)

    def feature(self, feature: Feature) -> None:
        name = feature.name
        fields: dict[Rows, Field] = {rows: found for rows in self.tables if (found := rows.log.table.feature(name))}
        if feature.kind == "categorical":
            codes, names = categories([(rows.column(found), found.values) for rows, found in fields.items()])
            column = Column(dict(zip(fields, codes, strict=True)), np.int32)
            self._summarize(name, "categorical", "feature", CategoricalColumn(column, names, cached=self._cached))
            return
        read = {rows: numbers(rows.column(found)) for rows, found in fields.items()}
        self._summarize(
            name, "numeric", "feature", self._numeric(name, {rows: one.values for rows, one in read.items()})
        )
        if bad := {rows: one.unreadable for rows, one in read.items() if one.unreadable is not None}:
            self._flag_text(name, Column(bad, np.bool_), next(one.shape for one in read.values() if one.shape))

    def _flag_text(self, name: str, unreadable: Column, shape: str) -> None:
        for job in self.jobs:
            current, baseline = (int(unreadable.of(spans).sum()) for spans in ([job.cut.current], job.cut.baseline))
            flag_text(job.reading, job.summary, name, shape, current, baseline)

    def _numeric(self, name: str, values: Mapping[Rows, NDArray[Any]]) -> NumericColumn:
        distances = not self._monitor.measured.keys().isdisjoint(("ks", "wasserstein"))
        bins = self._monitor.bins_for(name)
        return NumericColumn(Column(values, np.float64), bins, distances=distances, cached=self._cached)

    def _summarize(self, name: str, kind: Kind, role: Role, column: NumericColumn | CategoricalColumn) -> None:
        # Many windows can share one fixed baseline.
        reference_of = lru_cache(self._cached)(column.reference)
        for job in self.jobs:
            keep, known = job.request.keep, None
            if (stored := job.stored) is not None:
                reference = stored.columns.get(name) or Reference(Profile(0, 0))
            else:
                spans, periods = (job.ready, job.ready_history) if role == "label" else (job.cut.baseline, job.history)
                reference, known = reference_of(spans, tuple(periods), keep=keep == "baseline")
            summary = ColumnSummary(
                name, kind, role, Profile(0, 0), reference.profile, reference.bins, reference.history
            )
            summary.redacted, summary.approximate = reference.redacted, set(reference.approximate)
            column.compare(summary, job.cut.current, reference, known)  # type: ignore[arg-type]
            job.summary.columns[name] = summary
            if keep:
                own = reference if keep == "baseline" else column.reference((job.cut.current,), (), keep=True)[0]
                job.keeping.columns[name] = own
