"""Writes each run as a new revision of its window, and reads the newest back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from monitor_core import __version__
from monitor_core.metrics.metric import Measurement
from monitor_core.policy.verdict import Subject, Verdict
from monitor_core.privacy.concealment import storable_summary, stored_groups
from monitor_core.privacy.rules import Privacy
from monitor_core.results import Result
from monitor_core.store.outline import MAPPED_METRICS, drift_scores, output_counts
from monitor_core.store.packing import pack, unpack
from monitor_core.store.quality import load_checks
from monitor_core.store.schema.base import in_window, segment_text, storable
from monitor_core.store.schema.runs import breaches, measurements, runs, summaries
from monitor_core.summary.groups import Group, Summary
from monitor_core.windows import Window

_MEASUREMENT_COLUMNS = [measurements.c[one.name.replace("column", "column_name")] for one in fields(Measurement)]


@dataclass(frozen=True, slots=True)
class Stamp:
    """What a run read. If the warehouse would now give another stamp, the window is out of date."""

    rows: int
    labelled: int
    baseline_rows: int
    own: str
    """A digest of the window's tally, and likewise of its baseline periods'."""
    baseline: str


def current_run(connection: sa.Connection, monitor: str, window: Window) -> sa.Row[Any] | None:
    return connection.execute(runs.select().where(in_window(runs, monitor, window), runs.c.is_current)).first()


def stamps_since(connection: sa.Connection, monitor: str, since: datetime) -> dict[Window, Stamp]:
    """Of the stored windows that end after this moment or are still provisional."""
    query = sa.select(runs.c.window_start, runs.c.window_end, runs.c.tally).where(
        runs.c.monitor == monitor, runs.c.is_current, sa.or_(runs.c.window_end > since, ~runs.c.is_final)
    )
    return {Window(start, end): Stamp(*tally) for start, end, tally in connection.execute(query)}


def save_run(
    connection: sa.Connection,
    result: Result,
    window: Window,
    stamp: Stamp,
    provenance: Mapping[str, Any],
    privacy: Privacy,
) -> None:
    """Store the result as its window's newest revision, whose number it gets."""
    mine = in_window(runs, result.monitor, window)
    superseded = runs.update().where(mine, runs.c.is_current).values(is_current=False).returning(runs.c.revision)
    result.revision = (connection.scalar(superseded) or 0) + 1
    row = {
        "monitor": result.monitor,
        "window_start": window.start,
        "window_end": window.end,
        "revision": result.revision,
        "is_current": True,
        "status": result.status,
        "row_count": stamp.rows,
        "baseline_row_count": stamp.baseline_rows,
        "is_final": result.final,
        "engine": result.engine,
        "product_version": __version__,
        "created_at": datetime.now(UTC),
        "tally": astuple(stamp),
        "provenance": {**provenance, "notes": result.notes, "unjudged": result.unjudged, "limits": result.limits},
    }
    run_id = connection.execute(runs.insert().returning(runs.c.id), row).scalar_one()
    named = stored_groups(privacy, [(one.group, one.current.rows + one.baseline.rows) for one in result.summaries])
    _save_measurements(connection, run_id, result.values, named)
    scores = drift_scores(result.values)
    connection.execute(
        summaries.insert(),
        [
            {"run_id": run_id, **named[one.group]._asdict()}
            | {
                "content": pack(
                    Summary, [replace(storable_summary(privacy, _without_history(one)), group=named[one.group])]
                )
            }
            | {metric: scores.get(one.group, {}).get(metric, {}) for metric in MAPPED_METRICS}
            | {"shares": output_counts(one)}
            for one in result.summaries
        ],
    )
    if result.crossings:
        connection.execute(breaches.insert(), [_breach_row(run_id, breach) for breach in result.crossings])


def breached_columns(
    connection: sa.Connection, monitor: str, windows: Collection[Window]
) -> Iterator[tuple[Window, set[str], list[Summary]]]:
    """Each of these windows in which columns are in breach, with their names and its summaries of whole models."""
    query = (
        sa.select(runs.c.id, runs.c.window_start, runs.c.window_end, breaches.c.column_name)
        .join_from(runs, breaches)
        .where(runs.c.monitor == monitor, runs.c.is_current, breaches.c.column_name.is_not(None))
        .where(runs.c.window_end >= min(window.end for window in windows))
    )
    found: dict[tuple[int, Window], set[str]] = {}
    for run, start, end, column in connection.execute(query):
        found.setdefault((run, Window(start, end)), set()).add(column)
    for (run, window), names in found.items():
        if window in windows:
            yield window, names, whole_summaries(connection, run)


def whole_summaries(connection: sa.Connection, run: int) -> list[Summary]:
    query = sa.select(summaries.c.content).where(summaries.c.run_id == run, summaries.c.segment.is_(None))
    return [summary for content in connection.scalars(query) for summary in unpack(Summary, content)]


def load_result(connection: sa.Connection, run: sa.Row[Any], zone: ZoneInfo) -> Result:
    """A stored run, without the incidents of its time."""
    window = Window(run.window_start, run.window_end)
    values = connection.execute(sa.select(*_MEASUREMENT_COLUMNS).where(measurements.c.run_id == run.id))
    contents = connection.scalars(sa.select(summaries.c.content).where(summaries.c.run_id == run.id))
    return Result(
        [Measurement(*row) for row in values],
        [summary for content in contents for summary in unpack(Summary, content)],
        monitor=run.monitor,
        zone=zone,
        window=window,
        checks=load_checks(connection, run.monitor, window),
        status=run.status,
        engine=run.engine,
        final=run.is_final,
        crossings=[
            Verdict(Subject(*row[1:5]), row.metric, row.severity, row.value, row.threshold, row.change)
            for row in connection.execute(breaches.select().where(breaches.c.run_id == run.id))
        ],
        unjudged=run.provenance["unjudged"],
        notes=run.provenance["notes"],
        revision=run.revision,
        from_store=True,
    )


def _without_history(summary: Summary) -> Summary:
    """The baseline's periods served the policies, and are stored as runs of their own."""
    columns = {name: replace(column, history=[]) for name, column in summary.columns.items()}
    return replace(summary, columns=columns, periods=[], history=[])


def _breach_row(run_id: int, breach: Verdict) -> dict[str, Any]:
    values = (run_id, *breach.subject, breach.metric, breach.severity, breach.value, breach.threshold, breach.change)
    return dict(zip(breaches.c.keys(), values, strict=True))


def _save_measurements(
    connection: sa.Connection, run_id: int, values: Sequence[Measurement], named: Mapping[Group, Group]
) -> None:
    """Straight through the driver, since a run with segments has tens of thousands."""
    segments = {group.segment: segment_text(stored.segment) for group, stored in named.items()}
    rows = [
        (
            run_id,
            storable(one.model),
            segments.get(one.segment) or segment_text(one.segment),
            one.column,
            one.metric,
            one.value,
            one.baseline,
            storable(one.reason),
            one.delta,
            one.degradation,
            one.label_coverage,
            one.provisional,
            one.approximate,
            one.note,
        )
        for one in values
    ]
    target = f"{measurements.name} (run_id, {', '.join(column.name for column in _MEASUREMENT_COLUMNS)})"
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        return
    cursor: Any = connection.connection.cursor()
    with cursor, cursor.copy(f"COPY {target} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
