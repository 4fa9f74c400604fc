"""What a run records for readers that have only the store, and not the monitor's file or its variables."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from monitor_core.config.monitor import Monitor
from monitor_core.metrics.curves import MISSING, OTHER, histogram
from monitor_core.metrics.metric import Measurement
from monitor_core.summary.columns import QUOTABLE_COUNT, ColumnSummary
from monitor_core.summary.groups import Group, Summary

MAPPED_METRICS = ("psi", "js")
_MAPPED_DECIMALS = 4
_MOST_CLASSES = 12
_OF_POLICY = {"name", "warning", "critical", "compare", "columns", "aggregate", "segments", "models", "calibrate"}


def outline(monitor: Monitor) -> dict[str, Any]:
    """The settings as they were resolved. None of these can hold a credential."""
    registry = monitor.registry
    return {
        "task": monitor.task,
        "window": monitor.window,
        "calendar": asdict(monitor.calendar) | {"zone": monitor.timezone},
        "schedule": monitor.cron,
        "patience": monitor.airflow.patience(monitor.calendar).total_seconds(),
        "delay": monitor.delay.total_seconds(),
        "outputs": monitor.output_roles,
        "named_classes": [*(score if isinstance(score := monitor.columns.score, dict) else ()), monitor.positive],
        "metrics": [metric.name for metric in monitor.measured.values() if not metric.custom],
        "custom_metrics": [metric.as_json() for metric in monitor.measured.values() if metric.custom],
        "policies": [
            policy.model_dump(include=_OF_POLICY)
            | {"metric": metric.name, "sign": policy.sign(metric), "own_baseline": policy.baseline is not None}
            for policy in monitor.policies
            for metric in [registry[policy.metric]]
        ],
    }


def drift_scores(values: Iterable[Measurement]) -> dict[Group, dict[str, dict[str, float]]]:
    """Each group's scores by metric and column. A heat map of years reads one of these for each window."""
    scores: dict[Group, dict[str, dict[str, float]]] = {}
    for one in values:
        # A label that has not arrived yet counts as missing, and would look like drift.
        if one.metric in MAPPED_METRICS and one.column is not None and one.value is not None and not one.provisional:
            of_group = scores.setdefault(Group(one.model, one.segment), {})
            of_group.setdefault(one.metric, {})[one.column] = round(one.value, _MAPPED_DECIMALS)
    return scores


def output_counts(summary: Summary) -> dict[str, list[tuple[str, int]]]:
    """The rows of each output by class, or by the baseline's bins. No rare class is named."""
    return {name: _counts(column) for name, column in summary.columns.items() if column.role != "feature"}


def _counts(column: ColumnSummary) -> list[tuple[str, int]]:
    if column.kind == "numeric":
        return [(row["bin"], row["current"]) for row in histogram(column)]
    now = column.current
    named = [(value, count) for value, count in now.top[:_MOST_CLASSES] if count >= QUOTABLE_COUNT]
    return [*named, (OTHER, now.count - sum(count for _, count in named)), (MISSING, now.missing)]
