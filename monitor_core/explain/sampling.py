"""Decides which of a baseline's rows an explanation may read."""

from collections.abc import Sequence

from monitor_core.baselines.base import BaselineSource
from monitor_core.baselines.typical import typical_periods
from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Request
from monitor_core.sources.log import Log
from monitor_core.summary.groups import Summary, WindowSummary
from monitor_core.windows import Window

# For each model: of the current window, and twice as many of the baseline, which also has to teach.
_ROWS = 8000
_MOST_CELLS = 2_000_000
_MOST_ROWS = 40_000
_ROWS_IF_WIDE = 500
# With a smaller share of labels, there is still a gap for an estimate to fill.
_LABELLED = 0.9
# An estimate's interval takes the variance between periods, and an explanation needs only their rows.
_PERIODS_FOR_ESTIMATES = 3


def needs_estimates(monitor: Monitor, groups: Sequence[Summary], *, final: bool) -> bool:
    wholes = (one.current for one in groups if not one.group.segment)
    has_gap = not final or any(one.problem or one.labelled < _LABELLED * one.rows for one in wholes)
    return bool(monitor.label_column and (has_gap or monitor.estimates))


def sample_rows(log: Log, models: int) -> int:
    """How many to draw of the window."""
    return max(min(_ROWS * models, _MOST_ROWS, _MOST_CELLS // len(log.table.types)), _ROWS_IF_WIDE)


def periods_to_sample(log: Log, baseline: BaselineSource, summary: WindowSummary) -> list[Window]:
    """There are none unless the baseline is large."""
    if not baseline.is_large(summary.window):
        return []
    fewest = _PERIODS_FOR_ESTIMATES if needs_estimates(log.monitor, summary.groups, final=summary.final) else 1
    rows = 2 * sample_rows(log, sum(not one.group.segment for one in summary.groups))
    return typical_periods(summary, baseline.periods(summary.window), fewest, rows)


def sampled_request(baseline: BaselineSource, window: Window, typical: Sequence[Window]) -> Request:
    """Of a large baseline, only its `typical` periods."""
    request = baseline.from_rows(window)
    return Request(window, tuple(typical)) if typical and not request.stored else request
