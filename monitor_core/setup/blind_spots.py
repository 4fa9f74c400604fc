"""Settings that are valid, and yet leave something unwatched."""

from collections.abc import Iterator

from monitor_core.config.fields import folded
from monitor_core.config.monitor import Monitor
from monitor_core.errors import listing
from monitor_core.summary.groups import WindowSummary


def blind_spots(monitor: Monitor, window: WindowSummary) -> Iterator[str]:
    if not window.rows:
        return
    whole = [summary for summary in window.groups if not summary.group.segment]
    if monitor.label_column and not any(summary.current.labelled or summary.baseline.labelled for summary in whole):
        remedy = " Check labels.join." if monitor.labels.is_given else ""
        yield f"No row of the window or its baseline has a label, so performance is not watched.{remedy}"
    elif monitor.label_column and not monitor.labels.wait and not any(one.current.labelled for one in whole):
        yield "The window has no labels yet. Set labels.wait to how long they take, so that lost ones are noticed."
    numeric = {folded(name) for one in whole for name, column in one.columns.items() if column.kind == "numeric"}
    if isinstance(monitor.bins, dict) and (unused := [name for name in monitor.bins if folded(name) not in numeric]):
        yield f"bins: No numeric column is named {listing(unused)}."
    for policy in monitor.policies:
        if unmatched := policy.unmatched(summary.group for summary in window.groups):
            yield f"{policy.name}: No row is in the segment {listing(unmatched)}. Values match in letter case too."
        metric = monitor.registry[policy.metric]
        if policy.compare == "relative" and policy.sign(metric) < 0 and min(policy.levels, default=0) > 1:
            yield f"{policy.name}: A relative level is a fraction, so write 0.05 for a loss of 5%."
