"""Finds each request's models and segments, and the spans of rows that belong to them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor_core.arrays import Integers
from monitor_core.config.columns import Segmentation
from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import MOST_MODELS, Request
from monitor_core.engines.groups import condition_segment, pooled_note, pooled_segment, reported_groups, too_many_models
from monitor_core.engines.local.layout import Layout, Span, joined
from monitor_core.engines.local.rows import Rows
from monitor_core.engines.local.values import categories
from monitor_core.sources.table import Field
from monitor_core.summary.groups import Group, Segment, model_name


@dataclass(slots=True)
class Cut:
    """One group's rows in one request."""

    group: Group
    current: Span
    baseline: tuple[Span, ...]
    periods: list[Span]
    """One for each of the request's periods."""


class _Split(NamedTuple):
    """Each row's segment as a code below `size`, for the tables that have the columns."""

    codes: dict[Rows, Integers]
    size: int
    values: Callable[[int], tuple[str | None, ...]]


class Grouping:
    def __init__(self, monitor: Monitor, source: Rows, tables: Sequence[Rows]) -> None:
        self._monitor = monitor
        self._source = source
        self._all = {rows.log: rows for rows in (source, *tables)}
        self.by_time = {rows: Layout(rows) for rows in self._all.values()}
        self._models = _split({rows: [rows.log.model] for rows in self._all.values() if rows.log.model})
        if self._models.size > MOST_MODELS:
            raise too_many_models(self._models.size)
        self._model_names = [model_name(self._models.values(code)[0]) for code in range(self._models.size)]
        self._whole = {rows: self._layout(rows, None, 1) for rows in self._all.values()}
        self._splits = {
            segmentation: _split(
                {rows: fields for rows in self._all.values() if (fields := rows.log.splits[segmentation])}
            )
            for segmentation in monitor.segments
        }
        self._shared = {
            segmentation: {rows: self._layout(rows, codes, split.size) for rows, codes in split.codes.items()}
            for segmentation, split in self._splits.items()
            if split.size <= max(monitor.max_segments, 2 if segmentation.name else 0)
        }

    def cuts(self, request: Request, notes: list[str]) -> list[Cut]:
        """The request's groups: each model whole, then its segments."""
        cuts = {cut.group: cut for cut in self._cuts(request, self._whole, [()])}
        for segmentation in self._splits:
            cuts |= {cut.group: cut for cut in self._cuts(request, *self._segments(request, segmentation, notes))}
        sizes = {group: (cut.current.size, sum(span.size for span in cut.baseline)) for group, cut in cuts.items()}
        reported = reported_groups(request, sizes, {condition_segment(one) for one in self._splits if one.name})
        nothing = Span(self._whole[self._source], 0, 0)
        return [cuts.get(group) or Cut(group, nothing, (), [nothing] * len(request.periods)) for group in reported]

    def _layout(self, rows: Rows, codes: Integers | None, size: int, among: Integers | None = None) -> Layout:
        if rows not in self._models.codes:
            return self.by_time[rows] if codes is None else Layout(rows, codes, size, among)
        models = self._models.codes[rows] if among is None else self._models.codes[rows][among]
        return Layout(rows, models if codes is None else models * size + codes, self._models.size * size, among)

    def _cuts(self, request: Request, layouts: dict[Rows, Layout], segments: Sequence[Segment | None]) -> Iterator[Cut]:
        source = layouts[self._source]
        table = layouts.get(self._all[request.table]) if request.table else None
        models: Sequence[str | None] = self._model_names if self._source.log.model else [None]
        for model_code, model in enumerate(models):
            for code, segment in enumerate(segments):
                if segment is None:
                    continue
                index = model_code * len(segments) + code
                periods = [source.span(index, period) for period in request.periods]
                # A baseline table with no model column is every model's baseline.
                whole = [table.span(index if table.rows.log.model else code, None)] if table else periods
                yield Cut(Group(model, segment), source.span(index, request.window), joined(whole), periods)

    def _segments(
        self, request: Request, segmentation: Segmentation, notes: list[str]
    ) -> tuple[dict[Rows, Layout], list[Segment | None]]:
        split = self._splits[segmentation]

        def segment(code: int) -> Segment | None:
            if segmentation.name:
                return condition_segment(segmentation) if split.values(code) == ("1",) else None
            return tuple(zip(segmentation.columns, split.values(code), strict=True))

        if segmentation in self._shared:
            return self._shared[segmentation], [segment(code) for code in range(split.size)]

        # Which segments are the largest depends on the window, so these layouts are the request's own.
        spans = [self.by_time[self._source].span(0, period) for period in request.read]
        among = {self._source: np.concatenate([span.positions() for span in spans])}
        if request.table and (table := self._all[request.table]) in split.codes:
            among[table] = np.arange(table.count)
        codes = {rows: split.codes[rows][positions] for rows, positions in among.items()}
        present, sizes = np.unique(np.concatenate(list(codes.values())), return_counts=True)
        largest = np.sort(present[np.argsort(-sizes, kind="stable")[: self._monitor.max_segments]])
        if pooled := len(present) - len(largest):
            notes.append(pooled_note(segmentation, pooled, self._monitor.max_segments))
        lookup = np.full(split.size, len(largest), np.int32)
        lookup[largest] = np.arange(len(largest))
        layouts = {rows: self._layout(rows, lookup[codes[rows]], len(largest) + 1, among[rows]) for rows in among}
        return layouts, [*map(segment, largest.tolist()), pooled_segment(segmentation)]


def _split(fields: dict[Rows, list[Field]]) -> _Split:
    """One code for each combination of values that occurs, in the order of the values."""
    if not fields:
        return _Split({}, 0, lambda _: ())
    columns = [
        categories([(rows.column(field), field.values) for rows, field in zip(fields, same, strict=True)])
        for same in zip(*fields.values(), strict=True)
    ]
    combined: Integers = np.zeros(sum(rows.count for rows in fields), np.int64)
    members = np.zeros((1, 0), np.int64)
    for column in columns:
        width = len(column.names) + 1
        present, combined = _compact(combined * width + np.concatenate(column.codes), len(members) * width)
        members = np.column_stack([members[present // width], present % width])

    def values(code: int) -> tuple[str | None, ...]:
        picked = zip(columns, members[code].tolist(), strict=True)
        return tuple(column.names[at].as_py() if at < len(column.names) else None for column, at in picked)

    parts = np.split(combined, np.cumsum([rows.count for rows in fields])[:-1])
    return _Split(dict(zip(fields, parts, strict=True)), len(members), values)


def _compact(codes: Integers, size: int) -> tuple[Integers, Integers]:
    """The codes that occur, and each row's place among them."""
    if size > len(codes):
        return np.unique(codes, return_inverse=True)
    occurs = np.bincount(codes, minlength=size) > 0
    return np.flatnonzero(occurs), (occurs.cumsum() - 1).take(codes)
