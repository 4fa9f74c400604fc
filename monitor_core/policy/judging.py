"""Applies a monitor's policies, its own and the defaults, to one window."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

from monitor_core.config.monitor import Monitor
from monitor_core.config.policies import ALL, DEFAULT_POLICIES
from monitor_core.config.sources import Baseline
from monitor_core.metrics.measuring import Measured
from monitor_core.policy.thresholds import OwnPolicy
from monitor_core.policy.verdict import NO_DATA, Anchor, Subject, Verdict
from monitor_core.summary.groups import WindowSummary

NO_ROWS = "the window has no rows"


def judge(
    monitor: Monitor, measured: Measured, *, second: Mapping[Baseline, Measured], anchors: Mapping[Subject, Anchor]
) -> list[Verdict]:
    """A verdict on everything that a policy watches.

    `second` holds the window against each baseline that a policy names, and `anchors` those of the live incidents.
    """
    window = measured.summary
    verdicts: list[Verdict] = []
    for policy in monitor.policies:
        against = second[policy.baseline] if policy.baseline else measured
        verdicts += OwnPolicy(monitor, policy, against, anchors).verdicts()
    present = {one.group.model for one in window.groups if one.current.rows} | ({None} if window.rows else set())
    verdicts = [
        _storable(one) if one.subject.model in present else Verdict(one.subject, one.metric, skipped=NO_ROWS)
        for one in verdicts
    ]
    return [*(_no_data(window) if NO_DATA in active_defaults(monitor) else ()), *verdicts]


def active_defaults(monitor: Monitor) -> list[str]:
    """The names of the default policies that are neither switched off nor replaced."""
    off = {*monitor.disable, *(policy.name for policy in monitor.policies)}
    return [] if ALL in monitor.disable else [name for name in DEFAULT_POLICIES if name not in off]


def _storable(verdict: Verdict) -> Verdict:
    """A change from a baseline of 0 is judged, but has no number."""
    return verdict if verdict.value is None or math.isfinite(verdict.value) else replace(verdict, value=None)


def _no_data(window: WindowSummary) -> Iterator[Verdict]:
    rows = {None: window.rows} | {one.group.model: one.current.rows for one in window.groups if not one.group.segment}
    for model, count in rows.items():
        subject = Subject(NO_DATA, model)
        if count:
            yield Verdict(subject, "row_count", None, count, 0)
        elif model is None or window.rows:
            yield Verdict(subject, "row_count", "critical", 0, 0, "no rows")
        else:
            yield Verdict(subject, "row_count", skipped=NO_ROWS)
