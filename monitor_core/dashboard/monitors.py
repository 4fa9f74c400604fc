"""The list of monitors, and one monitor's settings and parts."""

from collections.abc import Sequence
from datetime import datetime

import sqlalchemy as sa

from monitor_core.dashboard.disclosure import Disclosure
from monitor_core.dashboard.health import STATUSES, Troubles, health
from monitor_core.dashboard.records import DateRange, Json, Record
from monitor_core.store.schema.runs import measurements, runs, summaries
from monitor_core.summary.groups import describe_segment

TREND_WINDOWS = 30
# A monitor's headline is the first of these that it measures.
_HEADLINES = ("rocauc", "accuracy", "mae", "row_count")
_VALUES = sa.select(*measurements.c["run_id", "model", "value"]).where(
    measurements.c.run_id.in_(sa.bindparam("runs", expanding=True)),
    measurements.c.metric == sa.bindparam("metric"),
    measurements.c.column_name.is_(None),
    measurements.c.segment.is_(None),
)


def headline(record: Record) -> str:
    return next(name for name in _HEADLINES if name in record.outline["metrics"])


def overview(connection: sa.Connection, records: Sequence[Record], now: datetime) -> Json:
    """These monitors, the worst first, each with the trend of its last windows."""
    troubles, rows = Troubles.load(connection), []
    for record in records:
        windows, metric = record.windows(DateRange(most=TREND_WINDOWS)), headline(record)
        by_model: dict[str | None, dict[int, float | None]] = {}
        for run, model, value in connection.execute(_VALUES, {"runs": [one.id for one in windows], "metric": metric}):
            by_model.setdefault(model, {})[run] = value
        trend = {
            "metric": metric,
            "statuses": [one.status for one in windows],
            "models": [
                {"model": model, "value": [values.get(one.id) for one in windows]}
                for model, values in sorted(by_model.items(), key=lambda item: item[0] or "")
            ],
        }
        rows.append(
            health(record, windows[-1] if windows else None, troubles, now)
            | {"trend": record.privacy.without_names(trend)}
        )
    return {"monitors": sorted(rows, key=lambda row: (STATUSES.index(row["status"]), STATUSES.index(row["result"])))}


def monitor(record: Record, now: datetime) -> Json:
    connection, disclosure = record.connection, Disclosure(record)
    mine = (runs.c.monitor == record.name, runs.c.is_current)
    count, first = connection.execute(sa.select(sa.func.count(), sa.func.min(runs.c.window_start)).where(*mine)).one()
    models = sa.select(summaries.c.model).join_from(runs, summaries).where(*mine, summaries.c.segment.is_(None))
    columns = {name: one for summary in record.newest_summaries for name, one in summary.columns.items()}
    segments = disclosure.segments(record.newest_with_rows) if record.newest_with_rows else []
    return health(record, next(iter(record.windows(DateRange(most=1))), None), Troubles.load(connection), now) | {
        "file": record.row.file,
        "settings": record.privacy.definition(record.row.definition, trusting=True),
        "timezone": record.row.timezone,
        "schedule": record.outline["schedule"],
        "stored_windows": count,
        "first_start": record.time(first),
        "headline": headline(record),
        "models": sorted(connection.scalars(models.distinct()), key=lambda model: model or ""),
        "segments": [dict(segment) for segment in sorted(segments, key=describe_segment)],
        "columns": [
            {
                "name": name,
                "kind": one.kind,
                "role": one.role,
                "redacted": one.redacted or record.privacy.must_hide(one),
            }
            for name, one in columns.items()
        ],
        "metrics": [metric for metric in record.metrics if not metric["hidden"]],
        "policies": record.outline["policies"],
    }
