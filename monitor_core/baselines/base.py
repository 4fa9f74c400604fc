"""The one interface of every kind of baseline."""

from abc import ABC, abstractmethod
from collections.abc import Sequence, Set

import sqlalchemy as sa

from monitor_core.baselines.context import Context
from monitor_core.config.sources import Baseline
from monitor_core.engines.base import Reading, Request
from monitor_core.privacy.rules import anonymous
from monitor_core.privacy.sketches import hides_numbers
from monitor_core.sources.log import Log
from monitor_core.summary.groups import Group, is_pooled
from monitor_core.summary.outcomes import LabelCounts
from monitor_core.summary.stored import GroupBaseline, StoredBaseline
from monitor_core.windows import Window


class BaselineSource(ABC):
    """One baseline of a monitor, for the length of a run."""

    table: Log | None = None
    """Where it is another table."""
    is_snapshot = False

    def __init__(self, setting: Baseline, context: Context) -> None:
        self.setting, self._context, self._monitor = setting, context, context.monitor

    def periods(self, window: Window) -> tuple[Window, ...]:
        return tuple(self._monitor.periods(self.setting, window))

    def watched(self, window: Window) -> tuple[Window, ...]:
        """The periods in which late rows and labels change the window's numbers."""
        return ()

    def is_large(self, window: Window) -> bool:
        """Whether it is too large to be read for each window."""
        return False

    def from_rows(self, window: Window) -> Request:
        """The request that reads the baseline's rows, if the warehouse has them."""
        return Request(window, self.periods(window), self.table)

    @abstractmethod
    def request(self, window: Window, only: Set[str] | None = None) -> Request:
        """For every column, or `only` these."""

    def complete(self, request: Request, reading: Reading, only: Set[str] | None) -> tuple[Request, Reading]:
        """Make up from the rows what a stored baseline could not give."""
        return request, reading

    def receive(self, request: Request, reading: Reading) -> None:
        """Take what is to be stored from a reading that has been concealed."""
        return

    def save(self, connection: sa.Connection) -> int:
        """Store that, in the run's transaction. Returns the baseline's rows, if anything was stored."""
        return 0

    def _stored(self, groups: dict[Group, GroupBaseline]) -> StoredBaseline:
        """With the classes that its outputs have, so that a window names them alike."""
        monitor, wholes = self._monitor, [part for group, part in groups.items() if not group.segment]
        labels, predictions = (
            [
                part.columns[name].profile
                for part in wholes
                if name in part.columns and not monitor.kind.predicts_numbers
            ]
            for name in (monitor.label_column or "", monitor.columns.prediction or "")
        )
        given, predicted = (frozenset(value for one in side for value, _ in one.top) for side in (labels, predictions))
        if self.setting.is_given:
            is_shared = self.table is not None and not self.table.model
            return StoredBaseline(groups, anonymous, classes=given | predicted, is_shared=is_shared)
        counts = LabelCounts(sum(one.rows for one in labels), sum(one.count for one in labels), given)
        return StoredBaseline(groups, anonymous, counts, predicted)

    def _read(self, request: Request, only: Set[str] | None) -> tuple[Request, Reading]:
        return request, self._context.engines.summarize([request], self._context.now, only)[0]

    def _add_hidden_numbers(self, reading: Reading) -> None:
        """Nothing is stored of a hidden numeric column, so its rows alone are read."""
        context = self._context
        order = [one.name for one in context.features.measured if one.kind == "numeric"]
        if hidden := {name for name in order if hides_numbers(context.privacy, name)}:
            _, exact = self._read(self.from_rows(reading.summary.window), hidden)
            columns = {anonymous(one.group): one.columns for one in exact.summary.groups}
            for summary in reading.summary.groups:
                summary.columns |= columns.get(anonymous(summary.group), {})

    def _needs_pooling(self, groups: Sequence[Group]) -> bool:
        """Which segments are pooled depends on the window and its baseline together, so that takes their rows."""
        segments = {anonymous(Group(None, group.segment)) for group in groups}
        columns = [tuple(name for name, _ in group.segment) for group in segments]
        return any(map(is_pooled, groups)) or any(
            columns.count(one.columns) > self._monitor.max_segments for one in self._monitor.segments if not one.name
        )
