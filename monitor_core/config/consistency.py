"""Rules that span several sections of a monitor file."""

from __future__ import annotations

import re
from collections.abc import Iterator

from monitor_core.config.channels import RUN_FAILED
from monitor_core.config.expectations import EXPECTATIONS, policy_of
from monitor_core.config.fields import folded
from monitor_core.config.policies import DEFAULT_POLICIES
from monitor_core.config.policy_rules import policy_problems
from monitor_core.config.resolved import ResolvedMonitor
from monitor_core.config.sources import Baseline
from monitor_core.errors import suggest
from monitor_core.metrics.curves import CURVES
from monitor_core.tasks.task import OutputColumns


def problems(monitor: ResolvedMonitor) -> Iterator[str]:
    """Each problem as `key: what is wrong, and what to do`."""
    yield from _outputs(monitor)
    yield from _labels(monitor)
    yield from _segments(monitor)
    yield from _metrics(monitor)
    yield from (broken := list(_expectations(monitor)))
    yield from () if broken else _routing(monitor)
    yield from _predict(monitor)
    if monitor.baseline:
        yield from (f"baseline: {problem}" for problem in _baseline(monitor, monitor.baseline))
    for index, policy in enumerate(monitor.policies):
        if policy.baseline:
            yield from (f"policies[{index}].baseline: {problem}" for problem in _baseline(monitor, policy.baseline))


def _outputs(monitor: ResolvedMonitor) -> Iterator[str]:
    columns = monitor.columns
    if monitor.positive_scores == "low" and not (monitor.kind.has_two_classes and columns.score):
        yield "positive_scores: Only a binary model's score can run low. Name columns.score, or remove this."
    named = OutputColumns(columns.prediction, columns.score, bool(monitor.label_column), monitor.positive)
    yield from monitor.kind.column_problems(named)


def _predict(monitor: ResolvedMonitor) -> Iterator[str]:
    if monitor.predict and not monitor.kind.has_model:
        yield "predict: A data monitor has no model. Remove it, or name the model's task."
    elif isinstance(monitor.predict, dict) and not monitor.columns.model:
        yield "predict: This monitor has one model, so write it as module:function."


def _labels(monitor: ResolvedMonitor) -> Iterator[str]:
    labels = monitor.labels
    if labels.is_given and not (labels.join or monitor.columns.id):
        yield "labels.join: Labels in another table need columns.id, or join: {ours: theirs}."
    if labels.is_given and bool(labels.path) != bool(monitor.source.path):
        yield "labels: They are joined in the warehouse, so give a path for a file source and a table for a database."
    if monitor.kind.predicts_numbers and not re.fullmatch(r"-?\d+(\.\d+)?", labels.missing_means or "0"):
        yield f"labels.missing_means: A regression's label is a number, not {labels.missing_means!r}."
    if taken := {monitor.positive, labels.missing_means} & set(labels.unknown):
        yield f"labels.unknown: {taken.pop()!r} is a class, so it cannot also mean no label."
    if labels.model_fields_set and not monitor.label_column:
        yield "columns.label: Name the label column, or remove the labels section."


def _segments(monitor: ResolvedMonitor) -> Iterator[str]:
    columns = monitor.columns
    named = [name for segmentation in monitor.segments for name in segmentation.columns]
    for name in dict.fromkeys(filter(None, [*named, columns.model, columns.version])):
        if folded(name) in map(folded, columns.exclude):
            yield f"columns.exclude: {name!r} names segments, models or versions, and must be read. Redact it."
        elif folded(name) in map(folded, columns.redact) and folded(name) in map(folded, monitor.spelt_columns):
            yield f"columns.redact: A policy names a value of {name!r}, so it cannot be hidden."
    for name in columns.redact:
        if folded(name) in map(folded, columns.outputs):
            yield f"columns.redact: {name!r} is an output or the label, whose values cannot be hidden."
    if monitor.label_column in named:
        yield "segments: The label cannot split the rows, because it changes as labels arrive."
    keys = [segmentation.name or segmentation.columns for segmentation in monitor.segments]
    if len(set(keys)) < len(keys):
        yield "segments: One is listed twice. Remove it, or give it another name."


def _metrics(monitor: ResolvedMonitor) -> Iterator[str]:
    try:
        registry = monitor.registry
        registry.check_expressions()
    except ValueError as error:
        yield f"custom_metrics: {error}"
        return
    asked = {f"metrics[{index}]": name for index, name in enumerate(monitor.metrics) if name not in CURVES}
    asked |= {f"policies[{index}].metric": policy.metric for index, policy in enumerate(monitor.policies)}
    for key, name in asked.items():
        if problem := registry.unusable(name, monitor.task, monitor.inputs):
            yield f"{key}: {problem}"
    yield from policy_problems(monitor)


def _baseline(monitor: ResolvedMonitor, baseline: Baseline) -> Iterator[str]:
    calendar = monitor.calendar
    days = calendar.length * {"hour": 1 / 24, "day": 1, "week": 7, "year": 365}.get(calendar.unit, 31)
    if monitor.is_snapshot and not baseline.is_given and baseline.previous != 1:
        yield "A snapshot has no timestamps. Leave this out to compare with the snapshot before, or name a table."
    if (baseline.same_weekday and days > 7) or (baseline.years_ago and days > 365 * baseline.years_ago):
        yield f"It would overlap the window ({monitor.window}). Use previous instead."
    if baseline.start and baseline.end and calendar.instant(baseline.start) >= calendar.instant(baseline.end):
        yield f"Its end ({baseline.end}) is excluded, so it must come after its start ({baseline.start})."
    if (baseline.table or baseline.query) and monitor.source.path:
        yield "The source is a file, so there is no database for this table. Give a path."


def _routing(monitor: ResolvedMonitor) -> Iterator[str]:
    """A misspelt policy would leave a channel silent."""
    known = {RUN_FAILED, *DEFAULT_POLICIES, *(policy.name for policy in monitor.policies)}
    known |= {EXPECTATIONS, *(policy_of(check.name) for check in monitor.checks)}
    for index, channel in enumerate(monitor.notify):
        for name in sorted(set(channel.policies) - known):
            yield f"notify[{index}].policies: There is no policy {name!r}. {suggest(name, known)}"


def _expectations(monitor: ResolvedMonitor) -> Iterator[str]:
    try:
        checks = monitor.checks
    except ValueError as error:
        yield f"expectations: {error}"
        return
    excluded = {name.casefold() for name in monitor.columns.exclude}
    for check in checks:
        if check.type != "expect_column_to_exist" and any(name.casefold() in excluded for name in check.columns):
            yield f"expectations: {check.name!r} checks a column under columns.exclude, which is never read."
