"""Writes each run as a new revision of its window, and reads the newest back."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import astuple, replace
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from monitor_core.observation import Stamp
from monitor_core.policy.verdict import Subject, Verdict
from monitor_core.privacy.concealment import storable_summary, stored_groups
from monitor_core.privacy.rules import Privacy
from monitor_core.results import Result
from monitor_core.store.measurements import load_measurements, move_measurements, save_measurements
from monitor_core.store.outline import MAPPED_METRICS, drift_scores, output_counts
from monitor_core.store.quality import load_checks
from monitor_core.store.schema.base import in_window, window_key
from monitor_core.store.schema.runs import breaches, runs
from monitor_core.store.summaries import (
    SummaryRow,
    load_summaries,
    replace_labelled,
    save_summaries,
    whole_summaries,
)
from monitor_core.summary.groups import Group, Summary
from monitor_core.version import VERSION
from monitor_core.windows import Window

MOST_SUPERSEDED = 2
"""Of each window, only so many earlier revisions are kept."""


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
    row = {**window_key(result.monitor, window), **_run_row(result, stamp, provenance)}
    run_id = connection.execute(runs.insert().returning(runs.c.id), row).scalar_one()
    named = _save_findings(connection, run_id, result, privacy)
    scores = drift_scores(result.values)
    save_summaries(connection, run_id, [_summary_row(one, named, privacy, scores) for one in result.summaries])
    _drop_old_revisions(connection, result, window)


def save_labels(
    connection: sa.Connection,
    old: sa.Row[Any],
    result: Result,
    stamp: Stamp,
    provenance: Mapping[str, Any],
    privacy: Privacy,
    label: str,
) -> None:
    """Store a new revision of which only the performance and the label's column are new, as `result` has them.

    The run keeps its id and all else, and a new one takes the superseded numbers, so nothing large is copied.
    """
    result.revision, window = old.revision + 1, Window(old.window_start, old.window_end)
    connection.execute(runs.update().where(runs.c.id == old.id).values(_run_row(result, stamp, provenance)))
    past = {name: value for name, value in old._mapping.items() if name != "id"} | {"is_current": False}
    past_id = connection.execute(runs.insert().returning(runs.c.id), past).scalar_one()
    move_measurements(connection, result.monitor, old.id, past_id, label)
    connection.execute(breaches.update().where(breaches.c.run_id == old.id).values(run_id=past_id))
    named = _save_findings(connection, old.id, result, privacy)
    scores = drift_scores(result.values)
    replace_labelled(
        connection, old.id, past_id, label, [_summary_row(one, named, privacy, scores) for one in result.summaries]
    )
    _drop_old_revisions(connection, result, window)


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


def load_result(connection: sa.Connection, run: sa.Row[Any], zone: ZoneInfo, *, whole: bool = True) -> Result:
    """A stored run, without the incidents of its time. Unless `whole`, it has only what the policies said."""
    window = Window(run.window_start, run.window_end)
    return Result(
        load_measurements(connection, run.id) if whole else [],
        load_summaries(connection, run.id) if whole else [],
        monitor=run.monitor,
        zone=zone,
        window=window,
        checks=load_checks(connection, run.monitor, window),
        status=run.status,
        rows=run.row_count,
        baseline_rows=run.baseline_row_count,
        engine=run.engine,
        final=run.is_final,
        breached=[
            Verdict(Subject(*row[1:5]), row.metric, row.severity, row.value, row.threshold, row.change)
            for row in connection.execute(breaches.select().where(breaches.c.run_id == run.id))
        ],
        unjudged=run.provenance["unjudged"],
        limits=list(map(tuple, run.provenance["limits"])),
        notes=run.provenance["notes"],
        revision=run.revision,
        from_store=True,
    )


def _run_row(result: Result, stamp: Stamp, provenance: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "revision": result.revision,
        "is_current": True,
        "status": result.status,
        "row_count": stamp.rows,
        "baseline_row_count": stamp.baseline_rows,
        "is_final": result.final,
        "engine": result.engine,
        "product_version": VERSION,
        "created_at": datetime.now(UTC),
        "tally": astuple(stamp),
        "provenance": {**provenance, "notes": result.notes, "unjudged": result.unjudged, "limits": result.limits},
    }


def _save_findings(connection: sa.Connection, run_id: int, result: Result, privacy: Privacy) -> dict[Group, Group]:
    """The measurements and the breaches. Gives each group as the store names it."""
    named = stored_groups(privacy, [(one.group, one.current.rows + one.baseline.rows) for one in result.summaries])
    save_measurements(connection, result.monitor, run_id, result.values, named)
    if result.breached:
        connection.execute(breaches.insert(), [_breach_row(run_id, breach) for breach in result.breached])
    return named


def _summary_row(
    summary: Summary, named: Mapping[Group, Group], privacy: Privacy, scores: Mapping[Group, Mapping[str, Any]]
) -> SummaryRow:
    """The baseline's periods served the policies, and are stored as runs of their own."""
    columns = {name: replace(column, history=[]) for name, column in summary.columns.items()}
    storable = replace(summary, group=named[summary.group], columns=columns, periods=[], history=[])
    copies = {metric: scores.get(summary.group, {}).get(metric, {}) for metric in MAPPED_METRICS}
    return SummaryRow(storable_summary(privacy, storable), copies | {"shares": output_counts(summary)})


def _drop_old_revisions(connection: sa.Connection, result: Result, window: Window) -> None:
    if (oldest := (result.revision or 1) - MOST_SUPERSEDED) > 1:
        connection.execute(runs.delete().where(in_window(runs, result.monitor, window), runs.c.revision < oldest))


def _breach_row(run_id: int, breach: Verdict) -> dict[str, Any]:
    values = (run_id, *breach.subject, breach.metric, breach.severity, breach.value, breach.threshold, breach.change)
    return dict(zip(breaches.c.keys(), values, strict=True))
