"""A run of one window: whole, for the command and for Python, and in the parts that Airflow's tasks call."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

from monitor_core.alerts.delivery import deliver
from monitor_core.alerts.failures import announce_failure, record_failure
from monitor_core.alerts.notifier import Notifier
from monitor_core.config.defaults import is_defaults
from monitor_core.config.fields import Connections
from monitor_core.config.monitor import Monitor
from monitor_core.config.salvage import salvage
from monitor_core.config.sources import moment_from
from monitor_core.errors import ConfigError, DataError, DriftlineError, cause_of
from monitor_core.explain.stored import explain_run
from monitor_core.jobs.due import ended_window, limited, missed_windows
from monitor_core.jobs.late import out_of_date
from monitor_core.jobs.opening import StoreUrl, loaded, planned
from monitor_core.observation import Due
from monitor_core.pipeline import process
from monitor_core.plan import Plan
from monitor_core.quality.inspector import Inspector
from monitor_core.results import Result
from monitor_core.sources.connecting import Warehouses
from monitor_core.sources.log import Log
from monitor_core.store.database import Store
from monitor_core.store.monitors import adopt, load_progress
from monitor_core.windows import Window


def run(
    monitor: Monitor | str | os.PathLike[str],
    *,
    as_of: date | str | None = None,
    store: StoreUrl = None,
    notify: bool = True,
    force: bool = False,
    connections: Connections | None = None,
    on_stored: Callable[[Monitor, Result], None] = lambda *_: None,
) -> Result:
    """Measure, store and judge the last window that is complete as of a moment, and send what has changed.

    With no moment this is a scheduled run: as of now, with the windows that were missed since the last one. Nobody
    is watching such a run, so its failure is announced as well as recorded.

    `on_stored` gets the result even if a channel is down, which then raises.
    """
    is_scheduled = as_of is None and notify
    monitor = _load_scheduled(monitor, store, connections) if is_scheduled else loaded(monitor)
    moment = datetime.now(UTC) if as_of is None else monitor.calendar.instant(moment_from(as_of, "as_of"))
    window = ended_window(monitor, moment)
    with ExitStack() as stack:
        opened = None
        try:
            opened = stack.enter_context(Store(store))
            with _planned_run(monitor, opened, moment, connections) as plan:
                Inspector(plan).check_ahead(opened, window)
                result = _run_window(plan, opened, window, catch_up=as_of is None, notify=notify, force=force)
                explained = explain_run(monitor, opened, window, lambda *_: nullcontext(plan), result)
        except Exception as error:
            if is_scheduled:
                announce_failure(monitor, opened, window, cause_of(error), connections=connections)
            elif notify and opened:
                record_failure(monitor, opened, window, cause_of(error))
            raise
        # Sent first, since whoever reads the result may stall or hang up.
        try:
            report = deliver(monitor, opened, connections=connections, explained=explained) if notify else None
            if report and report.owed:
                record_failure(monitor, opened, window, report.cause)
        finally:
            on_stored(monitor, result)
        if report:
            report.raise_for_failures()
    return result


def _load_scheduled(
    monitor: Monitor | str | os.PathLike[str], store: StoreUrl, connections: Connections | None
) -> Monitor:
    """For a run that nobody watches. If the file is broken, whichever of its channels can be read is told."""
    try:
        return loaded(monitor)
    except ConfigError as error:
        if not isinstance(monitor, Monitor) and Path(monitor).is_file() and not is_defaults(Path(monitor)):
            rest = salvage(Path(monitor).absolute())
            with ExitStack() as stack:
                opened = None
                with suppress(DriftlineError):
                    opened = stack.enter_context(Store(store))
                window = rest.window_as_of(datetime.now(UTC))
                announce_failure(rest, opened, window, str(error), connections=connections, is_salvaged=True)
        raise


def check_quality(monitor: Monitor, store: Store, as_of: datetime, *, connections: Connections | None = None) -> None:
    """Run the expectations on the window and store what they find, for `measure_and_judge` to alert on."""
    if monitor.checks:
        with _planned_run(monitor, store, as_of, connections) as plan:
            Inspector(plan).check_ahead(store, monitor.window_as_of(as_of))


def explain(monitor: Monitor, store: Store, as_of: datetime, *, connections: Connections | None = None) -> list[str]:
    """Explain the stored window. Returns the sentences that alerts quote; never raises."""
    return explain_run(monitor, store, monitor.window_as_of(as_of), partial(planned, monitor, store, connections))


def measure_and_judge(
    monitor: Monitor,
    store: Store,
    as_of: datetime,
    *,
    catch_up: bool = False,
    notify: bool = True,
    force: bool = False,
    connections: Connections | None = None,
    run_url: str | None = None,
) -> Result:
    """All of a run but the sending. A window's results, incidents and messages are written in one transaction.

    Without `notify` the window is only stored, as by a backfill.
    """
    with _planned_run(monitor, store, as_of, connections) as plan:
        return _run_window(
            plan, store, monitor.window_as_of(as_of), catch_up=catch_up, notify=notify, force=force, run_url=run_url
        )


@contextmanager
def _planned_run(monitor: Monitor, store: Store, as_of: datetime, connections: Connections | None) -> Iterator[Plan]:
    window = ended_window(monitor, as_of)
    adopt(store, monitor)
    with store.reading() as connection:
        # A rerun of an old window must not forget that its wait has ended since.
        now = min(max(as_of, load_progress(connection, monitor.name).as_of or as_of), datetime.now(UTC))
    with planned(monitor, store, connections, window, now) as plan:
        yield plan


def _run_window(
    plan: Plan, store: Store, window: Window, *, catch_up: bool, notify: bool, force: bool, run_url: str | None = None
) -> Result:
    """The window's result, with those of the earlier windows that were missed or are out of date."""
    monitor = plan.monitor
    with store.reading() as connection:
        progress = load_progress(connection, monitor.name)
    newest = max(window.end, progress.ran_until or window.end)
    if monitor.is_snapshot and window.end < newest and not force:
        raise DataError(
            "A snapshot can only be taken of the table as it is now, and a later one is stored. Use --force."
        )
    missed = missed_windows(monitor, store, progress, window) if notify else set()
    due = {one.window: one for one in out_of_date(plan, store, window)} if notify and window.end == newest else {}
    due |= {one: Due(one) for one in (*limited(missed if catch_up else ()), window)}
    notifier = Notifier(plan, window, missed, bool(missed) and not catch_up, run_url) if notify else None
    results = process(plan, store, sorted(due.values()), notifier, force=force, newest=newest, run_url=run_url)
    *earlier, result = (one if one.window == window else one.compressed() for one in results)
    result.earlier = earlier
    return result


def has_rows(monitor: Monitor, store: Store, as_of: datetime, *, connections: Connections | None = None) -> bool:
    """Whether any row of the window has arrived."""
    window = monitor.window_as_of(as_of)
    with Warehouses(monitor, connections) as warehouses:
        log = Log(warehouses.source, monitor.model_copy(update={"segments": ()}))
        if not (log.timestamps and log.timestamps.is_text):
            return bool(log.count([window]))
        return bool(Plan(monitor, warehouses, store, window, as_of).probe.tallies([window])[window].rows)
