"""The pipeline's record step: writes a judged window as a new revision, inside the caller's transaction."""

from dataclasses import asdict, replace
from functools import cache, partial
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from monitor_core.config.monitor import Monitor
from monitor_core.errors import UnavailableError
from monitor_core.observation import Observation, Stamp
from monitor_core.policy.judging import label_policies
from monitor_core.policy.presence import SCHEMA
from monitor_core.privacy.rules import Privacy
from monitor_core.results import Result
from monitor_core.sequences import Deferred
from monitor_core.store import runs
from monitor_core.store.database import Store
from monitor_core.store.quality import save_checks
from monitor_core.windows import Window


class Revision:
    """One window's next revision. Make it before the window is judged.

    A past window keeps what it had of any feature that has been dropped or retyped since.
    """

    def __init__(
        self, connection: sa.Connection, monitor: Monitor, observation: Observation, *, force: bool, is_past: bool
    ) -> None:
        self._connection, self._monitor, self._observation = connection, monitor, observation
        self._old = old = runs.current_run(connection, monitor.name, observation.window)
        stamp, zone = observation.stamp, monitor.calendar.zone
        self.better_result: Result | None = None
        """The stored result, where its rows are gone. Nothing is then judged or recorded."""
        self._kept: tuple[Result, set[str]] | None = None
        if old is None or force:
            return
        if (old.row_count and not stamp.rows) or (old.baseline_row_count and not stamp.baseline_rows):
            self.better_result = runs.load_result(connection, old, zone)
            gone = "baseline's" if stamp.rows else "window's"
            note = f"The {gone} rows are gone, so this is the stored result. To replace it, use --force."
            self.better_result.notes = [note, *self.better_result.notes]
        elif is_past and observation.measured.summary.schema_changes and not observation.labels_only:
            stored = runs.load_result(connection, old, zone)
            self._kept = stored, _set_aside(observation, stored)

    def record(self, result: Result, privacy: Privacy, *, run_url: str | None, is_judged: bool) -> None:
        """`is_judged` says whether the result moved incidents."""
        connection, observation, old = self._connection, self._observation, self._old
        stamp, label_notes = observation.stamp, observation.measured.summary.label_notes
        provenance = asdict(observation.provenance) | {"run_url": run_url, "label_notes": len(label_notes)}
        if observation.labels_only:
            self._record_labels(result, privacy, provenance)
            return
        if old and not is_judged and not (old.is_final and Stamp(*old.tally).own):
            # Its labels were never judged, so the next run must still find it out of date.
            stamp = replace(stamp, own="")
        if self._kept and self._kept[1]:
            result.take_columns(*self._kept)
        runs.save_run(connection, result, observation.window, stamp, provenance, privacy)
        save_checks(connection, self._monitor.name, observation.window, result.checks)

    def _record_labels(self, result: Result, privacy: Privacy, provenance: dict[str, object]) -> None:
        connection, monitor, old, stamp = self._connection, self._monitor, self._old, self._observation.stamp
        if old is None or not Stamp(*old.tally).differs_only_in_labels(stamp):
            raise UnavailableError("The window's rows or its stored result changed during the run. Run again.")
        stored = runs.load_result(connection, old, result.zone, whole=False)
        result.take_policies(stored, but_for=label_policies(monitor) or set())
        result.notes = [*self._observation.measured.summary.label_notes, *stored.notes[old.provenance["label_notes"] :]]
        provenance["sampled"] = old.provenance["sampled"]
        runs.save_labels(connection, old, result, stamp, provenance, privacy, str(monitor.label_column))
        url = connection.engine.url.render_as_string(hide_password=False)
        whole = cache(partial(_stored_whole, url, monitor.name, self._observation.window, result.zone))
        result.values, result.summaries = Deferred(lambda: whole().values), Deferred(lambda: whole().summaries)


def _stored_whole(url: str, monitor: str, window: Window, zone: ZoneInfo) -> Result:
    with Store.existing(url) as store, store.reading() as connection:
        run = runs.current_run(connection, monitor, window)
        return runs.load_result(connection, run, zone) if run else Result()


def _set_aside(observation: Observation, stored: Result) -> set[str]:
    """Take out the features that changed only after the window was stored, and name them."""
    had = {name for summary in stored.summaries for name, column in summary.columns.items() if not column.problem}
    lost = {change.column for change in observation.measured.summary.schema_changes} & had
    lost -= {breach.subject.column for breach in stored.breached if breach.subject.policy == SCHEMA}
    for measured in observation.second.values():
        window = measured.summary
        window.schema_changes = [change for change in window.schema_changes if change.column not in lost]
        for summary in window.groups:
            summary.columns = {name: column for name, column in summary.columns.items() if name not in lost}
    return lost
