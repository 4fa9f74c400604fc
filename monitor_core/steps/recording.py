"""Judges a measured window and writes it to the store, inside the caller's transaction."""

from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from monitor_core.alerts.tracking import Tracker
from monitor_core.config.monitor import Monitor
from monitor_core.policy.checks import with_checks
from monitor_core.policy.judging import judge
from monitor_core.policy.presence import SCHEMA
from monitor_core.results import Result
from monitor_core.steps.reader import Observation, Reader
from monitor_core.store import runs
from monitor_core.store.monitors import Progress, save_progress
from monitor_core.store.quality import save_checks


def judged(monitor: Monitor, observation: Observation, tracker: Tracker | None, *, as_of: datetime) -> Result:
    """Apply the policies and, given a tracker, move its incidents."""
    measured, window, checks = observation.measured, observation.window, observation.checks
    if tracker is None:
        verdicts = with_checks(judge(monitor, measured, second=observation.second, anchors={}), checks)
        return Result.of(monitor, measured, verdicts, engine=observation.engine, checks=checks)
    # An incident says nothing of the windows before it began.
    later = {incident.subject for incident in tracker.incidents if incident.since > window}
    anchors = {subject: anchor for subject, anchor in tracker.anchors.items() if subject not in later}
    verdicts = with_checks(judge(monitor, measured, second=observation.second, anchors=anchors), checks)
    tracker.advance(window, verdicts, as_of=as_of)
    return Result.of(
        monitor,
        measured,
        [verdict for verdict in verdicts if not tracker.accepted(verdict.subject)],
        engine=observation.engine,
        checks=checks,
        incidents=[incident for incident in tracker.incidents if incident.since <= window],
    )


def record(
    connection: sa.Connection,
    reader: Reader,
    observation: Observation,
    tracker: Tracker | None,
    *,
    force: bool,
    is_past: bool,
    run_url: str | None = None,
) -> Result:
    """Judge the window and store it, unless that would replace a result whose rows are gone.

    A past window also keeps what it had of any feature that has been dropped or retyped since.
    """
    monitor, stamp = reader.monitor, observation.stamp
    old = runs.current_run(connection, monitor.name, observation.window)
    is_gone = old and ((old.row_count and not stamp.rows) or (old.baseline_row_count and not stamp.baseline_rows))
    if old and is_gone and not force:
        kept = runs.load_result(connection, old, monitor.calendar.zone)
        gone = "baseline's" if stamp.rows else "window's"
        kept.notes = [
            f"The {gone} rows are gone, so this is the stored result. To replace it, use --force.",
            *kept.notes,
        ]
        return kept
    if old and tracker is None and not (old.is_final and runs.Stamp(*old.tally).own):
        # Its labels were never judged, so the next run must still find it out of date.
        stamp = replace(stamp, own="")
    changes = observation.measured.summary.schema_changes
    stored = (
        runs.load_result(connection, old, monitor.calendar.zone) if old and changes and is_past and not force else None
    )
    lost = _set_aside(observation, stored) if stored else set()
    result = judged(monitor, observation, tracker, as_of=reader.now)
    if stored and lost:
        result.take_columns(stored, lost)
    runs.save_run(
        connection, result, observation.window, stamp, observation.provenance | {"run_url": run_url}, reader.privacy
    )
    save_checks(connection, monitor.name, observation.window, result.checks)
    return result


def _set_aside(observation: Observation, stored: Result) -> set[str]:
    """Take out the features that changed only after the window was stored, and name them."""
    had = {name for summary in stored.summaries for name, column in summary.columns.items() if not column.problem}
    lost = {change.column for change in observation.measured.summary.schema_changes} & had
    lost -= {breach.subject.column for breach in stored.crossings if breach.subject.policy == SCHEMA}
    for measured in observation.second.values():
        window = measured.summary
        window.schema_changes = [change for change in window.schema_changes if change.column not in lost]
        for summary in window.groups:
            summary.columns = {name: column for name, column in summary.columns.items() if name not in lost}
    return lost


def record_progress(connection: sa.Connection, reader: Reader, reached: Progress) -> None:
    """Store what outlasts one window. `reached` has the times, for a run that moved incidents."""
    reader.save_baselines(connection)
    progress = replace(
        reader.progress(), as_of=reached.as_of, ran_until=reached.ran_until, filled_until=reached.filled_until
    )
    save_progress(connection, reader.monitor, progress, replace(reader.privacy, hidden=reader.hidden))
