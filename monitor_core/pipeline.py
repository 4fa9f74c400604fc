"""The pipeline, one call a step. Commands, Python functions and Airflow's tasks all come through here.

monitor file -> plan -> read and summarise -> measure -> detect -> record -> notify
"""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime

from monitor_core.alerts.notifier import Notifier
from monitor_core.alerts.tracking import Tracker
from monitor_core.measuring import measure
from monitor_core.observation import Due, Observation
from monitor_core.plan import Plan
from monitor_core.policy.checks import with_checks
from monitor_core.policy.judging import judge, label_policies
from monitor_core.quality.inspector import Inspector
from monitor_core.reading import summarise
from monitor_core.results import Result
from monitor_core.store.database import IDLE_SECONDS, Store
from monitor_core.store.monitors import Progress
from monitor_core.store.revisions import Revision

# A run commits after this many windows, measurements or seconds. It then neither holds the lock or the memory of many
# windows, nor syncs the disk for each, and one that is killed keeps what it has done.
_WINDOWS_PER_COMMIT = 20
_MEASUREMENTS_PER_COMMIT = 100_000
_SECONDS_PER_COMMIT = 10
# Far fewer than any machine judges and packs.
_MEASUREMENTS_A_SECOND = 2000


def process(
    plan: Plan,
    store: Store,
    due: Sequence[Due],
    notifier: Notifier | None,
    *,
    force: bool,
    newest: datetime | None = None,
    run_url: str | None = None,
) -> Iterator[Result]:
    """Each window's result, once it is committed. Without a notifier no incident moves, as in a backfill.

    `newest` is the end of the newest window that has been run. Without it, every window counts as past.
    """
    for batch in _in_commits(observe(plan, due)):
        with store.writing(plan.monitor.name, idle=IDLE_SECONDS + _size(batch) / _MEASUREMENTS_A_SECOND) as connection:
            tracker, results = notifier.tracker(connection, batch) if notifier else None, []
            for observation in batch:
                is_past = newest is None or observation.window.end < newest
                revision = Revision(connection, plan.monitor, observation, force=force, is_past=is_past)
                if (result := revision.better_result) is None:
                    result = detect(plan, observation, tracker, as_of=plan.now)
                    revision.record(result, plan.privacy, run_url=run_url, is_judged=tracker is not None)
                results.append(result)
            plan.save(connection, notifier.progress(batch) if notifier else Progress())
            if notifier and tracker:
                notifier.notify(connection, tracker, batch)
        batch.clear()
        while results:
            yield results.pop(0)


def observe(plan: Plan, due: Sequence[Due], *, check: bool = True) -> Iterator[Observation]:
    """The windows in order, measured. It keeps none that it has handed over."""
    inspector = Inspector(plan) if check else None
    for one, readings in summarise(plan, due):
        observation = measure(plan, one, readings, inspector)
        if one.relabelled and not one.relabelled.differs_only_in_labels(observation.stamp):
            # The read has shown more to have changed than the probe could, such as the rows' segments.
            observation = next(observe(plan, [Due(one.window)], check=check))
        yield observation


def detect(plan: Plan, observation: Observation, tracker: Tracker | None, *, as_of: datetime) -> Result:
    """Apply the policies and, given a tracker, move its incidents."""
    monitor, measured, window, checks = plan.monitor, observation.measured, observation.window, observation.checks
    only = label_policies(monitor) if observation.labels_only else None
    columns = len(plan.features.measured) + len(monitor.output_roles)
    anchors = tracker.anchors_at(window) if tracker else {}
    verdicts = with_checks(
        judge(monitor, measured, second=observation.second, anchors=anchors, only=only, columns=columns), checks
    )
    verdicts = [one for one in verdicts if only is None or one.subject.policy in only]
    if tracker is None:
        return Result.of(monitor, measured, verdicts, engine=observation.engine, checks=checks)
    tracker.advance(window, verdicts, as_of=as_of, is_whole=only is None)
    unaccepted = [verdict for verdict in verdicts if not tracker.accepted(verdict.subject)]
    incidents = [incident for incident in tracker.incidents if incident.since <= window]
    return Result.of(monitor, measured, unaccepted, engine=observation.engine, checks=checks, incidents=incidents)


def _in_commits(observations: Iterator[Observation]) -> Iterator[list[Observation]]:
    batch, started = list[Observation](), time.monotonic()
    for observation in observations:
        batch.append(observation)
        is_full = len(batch) >= _WINDOWS_PER_COMMIT or _size(batch) >= _MEASUREMENTS_PER_COMMIT
        if is_full or time.monotonic() - started > _SECONDS_PER_COMMIT:
            del observation
            yield batch
            batch, started = [], time.monotonic()
    if batch:
        yield batch


def _size(batch: Sequence[Observation]) -> int:
    return sum(len(one.measured.measurements) for one in batch)
