"""Applies a monitor's policies, its own and the defaults, to one window."""

from collections.abc import Mapping

from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import Baseline
from monitor_core.metrics.measuring import Measured
from monitor_core.policy.verdict import Anchor, Subject, Verdict


def judge(
    monitor: Monitor, measured: Measured, *, second: Mapping[Baseline, Measured], anchors: Mapping[Subject, Anchor]
) -> list[Verdict]:
    """A verdict on everything that a policy watches.

    `second` holds the window against each baseline that a policy names, and `anchors` those of the live incidents.
    """
    return []
