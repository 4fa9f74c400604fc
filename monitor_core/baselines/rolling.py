"""A baseline that moves with the window. A large one is a merge of its periods' sketches."""

from collections.abc import Callable, Set
from functools import cache

from monitor_core.baselines.base import BaselineSource
from monitor_core.baselines.context import Context
from monitor_core.baselines.merge import Merge
from monitor_core.baselines.probe import Probe
from monitor_core.baselines.sketch_cache import SketchCache
from monitor_core.config.sources import Baseline
from monitor_core.engines.base import Reading, Request
from monitor_core.hashing import value_hash
from monitor_core.summary.columns import ColumnSummary
from monitor_core.windows import Window


class RollingBaseline(BaselineSource):
    def __init__(self, setting: Baseline, context: Context, probe: Probe, sketches: SketchCache) -> None:
        super().__init__(setting, context)
        self._probe, self._sketches = probe, sketches

    def watched(self, window: Window) -> tuple[Window, ...]:
        return self.periods(window)

    def is_large(self, window: Window) -> bool:
        return self._context.may_remember and self._probe.is_large(self.periods(window), window)

    def request(self, window: Window, only: Set[str] | None = None) -> Request:
        periods = self.periods(window)
        if not (self.is_large(window) and self._sketches.ensure(periods, only)):
            return self.from_rows(window)
        merge = Merge(self._context, self._sketches, self._probe.tallies(periods))
        if self._needs_pooling(merge.groups):
            return self.from_rows(window)
        # A year passes before this window is anyone's baseline.
        return Request(window, stored=self._stored(merge.baseline(only)), sketch=not self.setting.years_ago)

    def complete(self, request: Request, reading: Reading, only: Set[str] | None) -> tuple[Request, Reading]:
        if request.stored is None:
            return request, reading
        groups = reading.summary.groups
        if self._needs_pooling([one.group for one in groups]) or self._names_classes_apart(reading):
            return self._read(self.from_rows(request.window), only)
        if only is None:
            self._add_hidden_numbers(reading)
        hashed = cache(value_hash)
        for column in (column for summary in groups for column in summary.columns.values()):
            _name_from_window(column, hashed)
        return request, reading

    def _names_classes_apart(self, reading: Reading) -> bool:
        """A class that is predicted from scores is named by the labels, of which the window may have the first."""
        columns = (one for summary in reading.summary.groups for one in summary.columns.values())
        sides = (side for one in columns if one.role == "prediction" for side in (one.current, one.baseline))
        return self._monitor.kind.has_two_classes and len({value for side in sides for value, _ in side.top}) > 2


def _name_from_window(column: ColumnSummary, hashed: Callable[[str], int]) -> None:
    """Sketches hold only the hashes of rare and hidden values, but the window names those that it has too."""
    if not (unnamed := column.baseline.unnamed):
        return
    known = {hashed(value): value for value, _ in column.current.top}
    names = {stand_in: known[key] for stand_in, key in unnamed.items() if key in known}
    column.baseline.top = [(names.get(value, value), rows) for value, rows in column.baseline.top]
    column.baseline.unnamed = {stand_in: key for stand_in, key in unnamed.items() if stand_in not in names}
    if column.bins and column.bins.values:
        column.bins.values = [names.get(value, value) for value in column.bins.values]
