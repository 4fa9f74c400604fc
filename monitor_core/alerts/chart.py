"""The numbers behind the small chart in an e-mail: an incident's metric over recent windows."""

from typing import Any

import sqlalchemy as sa

from monitor_core.alerts.message import shown
from monitor_core.config.monitor import Monitor
from monitor_core.incidents.ledger import Incident
from monitor_core.metrics.measuring import Measured
from monitor_core.privacy.rules import Privacy
from monitor_core.store.schema.base import same
from monitor_core.store.schema.runs import measurements, runs
from monitor_core.summary.groups import Group

MOST_BARS = 14

# What to draw for the default policies' own numbers, which are not stored.
_STAND_INS = {"size": "mean", "positive_rate": "psi", "tail_share": "mean"}


def trend(
    connection: sa.Connection, monitor: Monitor, incident: Incident, newest: Measured | None, privacy: Privacy
) -> dict[str, Any] | None:
    """Bars, oldest first. With no history the baseline stands in for it, and with neither there is no chart."""
    _, model, segment, column = incident.subject
    metric = incident.metric if incident.metric in monitor.registry else _STAND_INS.get(incident.metric, "")
    if privacy.withholds(column, metric):
        return None
    until = incident.closed_at or incident.window.end
    recent = (
        sa.select(runs.c.id, runs.c.window_end)
        .where(runs.c.monitor == monitor.name, runs.c.is_current, runs.c.window_end <= until)
        .order_by(runs.c.window_end.desc())
        .limit(MOST_BARS)
        .subquery()
    )
    wanted = {"model": model, "segment": segment, "column_name": column}
    match = sa.and_(
        measurements.c.run_id == recent.c.id,
        measurements.c.metric == metric,
        *(same(measurements.c[name], value) for name, value in wanted.items()),
    )
    value = sa.select(measurements.c.value).where(match).limit(1).scalar_subquery()
    query = sa.select(recent.c.window_end, value.label("value"))
    values = {row.window_end: row.value for row in connection.execute(query)}
    now = None
    if newest and newest.summary.window.end == until:
        now = newest.find(Group(model, segment), metric, column)
        values[until] = now.value if now else None

    calendar = monitor.calendar
    bars: list[dict[str, Any]] = [
        {
            "label": calendar.latest(end).describe(calendar.zone),
            "value": values[end],
            "breach": incident.since.end <= end <= incident.window.end,
        }
        for end in sorted(values)[-MOST_BARS:]
    ]
    if len(bars) == 1 and now:
        bars.insert(0, {"label": "baseline", "value": now.baseline, "breach": False})
    known = [bar["value"] for bar in bars if bar["value"] is not None]
    if len(known) < 2:
        return None
    for bar in bars:
        bar["text"] = "no value" if bar["value"] is None else shown(monitor, metric, bar["value"])
    low, high = min(known), max(known)
    # From zero, an AUC that falls from 0.67 to 0.61 would hardly show.
    floor = 0 if 0 <= low <= 0.7 * high or low == high > 0 else low - (high - low) / 4
    caption = metric + (f", drawn from {shown(monitor, metric, floor)} up" if floor else "")
    return {"caption": caption, "floor": floor, "bars": bars}
