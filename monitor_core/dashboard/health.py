"""Whether a monitor is in order, and whether it still runs."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa
from cronsim import CronSim

from monitor_core.dashboard.records import Json, Record
from monitor_core.store.schema.alerts import incidents, outages

STATUSES = ("failed", "stale", "critical", "no_data", "warning", "ok")
"""The worst first."""

# Beyond its wait for data, a run may be late by an eighth of the time between windows, within these bounds.
_LEAST_GRACE, _MOST_GRACE = timedelta(hours=1), timedelta(hours=12)


@dataclass(frozen=True, slots=True)
class Troubles:
    """Open incidents by monitor and severity, and the error of each monitor whose last run failed."""

    open: dict[str, Counter[str]]
    errors: dict[str, str]

    @classmethod
    def load(cls, connection: sa.Connection) -> "Troubles":
        kinds = (incidents.c.monitor, incidents.c.severity)
        counted = sa.select(*kinds, sa.func.count()).where(incidents.c.state == "open").group_by(*kinds)
        counts: dict[str, Counter[str]] = {}
        for monitor, severity, count in connection.execute(counted):
            counts.setdefault(monitor, Counter())[severity] = count
        failing = connection.execute(outages.select().where(~outages.c.has_run_since))
        return cls(counts, {row.monitor: row.error for row in failing})


def stale_at(record: Record, newest_end: datetime) -> datetime:
    """The moment at which the window after this one is overdue."""
    next_end = next(record.calendar.following(newest_end)).end
    due = next_end + timedelta(seconds=record.outline["delay"])
    ticks = CronSim(record.outline["schedule"], (due - timedelta(seconds=1)).astimezone(record.zone))
    due = next(ticks, due).astimezone(UTC)
    grace = min(max((next_end - newest_end) / 8, _LEAST_GRACE), _MOST_GRACE)
    return due + timedelta(seconds=record.outline["patience"]) + grace


def health(record: Record, newest: sa.Row[Any] | None, troubles: Troubles, now: datetime) -> Json:
    """`result` is the worst of the newest window and the open incidents; `status` also says if runs have stopped."""
    counts = troubles.open.get(record.name, Counter())
    result = min((newest.status if newest else "no_data", *counts), key=STATUSES.index)
    # A backfill tells nobody anything, so it does not stand in for a monitor's missed runs.
    reached = record.row.ran_until or (newest.window_end if newest else None)
    overdue = stale_at(record, reached) if reached else None
    error = troubles.errors.get(record.name)
    return {
        "name": record.name,
        "task": record.outline["task"],
        "window": record.outline["window"],
        "status": "failed" if error else "stale" if overdue and now >= overdue else result,
        "result": result,
        "error": error,
        "stale_at": record.time(overdue),
        "incidents": {severity: counts[severity] for severity in ("critical", "warning")},
        "newest": record.window_json(newest) if newest else None,
    }
