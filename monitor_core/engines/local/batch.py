"""One read of the warehouse, summarised for every request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache, partial
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitor_core.arrays import Floats, from_texts, take, to_numpy, whole
from monitor_core.engines.assembly import Assembly, Part
from monitor_core.engines.base import Request, Tally
from monitor_core.engines.groups import repeated_ids_note
from monitor_core.engines.local.categorical import CategoricalColumn
from monitor_core.engines.local.grouping import Cut, Grouping
from monitor_core.engines.local.layout import Column, Layout, Span, joined
from monitor_core.engines.local.numeric import NumericColumn
from monitor_core.engines.local.outputs import Outputs
from monitor_core.engines.local.rows import Rows
from monitor_core.engines.local.values import categories, numbers, repeats
from monitor_core.engines.texts import flag_text
from monitor_core.errors import UnavailableError
from monitor_core.sources.features import Feature
from monitor_core.sources.table import Field
from monitor_core.summary.columns import ColumnSummary, Kind, Profile, Role
from monitor_core.summary.numeric import DISTANCE_METRICS
from monitor_core.summary.outcomes import LabelCounts, Outcomes
from monitor_core.summary.sorted_values import Sorted
from monitor_core.summary.stored import ColumnBaseline
from monitor_core.windows import Window


class Kernel(Protocol):
    """A column of either kind. Each has types of its own for a side's values and the baseline's."""

    def baseline(
        self, spans: Sequence[Span], periods: Sequence[Span], *, storable: bool
    ) -> tuple[ColumnBaseline, Any]: ...

    def current(self, span: Span) -> Any: ...

    def profile(self, side: Any, baseline: ColumnBaseline, /) -> Profile: ...

    def compare(self, summary: ColumnSummary, side: Any, baseline: ColumnBaseline, values: Any, /) -> None: ...

    def sketch(self, side: Any) -> Any: ...


@dataclass(slots=True)
class Slice:
    """One group of one request: its rows, and the part that is being filled in."""

    part: Part
    cut: Cut
    ready: tuple[Span, ...]
    """The part of the baseline whose labels are in."""
    history: list[Span]
    ready_history: list[Span]


def tallies(rows: Rows, by_time: Layout, outputs: Outputs, periods: Sequence[Window]) -> dict[Window, Tally]:
    labels = outputs.label_values.get(rows)
    terms = [np.zeros(rows.count, bool) if labels is None else outputs.labelled(labels), *outputs.marks(rows)]
    labelled, *marks = (Column({rows: one}, one.dtype.type) for one in terms)
    return {
        period: Tally(
            span.size, int(np.count_nonzero(labelled.of([span]))), *(int(one.of([span]).sum()) for one in marks)
        )
        for period in periods
        for span in [by_time.span(0, period)]
    }


class Batch:
    """`tables` starts with the source. With the assemblies of an earlier batch, this one adds columns to those."""

    def __init__(
        self, tables: Sequence[Rows], requests: Sequence[Request], now: datetime, earlier: Sequence[Assembly] = ()
    ) -> None:
        self.tables = tables
        self._source = source = tables[0]
        self._monitor = monitor = source.log.monitor
        self.outputs = Outputs(monitor, tables, now, requests)
        grouping = Grouping(monitor, source, tables[1:])
        self._by_time = grouping.by_time[source]
        periods = list({period for request in requests for period in request.read})
        counted = {} if earlier else tallies(source, self._by_time, self.outputs, periods)
        self.slices: dict[Assembly, list[Slice]] = {}
        for at, request in enumerate(requests):
            notes: list[str] = []
            cuts = {cut.group: cut for cut in grouping.cuts(request, notes)}
            sizes = {group: cut.current.size for group, cut in cuts.items()}
            assembly = earlier[at] if earlier else Assembly(monitor, request, sizes, counted, now, "local")
            assembly.reading.summary.notes += () if earlier else notes
            if not all(part.summary.group in cuts for part in assembly.parts):
                raise UnavailableError("The source's rows changed while they were being read. Run again.")
            self.slices[assembly] = [_slice(assembly, part, cuts[part.summary.group]) for part in assembly.parts]
        most = max(sum(len(one.history) + 1 for one in slices) for slices in self.slices.values())
        self._cached = 2 * most if len(requests) > 1 else 0

    def outcomes(self) -> None:
        """Fill in each group's performance, versions, and what there is to say of the labels."""
        of_period = lru_cache(self._cached)(lambda span: self.outputs.outcomes([span], curves=False))

        def of_baseline(one: Slice) -> tuple[Outcomes, list[Outcomes]]:
            whole = self.outputs.outcomes(one.ready, curves=True)
            whole.rows = sum(span.size for span in one.cut.baseline)
            periods = zip(one.history, one.ready_history, strict=True)
            return whole, [of_period(ready) if ready == span else Outcomes(span.size) for span, ready in periods]

        for assembly, slices in self.slices.items():
            grids = []
            for one in slices:
                ordered: dict[str, Floats] = {}
                current = self.outputs.outcomes([one.cut.current], curves=True, ordered=ordered)
                one.part.set_outcomes(current, partial(of_baseline, one))
                grids.append({key: Sorted(values).grid() for key, values in ordered.items() if assembly.request.sketch})
                if self._versions and not one.cut.group.segment:
                    column, names = self._versions
                    counts = np.bincount(column.of([one.cut.current])).tolist()
                    one.part.summary.versions = {name: rows for name, rows in zip(names, counts, strict=False) if rows}
            self._note_labels(assembly)
            assembly.sketch_outcomes(grids)

    @cached_property
    def _versions(self) -> tuple[Column, list[str]] | None:
        if (version := self._source.log.version) is None:
            return None
        (codes,), names = categories([(self._source.column(version), version.values)])
        return Column({self._source: codes}, np.int32), names.to_pylist()

    def _note_labels(self, assembly: Assembly) -> None:
        source, log, request = self._source, self._source.log, assembly.request
        current, repeated, conflicting = self._by_time.span(0, request.window), 0, 0
        if log.label and log.label_rows:
            is_repeated = to_numpy(source.column(log.label_rows).cast(pa.int64()))[current.positions()] > 1
            agreed = self.outputs.labelled(self.outputs.label_values[source][current.positions()])
            repeated, conflicting = int(is_repeated.sum()), int((is_repeated & ~agreed).sum())
        sides = [current], joined(self._by_time.span(0, period) for period in sorted(request.periods))
        counts = (
            self.outputs.label_counts(one) if self._monitor.kind.has_two_classes else LabelCounts() for one in sides
        )
        assembly.note_labels(*counts, repeated=repeated, conflicting=conflicting)

    def repeated_ids(self) -> None:
        """Note the ids that one model has more than once in a window."""
        source, log = self._source, self._source.log
        columns = [whole(source.column(one)) for one in (*log.ids, *filter(None, [log.model]))] if log.ids else []
        for reading in (one.reading for one in self.slices if columns):
            positions = self._by_time.span(0, reading.summary.window).positions()
            ids, rows = repeats([take(column, positions) for column in columns], required=len(log.ids))
            reading.summary.notes += [repeated_ids_note(ids, rows)] if ids else []

    def output(self, name: str, role: Role, values: Mapping[Rows, NDArray[Any]]) -> None:
        """Summarise a prediction, score or label column."""
        if self._monitor.output_kind(role) == "numeric":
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
        for assembly, slices in self.slices.items():
            for one in slices:
                current, baseline = (int(unreadable.of(spans).sum()) for spans in ([one.cut.current], one.cut.baseline))
                flag_text(assembly.reading, one.part.summary, name, shape, current, baseline)

    def _numeric(self, name: str, values: Mapping[Rows, NDArray[Any]]) -> NumericColumn:
        distances = not DISTANCE_METRICS.isdisjoint(self._monitor.measured)
        bins = self._monitor.bins_for(name)
        return NumericColumn(Column(values, np.float64), bins, distances=distances, cached=self._cached)

    def _summarize(self, name: str, kind: Kind, role: Role, column: Kernel) -> None:
        # Many windows can share one fixed baseline.
        baseline_of = lru_cache(self._cached)(column.baseline)
        for assembly, slices in self.slices.items():
            request, sketches = assembly.request, []
            for one in slices:
                baseline, values = one.part.stored_column(name), None
                if baseline is None:
                    spans, periods = (
                        (one.ready, one.ready_history) if role == "label" else (one.cut.baseline, one.history)
                    )
                    baseline, values = baseline_of(spans, tuple(periods), storable=request.to_store == "baseline")
                side, own = column.current(one.cut.current), partial(_as_baseline, column, one.cut.current)
                summary = one.part.add_column(name, kind, role, column.profile(side, baseline), baseline, own)
                column.compare(summary, side, baseline, values)
                sketches += [column.sketch(side)] if request.sketch else []
            if request.sketch and isinstance(column, CategoricalColumn):
                assembly.sketch_categories(name, sketches, column.names())
            elif request.sketch:
                assembly.sketch_numbers(name, sketches)


def _as_baseline(column: Kernel, span: Span) -> ColumnBaseline:
    return column.baseline((span,), (), storable=True)[0]


def _slice(assembly: Assembly, part: Part, cut: Cut) -> Slice:
    is_ready = [assembly.is_ready[period] for period in assembly.request.periods]
    ready = [span if one else span._replace(stop=span.start) for span, one in zip(cut.periods, is_ready, strict=True)]
    history = (cut.periods, ready) if part.periods else ([], [])
    return Slice(part, cut, cut.baseline if all(is_ready) else joined(ready), *history)
