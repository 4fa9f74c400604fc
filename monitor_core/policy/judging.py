"""Applies a monitor's policies, its own and the defaults, to one window."""

import math
from collections.abc import Mapping
from dataclasses import replace

from monitor_core.config.monitor import Monitor
from monitor_core.config.policies import ALL, DEFAULT_POLICIES
from monitor_core.config.sources import Baseline
from monitor_core.metrics.measuring import Measured
from monitor_core.policy.case import Setting, finite
from monitor_core.policy.contradictions import SETUP, setup
from monitor_core.policy.defaults import default_verdicts
from monitor_core.policy.noise import Strictness
from monitor_core.policy.presence import NO_ROWS, SCHEMA, no_data, schema
from monitor_core.policy.thresholds import OwnPolicy
from monitor_core.policy.verdict import NO_DATA, Anchor, Subject, Verdict


def judge(
    monitor: Monitor, measured: Measured, *, second: Mapping[Baseline, Measured], anchors: Mapping[Subject, Anchor]
) -> list[Verdict]:
    """A verdict on everything that a policy watches.

    `second` holds the window against each baseline that a policy names, and `anchors` those of the live incidents.
    """
    window, defaults = measured.summary, active_defaults(monitor)
    if window.uncountable:
        defaults = [name for name in defaults if name not in (NO_DATA, "volume")]
    models = [summary for summary in window.groups if not summary.group.segment]
    strictness = Strictness.of(monitor.sensitivity, sum(len(summary.columns) + 2 for summary in models))
    settings = [Setting(monitor, window.window, summary, monitor.main_baseline, strictness) for summary in models]
    verdicts = list(schema(window)) if SCHEMA in defaults else []
    for setting in settings:
        verdicts += [setup(monitor, setting.summary)] if SETUP in defaults and monitor.task != "data" else []
        verdicts += default_verdicts(setting, defaults, anchors, final=window.final)
    for policy in monitor.policies:
        against = second[policy.baseline] if policy.baseline else measured
        verdicts += OwnPolicy(monitor, policy, against, anchors).verdicts()
    absent = {summary.group.model for summary in models if not summary.current.rows}
    verdicts = [
        Verdict(one.subject, one.metric, skipped=NO_ROWS)
        # Without the no_data policy, a user's own on the number of rows must speak for an empty window.
        if (not window.rows or one.subject.model in absent) and (NO_DATA in defaults or one.metric != "row_count")
        else _storable(one)
        for one in verdicts
    ]
    return [*(no_data(window, settings) if NO_DATA in defaults else ()), *verdicts]


def active_defaults(monitor: Monitor) -> list[str]:
    """The names of the default policies that are neither switched off nor replaced."""
    off = {*monitor.disable, *(policy.name for policy in monitor.policies)}
    return [] if ALL in monitor.disable else [name for name in DEFAULT_POLICIES if name not in off]


def _storable(verdict: Verdict) -> Verdict:
    """A change from a baseline of 0 is judged, but has no number. Nor has one that overflows."""
    if math.isfinite(verdict.value or 0) and math.isfinite(verdict.threshold or 0):
        return verdict
    return replace(verdict, value=finite(verdict.value), threshold=finite(verdict.threshold))
