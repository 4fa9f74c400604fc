"""Rules that a policy must meet, given the rest of its monitor's file."""

from collections import Counter
from collections.abc import Iterator

from monitor_core.config.fields import folded
from monitor_core.config.policies import ALL, DEFAULT_POLICIES, Policy, conditions_of
from monitor_core.config.resolved import ResolvedMonitor
from monitor_core.errors import suggest
from monitor_core.metrics.metric import Metric


def policy_problems(monitor: ResolvedMonitor) -> Iterator[str]:
    """What is wrong with the policies, given the rest of the file."""
    for name, count in Counter(policy.name for policy in monitor.policies).items():
        if count > 1:
            yield f"policies: {count} are named {name!r}. Give each its own name."
    for name in monitor.disable:
        if name not in (ALL, *DEFAULT_POLICIES):
            yield f"disable: There is no default policy {name!r}. {suggest(name, (ALL, *DEFAULT_POLICIES))}"
    for index, policy in enumerate(monitor.policies):
        if policy.metric in monitor.registry:
            metric = monitor.registry[policy.metric]
            found = (*_levels(policy, metric), *_columns(monitor, policy, metric), *_targets(monitor, policy))
            yield from (f"policies[{index}].{problem}" for problem in found)


def _levels(policy: Policy, metric: Metric) -> Iterator[str]:
    if policy.compare != "value" and metric.family == "drift":
        yield f"compare: {metric.name} is already a comparison with the baseline. Leave compare out."
    elif policy.compare != "value" and policy.aggregate != "share" and min(policy.levels, default=0) < 0:
        yield "compare: The levels are the size of a change for the worse, so write them without a minus sign."
    elif policy.compare == "value" and policy.levels and not policy.sign(metric):
        yield f"direction: {metric.name} has no bad direction. Write 'direction: above' or 'direction: below'."
    elif policy.warning is not None and policy.critical is not None:
        falling = policy.compare == "value" and policy.aggregate != "share" and policy.sign(metric) < 0
        if policy.critical > policy.warning if falling else policy.critical < policy.warning:
            yield (
                f"critical: {policy.critical:g} would be reached before the warning level, {policy.warning:g}, "
                f"since {'lower' if falling else 'higher'} is worse here. Swap them."
            )


def _columns(monitor: ResolvedMonitor, policy: Policy, metric: Metric) -> Iterator[str]:
    columns = monitor.columns
    if not metric.by_column:
        if policy.columns or policy.aggregate:
            yield f"columns: {metric.name} is a metric of the whole model. Leave out columns and aggregate."
        return
    listed = set(columns.features)
    known = {*listed, *monitor.output_roles}
    for name in (*(policy.columns or ()), *policy.weights):
        kind = "numeric" if name in (columns.numeric or ()) else "categorical" if name in listed else None
        if name in columns.exclude or name == columns.timestamp or (listed and name not in known):
            yield f"columns: {name!r} is not measured. {suggest(name, known) if listed else 'Name a feature.'}"
        elif kind and kind not in metric.kinds:
            yield f"columns: {name!r} is {kind}, and {metric.name} is for {metric.kinds[0]} columns."
        elif folded(name) in map(folded, columns.redact) and metric.reveals_values:
            yield f"columns: {name!r} is redacted, and {metric.name} would give its values away."
        elif policy.columns and name not in policy.columns:
            yield f"weights: {name!r} is not among this policy's columns."


def _targets(monitor: ResolvedMonitor, policy: Policy) -> Iterator[str]:
    if policy.models and not monitor.columns.model:
        yield "models: This monitor has one model. Set columns.model, or leave models out."
    if monitor.registry[policy.metric].family == "estimate" and (policy.segments or policy.calibrate):
        yield "metric: An estimate is of a whole model and has plain levels. Leave out segments and calibrate."
    names = [one.name or ", ".join(one.columns) for one in monitor.segments]
    splits = [set(one.columns) for one in monitor.segments]
    for target in policy.segments:
        if target not in (ALL, *names) and set(conditions_of(target)) not in splits:
            remedy = suggest(target, names) if names else "List it under the monitor's own segments first."
            yield f"segments: There is no segment {target!r}. {remedy}"
