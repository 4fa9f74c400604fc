"""Applies metrics to a window's summaries."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from monitor_core.metrics.custom import Expression
from monitor_core.metrics.metric import Measurement, Metric
from monitor_core.metrics.scaling import Scaling
from monitor_core.summary.columns import ColumnSummary
from monitor_core.summary.groups import Group, Summary, WindowSummary
from monitor_core.summary.outcomes import Outcomes

REDACTED = "the column is redacted"


@dataclass
class Measured:
    """One window against one baseline."""

    summary: WindowSummary
    measurements: list[Measurement]

    def find(self, group: Group, metric: str, column: str | None = None) -> Measurement | None:
        return self._index.get((*group, column, metric))

    def scaling(self, summary: Summary) -> Scaling:
        whole = self._wholes.get(summary.group.model, summary)
        return Scaling(self.summary.window, summary, whole, self.summary.is_snapshot)

    @cached_property
    def _wholes(self) -> dict[str | None, Summary]:
        return {one.group.model: one for one in self.summary.groups if not one.group.segment}

    @cached_property
    def _index(self) -> dict[tuple[object, ...], Measurement]:
        return {(m.model, m.segment, m.column, m.metric): m for m in self.measurements}


def measure(summary: WindowSummary, metrics: Collection[Metric]) -> Measured:
    """Every metric that applies, for each model, segment and column."""
    of_models = [metric for metric in metrics if not metric.by_column]
    of_columns = {
        kind: [metric for metric in metrics if metric.by_column and kind in metric.kinds]
        for kind in ("numeric", "categorical")
    }
    measured = Measured(summary, [])
    measurements = measured.measurements
    for group in summary.groups:
        scaling = measured.scaling(group)
        measurements += (_of_model(scaling, metric, final=summary.final) for metric in of_models)
        for column in group.columns.values():
            provisional = column.role == "label" and not summary.final
            measurements += _of_column(group.group, column, of_columns[column.kind], provisional=provisional)
    return measured


def performance(metric: Metric, outcomes: Outcomes) -> tuple[float | None, str | None]:
    """A metric of a whole model, or the reason why it has no value."""
    if outcomes.problem and metric.family == "performance":
        return None, outcomes.problem
    return metric.apply(outcomes)


def worsening(metric: Metric, value: float, baseline: float) -> float:
    """The change in the bad direction. Where a metric has neither that nor a best value, any change is bad."""
    if metric.best is not None:
        return abs(value - metric.best) - abs(baseline - metric.best)
    delta = value - baseline
    return delta if metric.better == "lower" else 0.0 - delta if metric.better == "higher" else abs(delta)


def _of_model(scaling: Scaling, metric: Metric, *, final: bool) -> Measurement:
    summary, current = scaling.summary, scaling.summary.current
    value, reason = performance(metric, current)
    baseline, _ = performance(metric, summary.baseline)
    result = Measurement(*summary.group, None, metric.name, value, baseline, reason)
    if metric.family == "window":
        return result
    result.label_coverage = current.labelled / current.rows if current.rows else None
    result.provisional = not final
    inexact = current.approximate | summary.baseline.approximate
    used = metric.formula.names if isinstance(metric.formula, Expression) else ()
    result.approximate = not inexact.isdisjoint((metric.name, *used))
    if value is not None:
        result.note = metric.remark(current, value) if metric.remark else None
        if baseline is not None and (metric.is_count or used):
            baseline = scaling.baseline(metric)
        if baseline is not None:
            result.delta = _finite(value - baseline)
            result.degradation = _finite(worsening(metric, value, baseline) / abs(baseline)) if baseline else None
    return result


def _finite(value: float) -> float | None:
    return value if value - value == 0 else None


def _of_column(
    group: Group, column: ColumnSummary, metrics: list[Metric], *, provisional: bool
) -> Iterator[Measurement]:
    model, segment = group
    for metric in metrics:
        baseline = note = None
        reason: str | None
        if column.problem or (column.redacted and metric.reveals_values):
            value, reason = None, column.problem or REDACTED
        elif metric.family == "drift":
            value, reason = metric.apply(column)
            note = metric.remark(column, value) if metric.remark and value is not None else None
        else:
            value, reason = metric.apply(column.current)
            baseline, _ = metric.apply(column.baseline)
        approximate = metric.name in column.approximate
        yield Measurement(
            model,
            segment,
            column.name,
            metric.name,
            value,
            baseline,
            reason,
            None,
            None,
            None,
            provisional,
            approximate,
            note,
        )
