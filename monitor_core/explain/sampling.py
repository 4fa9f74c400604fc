"""Decides which of a baseline's rows an explanation may read."""

from collections.abc import Sequence

from monitor_core.baselines.base import BaselineSource
from monitor_core.config.monitor import Monitor
from monitor_core.engines.base import Request
from monitor_core.summary.groups import Summary
from monitor_core.windows import Window

# With a smaller share of labels, there is still a gap for an estimate to fill.
_LABELLED = 0.9


def needs_estimates(monitor: Monitor, groups: Sequence[Summary], *, final: bool) -> bool:
    wholes = (one.current for one in groups if not one.group.segment)
    has_gap = not final or any(one.problem or one.labelled < _LABELLED * one.rows for one in wholes)
    return bool(monitor.label_column and (has_gap or monitor.estimates))


def sampled_request(baseline: BaselineSource, window: Window, typical: Sequence[Window]) -> Request:
    """Of a large baseline, only its `typical` periods."""
    request = baseline.from_rows(window)
    return Request(window, tuple(typical)) if typical and not request.stored else request
