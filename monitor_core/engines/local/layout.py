"""Orders rows by group and then by time, so that any group's period is one slice of any column."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor_core.arrays import Integers
from monitor_core.engines.local.rows import Rows
from monitor_core.windows import Window

_GATHERED_LAYOUTS = 8


class Span(NamedTuple):
    layout: "Layout"
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    def positions(self) -> Integers:
        """Which of the fetched rows these are."""
        order = self.layout.order
        return np.arange(self.start, self.stop) if order is None else order[self.start : self.stop]


class Layout:
    """`codes` gives each row's group, below `groups`; with `among`, it covers only those rows."""

    def __init__(
        self, rows: Rows, codes: Integers | None = None, groups: int = 1, among: Integers | None = None
    ) -> None:
        self.rows = rows
        self._width = len(rows.edges) + 1
        self.order: Integers | None = None
        if codes is None and rows.in_time_order:
            inner = rows.times.searchsorted(rows.edges).tolist() if rows.times is not None else []
            self._offsets: list[int] = [0, *inner, rows.count]
            return
        keys = rows.buckets if among is None else rows.buckets[among]
        if codes is not None:
            keys = codes.astype(np.intp) * self._width + keys
        self._offsets = [0, *np.bincount(keys, minlength=groups * self._width).cumsum().tolist()]
        # NumPy sorts keys of up to 16 bits by radix, in linear time.
        order = keys.astype(np.min_scalar_type(groups * self._width)).argsort(kind="stable")
        self.order = order if among is None else among[order]

    def span(self, group: int, period: Window | None) -> Span:
        first, last = self.rows.bucket_range(period)
        return Span(self, self._offsets[group * self._width + first], self._offsets[group * self._width + last])


def joined(spans: Iterable[Span]) -> tuple[Span, ...]:
    """The same rows in as few spans as can be."""
    result: list[Span] = []
    for span in spans:
        if result and result[-1].stop == span.start:
            result[-1] = Span(span.layout, result[-1].start, span.stop)
        elif span.size:
            result.append(span)
    return tuple(result)


class Column:
    """A column's values for each set of rows that has it, to be sliced by spans."""

    def __init__(self, values: Mapping[Rows, NDArray[Any]], dtype: type[np.generic]) -> None:
        self._dtype = dtype
        self._rows = frozenset(values)

        # A closure, not a method: a cache that held `self` would keep the arrays until the next garbage collection.
        @lru_cache(_GATHERED_LAYOUTS)
        def ordered(layout: Layout) -> NDArray[Any]:
            return values[layout.rows] if layout.order is None else values[layout.rows].take(layout.order)

        self._ordered = ordered

    def covers(self, spans: Sequence[Span]) -> bool:
        return all(span.layout.rows in self._rows for span in spans)

    def of(self, spans: Sequence[Span]) -> NDArray[Any]:
        """The spans' values; none where their table lacks the column. It may share memory, so never write to it."""
        pieces = [self._ordered(layout)[start:stop] for layout, start, stop in spans if layout.rows in self._rows]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces) if pieces else np.zeros(0, self._dtype)
