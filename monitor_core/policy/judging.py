"""Applies a monitor's policies, its own and the defaults, to one window."""

import math
from collections.abc import Mapping, Set
from dataclasses import replace

from monitor_core.config.fields import folded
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
    monitor: Monitor,
    measured: Measured,
    *,
    second: Mapping[Baseline, Measured],
    anchors: Mapping[Subject, Anchor],
    only: Set[str] | None = None,
    columns: int = 0,
) -> list[Verdict]:
    """A verdict on everything that a policy watches.

    `second` holds the window against each baseline that a policy names, and `anchors` those of the live incidents.
    With `only`, just these policies judge, and the summaries may lack some of each model's `columns`.
    """
    window, defaults = measured.summary, active_defaults(monitor)
    if window.uncountable:
        defaults = [name for name in defaults if name not in (NO_DATA, "volume")]
    models = [summary for summary in window.groups if not summary.group.segment]
    strictness = Strictness.of(monitor.sensitivity, sum(max(len(summary.columns), columns) + 2 for summary in models))
    settings = [Setting(monitor, window.window, summary, monitor.main_baseline, strictness) for summary in models]
    wanted = [name for name in defaults if only is None or name in only]
    verdicts = list(schema(window)) if SCHEMA in wanted else []
    for setting in settings:
        verdicts += [setup(monitor, setting.summary)] if SETUP in wanted and monitor.kind.has_model else []
        verdicts += default_verdicts(setting, wanted, anchors, final=window.final)
    for policy in (one for one in monitor.policies if only is None or one.name in only):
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
    return [*(no_data(window, settings) if NO_DATA in wanted else ()), *verdicts]


def active_defaults(monitor: Monitor) -> list[str]:
    """The names of the default policies that are neither switched off nor replaced."""
    off = {*monitor.disable, *(policy.name for policy in monitor.policies)}
    return [] if ALL in monitor.disable else [name for name in DEFAULT_POLICIES if name not in off]


def label_policies(monitor: Monitor) -> set[str] | None:
    """The names of the policies that late labels affect; None if anything needs the labels together with features."""
    label = folded(monitor.label_column or "")
    is_checked = any(not check.columns or label in map(folded, check.columns) for check in monitor.checks)
    if not label or is_checked or monitor.has_functions or monitor.estimates:
        return None
    names = {"labels", "performance"} & set(active_defaults(monitor))
    for policy in monitor.policies:
        columns = set(map(folded, policy.columns or ()))
        if label in columns and len(columns) > 1:
            return None
        if label in columns or not monitor.registry[policy.metric].by_column:
            names.add(policy.name)
    return names


def _storable(verdict: Verdict) -> Verdict:
    """A change from a baseline of 0 is judged, but has no number. Nor has one that overflows."""
    if math.isfinite(verdict.value or 0) and math.isfinite(verdict.threshold or 0):
        return verdict
    return replace(verdict, value=finite(verdict.value), threshold=finite(verdict.threshold))
