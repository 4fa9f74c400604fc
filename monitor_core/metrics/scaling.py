"""Brings a baseline's counts to the length of one window, so that like is compared with like."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from monitor_core.metrics.custom import Expression
from monitor_core.metrics.metric import Metric, UndefinedError
from monitor_core.summary.columns import ColumnSummary, Profile
from monitor_core.summary.groups import Summary
from monitor_core.windows import Window


@dataclass
class Scaling:
    """For one group. `whole` is its model's summary, whose history says which periods count."""

    window: Window
    summary: Summary
    whole: Summary
    is_snapshot: bool

    def baseline(self, metric: Metric, column: ColumnSummary | None = None) -> float | None:
        """The metric in a baseline as long as the window. None where it is undefined, or that cannot be told."""
        if isinstance(metric.formula, Expression):
            try:
                return metric.formula.evaluate(self._operand)
            except UndefinedError:
                return None
        value, _ = metric.apply(column.baseline if column else self.summary.baseline)
        if value is None or not metric.is_count or self.is_snapshot:
            return value
        if column and metric.name == "unique":
            return self._distinct(column)
        needs_labels = metric.family == "performance" or (column is not None and column.role == "label")
        if self.whole.periods:
            windows = self._labelled_windows if needs_labels else self._windows
        else:
            # A table has no length, so its counts are taken as shares of its rows.
            sides = (self.summary.current, self.summary.baseline)
            now, before = (side.labelled if metric.family == "performance" else side.rows for side in sides)
            windows = before / now if now and metric.name != "row_count" else 0.0
        return value / windows if windows > 1e-9 else None

    def _operand(self, metric: Metric) -> tuple[float | None, str | None]:
        # Against a table, the rows are the measure of all other counts.
        is_measure = metric.name == "row_count" and not (self.whole.periods or self.is_snapshot)
        return self.summary.current.rows if is_measure else self.baseline(metric), None

    @cached_property
    def _lengths(self) -> list[float]:
        """Each period's, in windows. A young log has none before its first row, and began partway through one."""
        lengths = [(one.end - one.start) / (self.window.end - self.window.start) for one in self.whole.periods]
        rows = [period.rows for period in self.whole.history]
        if first := next((at for at, count in enumerate(rows) if count), 0):
            later = sum(rows[first + 1 :])
            usual = later / sum(lengths[first + 1 :]) if later else self.whole.current.rows
            lengths[: first + 1] = [*[0.0] * first, min(lengths[first], rows[first] / usual if usual else math.inf)]
        return lengths

    @property
    def _windows(self) -> float:
        return sum(self._lengths)

    @cached_property
    def _labelled_windows(self) -> float:
        """Without the periods that have rows and still lack their labels."""
        pairs = zip(self._lengths, self.whole.history, strict=True)
        return self._windows - sum(length for length, period in pairs if period.rows and not period.labelled)

    def _distinct(self, column: ColumnSummary) -> float | None:
        """Distinct values do not add up, so the periods are averaged. With none, the baseline is rarefied."""
        periods = [period.unique or 0 for period in column.history if period.rows]
        return fmean(periods) if periods else _rarefied(column.baseline, column.current.count)


def _rarefied(baseline: Profile, size: int) -> float | None:
    """The distinct values to expect among so many of the baseline's. Those past the listed ones count as alike."""
    if size >= baseline.count:
        return baseline.unique
    missed, unlisted = 1 - size / baseline.count, (baseline.unique or 0) - len(baseline.top)
    rest = baseline.count - sum(count for _, count in baseline.top)
    listed = sum(1 - missed**count for _, count in baseline.top)
    return float(listed + (unlisted and unlisted * (1 - missed ** (rest / unlisted))))
