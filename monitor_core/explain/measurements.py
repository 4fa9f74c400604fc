"""Estimates as measurements, for the policies that watch them."""

from datetime import datetime

from monitor_core.engines.base import Engine, Request
from monitor_core.errors import cause_of
from monitor_core.explain.estimating import estimate
from monitor_core.explain.rows import draw
from monitor_core.metrics.measuring import Measured, worsening
from monitor_core.metrics.metric import Measurement, Metric, UndefinedError
from monitor_core.policy.phrases import number
from monitor_core.privacy.rules import Privacy
from monitor_core.sources.log import Log
from monitor_core.summary.explanations import Estimate, estimated


def add_estimates(
    measured: Measured, engine: Engine, log: Log, request: Request, now: datetime, privacy: Privacy
) -> None:
    """Whatever goes wrong becomes the reason for an undefined value, which a policy skips."""
    found: dict[str | None, list[Estimate] | str] = {}
    reason = "the window has no rows"
    try:
        for rows in draw(engine, log, request, measured.summary.groups, now, privacy, final=measured.summary.final):
            try:
                found[rows.summary.group.model] = estimate(rows).estimates
            except UndefinedError as undefined:
                found[rows.summary.group.model] = str(undefined)
    except Exception as error:
        reason = f"the estimate failed: {cause_of(error)}"
    measured.measurements += [
        _measurement(one.group.model, metric, found.get(one.group.model, reason))
        for one in measured.summary.groups
        if not one.group.segment
        for metric in log.monitor.estimates
    ]


def _measurement(model: str | None, metric: Metric, found: list[Estimate] | str) -> Measurement:
    result = Measurement(model, (), None, metric.name, None, approximate=True)
    one = None if isinstance(found, str) else next((e for e in found if estimated(e.metric) == metric.name), None)
    if one is None:
        result.reason = found if isinstance(found, str) else "the metric is undefined in the baseline or the window"
        return result
    result.value, result.baseline = one.value, one.baseline
    result.note = f"an estimate; 90% interval {number(one.low)} to {number(one.high)}"
    if one.baseline is not None:
        result.delta = one.value - one.baseline
        result.degradation = worsening(metric, one.value, one.baseline) / abs(one.baseline) if one.baseline else None
    return result
