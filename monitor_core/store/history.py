"""Stored results as a pandas frame."""

import math
import os
from collections.abc import Sequence
from datetime import date
from functools import cache, partial

import pandas as pd
import sqlalchemy as sa

from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import moment_from
from monitor_core.errors import ConfigError, suggest
from monitor_core.metrics.measuring import REDACTED
from monitor_core.metrics.registry import BUILT_IN
from monitor_core.privacy.rules import REVEALING
from monitor_core.store.database import Store
from monitor_core.store.incidents import zones
from monitor_core.store.monitors import load_progress
from monitor_core.store.schema.runs import MEASUREMENT_COLUMNS, measurements, runs
from monitor_core.summary.groups import Group, describe_segment
from monitor_core.tables import data_frame
from monitor_core.windows import Calendar


def history(
    monitor: Monitor | str,
    *,
    store: str | os.PathLike[str] | None = None,
    metric: str | Sequence[str] | None = None,
    column: str | Sequence[str] | None = None,
    start: date | str | None = None,
    end: date | str | None = None,
) -> pd.DataFrame:
    """The newest revision's measurements of each window that starts from `start` and before `end`."""
    name, registry = (monitor, BUILT_IN) if isinstance(monitor, str) else (monitor.name, monitor.registry)
    query = (
        sa.select(runs.c.window_start, runs.c.window_end, runs.c.status, *MEASUREMENT_COLUMNS)
        .join_from(runs, measurements, measurements.c.run_id == runs.c.id)
        .where(runs.c.monitor == name, runs.c.is_current)
        .order_by(runs.c.window_end)
    )
    if metric is not None:
        names = [registry[one].name if one in registry else one for one in _listed(metric)]
        query = query.where(measurements.c.metric.in_(names))
    if column is not None:
        query = query.where(measurements.c.column_name.in_(_listed(column)))
    with Store.existing(store) as opened, opened.reading() as connection:
        if name not in (known := zones(connection)):
            raise ConfigError(f"The store {opened.url} has no results for {name!r}. {suggest(name, known)}")
        calendar = Calendar(known[name])
        if start is not None:
            query = query.where(runs.c.window_start >= calendar.instant(moment_from(start, "start")))
        if end is not None:
            query = query.where(runs.c.window_start < calendar.instant(moment_from(end, "end")))
        result = connection.execute(query)
        frame = data_frame(result, list(result.keys()))
        privacy = load_progress(connection, name).privacy
    privacy = privacy if isinstance(monitor, str) else privacy.under(monitor)
    hidden = frame["column"].isin(list(filter(privacy.hides, frame["column"].dropna().unique()))) & frame[
        "metric"
    ].isin(REVEALING)
    frame.loc[hidden, ["value", "baseline"]] = math.nan
    frame.loc[hidden, "reason"] = REDACTED
    frame["model"] = frame["model"].map(cache(partial(privacy.name, privacy.model)), na_action="ignore")
    named = cache(lambda segment: describe_segment(privacy.group(Group(segment=segment)).segment) or None)
    frame["segment"] = list(map(named, frame["segment"]))
    for bound in ("window_start", "window_end"):
        frame[bound] = pd.to_datetime(frame[bound], utc=True).dt.tz_convert(calendar.zone)
    return frame


def _listed(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
