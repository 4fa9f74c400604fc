"""A run from end to end: windows, summaries, measurements, breaches, incidents, messages."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import UTC, date, datetime
from itertools import islice, takewhile

from monitor_core.alerts.delivery import announce_failure, deliver
from monitor_core.alerts.tracking import MessageContext, Tracker
from monitor_core.config.fields import Connections
from monitor_core.config.loading import load
from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import moment_from
from monitor_core.errors import ConfigError, DataError, DriftlineError
from monitor_core.results import Result
from monitor_core.steps.explaining import explain_result, explain_run
from monitor_core.steps.reader import Observation, Reader
from monitor_core.steps.recording import judged, record, record_progress
from monitor_core.store import runs
from monitor_core.store.database import Store
from monitor_core.warehouse.connecting import Warehouses
from monitor_core.windows import Window

MOST_WINDOWS = 20_000
# A backfill commits after this many windows, so that it neither holds the lock for long nor syncs the disk for each.
_WINDOWS_PER_COMMIT = 20

StoreUrl = str | os.PathLike[str] | None


def run(
    monitor: Monitor | str | os.PathLike[str],
    *,
    as_of: date | str | None = None,
    store: StoreUrl = None,
    notify: bool = True,
    force: bool = False,
    connections: Connections | None = None,
    on_stored: Callable[[Result], None] = lambda _: None,
) -> Result:
    """Measure, store and judge the last window that is complete as of a moment, and send what has changed.

    With no moment this is a scheduled run: as of now, with the windows that were missed since the last one. Nobody
    is watching such a run, so its failure is announced.
    `on_stored` gets the result before anything is sent, since a channel that is down then raises.
    """
    monitor = _loaded(monitor)
    moment = datetime.now(UTC) if as_of is None else monitor.calendar.instant(moment_from(as_of, "as_of"))
    with ExitStack() as stack:
        opened = None
        try:
            opened = stack.enter_context(Store(store))
            check_quality(monitor, opened, moment, connections=connections)
            result = measure_and_judge(
                monitor, opened, moment, catch_up=as_of is None, notify=notify, force=force, connections=connections
            )
        except Exception as error:
            if as_of is None and notify and monitor.notify:
                cause = str(error) if isinstance(error, DriftlineError) else f"{type(error).__name__}: {error}"
                announce_failure(monitor, opened, monitor.window_as_of(moment), cause, connections=connections)
            raise
        explained = explain(monitor, opened, moment, connections=connections, result=result)
        on_stored(result)
        if notify:
            deliver(monitor, opened, connections=connections, explained=explained).raise_for_failures()
    return result


def check_quality(monitor: Monitor, store: Store, as_of: datetime, *, connections: Connections | None = None) -> None:
    """Run the expectations on the window and store what they find, for `measure_and_judge` to alert on."""
    if monitor.checks:
        window = monitor.window_as_of(as_of)
        with Warehouses(monitor, connections) as warehouses:
            reader = Reader(monitor, warehouses, store, window, as_of)
            if rows := reader.engine.tally([window], as_of)[window].rows:
                reader.inspector.check_ahead(store, window, rows)


def explain(
    monitor: Monitor,
    store: Store,
    as_of: datetime,
    *,
    connections: Connections | None = None,
    result: Result | None = None,
) -> list[str]:
    """Explain the stored window, and its `result` if given. Returns the sentences that alerts quote; never raises."""
    return explain_run(monitor, store, monitor.window_as_of(as_of), connections, result)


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
    """All of a run but the sending. Results, incidents and outgoing messages are written in one transaction.

    Without `notify` the window is only stored, as by a backfill.
    """
    window = monitor.window_as_of(as_of)
    with store.reading() as connection:
        progress = runs.load_progress(connection, monitor.name)
        stored = runs.stamps_since(connection, monitor.name, window.start - monitor.lookback)
    is_newest = progress.ran_until is None or window.end >= progress.ran_until
    # A rerun of an old window must not forget that its wait has ended since.
    now = max(as_of, progress.as_of or as_of)
    if monitor.is_snapshot and not (is_newest or force):
        raise DataError(
            "A snapshot can only be taken of the table as it is now, and a later one is stored. Use --force."
        )

    with Warehouses(monitor, connections) as warehouses:
        reader = Reader(monitor, warehouses, store, window, now)
        earlier: set[Window] = set()
        if notify and is_newest:
            earlier.update(reader.out_of_date({old: stamp for old, stamp in stored.items() if old < window}))
            if catch_up and progress.ran_until and not monitor.is_snapshot:
                since = monitor.calendar.following(progress.ran_until)
                earlier.update(_limited(takewhile(lambda one: one.end < window.end, since)))
        observations = list(reader.observe([*sorted(earlier), window]))
    if _is_yet_to_come(observations[-1]):
        # Judging it would put every real window behind it, and so silence them.
        raise ConfigError(
            f"The window {window.describe(monitor.calendar.zone)} lies in the future. Check the as-of date."
        )

    with store.writing(monitor.name) as connection:
        tracker = Tracker.load(connection, monitor) if notify else None
        newest = max(window.end, progress.ran_until or window.end)
        results = [
            record(connection, reader, one, tracker, force=force, is_past=one.window.end < newest, run_url=run_url)
            for one in observations
        ]
        record_progress(connection, reader, (as_of, window.end) if notify else (None, None))
        if tracker:
            tracker.save(connection, context=MessageContext(observations[-1].measured, run_url))
    results[-1].earlier = results[:-1]
    return results[-1]


def has_rows(monitor: Monitor, store: Store, as_of: datetime, *, connections: Connections | None = None) -> bool:
    """Whether any row of the window has arrived."""
    window = monitor.window_as_of(as_of)
    with Warehouses(monitor, connections) as warehouses:
        return bool(Reader(monitor, warehouses, store, window, as_of).engine.tally([window], as_of)[window].rows)


def backfill(
    monitor: Monitor | str | os.PathLike[str],
    first: date | str,
    last: date | str,
    *,
    store: StoreUrl = None,
    force: bool = False,
    connections: Connections | None = None,
    explain: bool = False,
    on_stored: Callable[[Result], None] = lambda _: None,
) -> int:
    """Store each window that starts on these dates, both included, and count them. Nothing is sent."""
    monitor = _loaded(monitor)
    windows, count = windows_starting(monitor, first, last), 0
    with Warehouses(monitor, connections) as warehouses, Store(store) as opened:
        reader = Reader(monitor, warehouses, opened, windows[-1], datetime.now(UTC))
        observations = (one for one in reader.observe(windows) if not _is_yet_to_come(one))
        while some := list(islice(observations, _WINDOWS_PER_COMMIT)):
            with opened.writing(monitor.name) as connection:
                results = [record(connection, reader, one, None, force=force, is_past=True) for one in some]
                record_progress(connection, reader, (None, None))
            count += len(results)
            for result in results:
                if explain:
                    explain_result(monitor, opened, result, connections)
                on_stored(result)
    return count


def replay(
    monitor: Monitor, windows: Sequence[Window], tracker: Tracker, *, connections: Connections | None = None
) -> Iterator[Result]:
    """Judge each window as if on its own night, with the labels that there are today. Nothing is stored."""
    with Warehouses(monitor, connections) as warehouses:
        for one in Reader(monitor, warehouses, None, windows[-1], datetime.now(UTC)).observe(windows):
            if not _is_yet_to_come(one):
                yield judged(monitor, one, tracker, as_of=one.window.end + monitor.delay)


def refresh_baselines(monitor: Monitor, *, store: StoreUrl = None, connections: Connections | None = None) -> list[int]:
    """Replace what the store keeps of the fixed baselines with what the warehouse has now. Returns their rows."""
    now = datetime.now(UTC)
    # An instant of no length reads no current rows, and cuts nothing out of a baseline.
    nothing = Window(*[datetime(1900, 1, 1, tzinfo=UTC)] * 2)
    with Warehouses(monitor, connections) as warehouses, Store(store) as opened:
        reader = Reader(monitor, warehouses, opened, nothing, now, refresh=True)
        if not any(fixed := [one.baseline.is_fixed for one in reader.comparisons]):
            raise ConfigError(f"{monitor.name} has no fixed baseline, so there is nothing to refresh.")
        next(reader.observe([nothing], check=False))
        with opened.writing(monitor.name) as connection:
            rows = [count for count, is_fixed in zip(reader.save_baselines(connection), fixed, strict=True) if is_fixed]
            if not all(rows):
                raise DataError("The warehouse has no rows for the baseline, so the stored one is left as it is.")
    return rows


def windows_starting(monitor: Monitor, first: date | str, last: date | str) -> list[Window]:
    """The windows that start on these dates, both included."""
    if monitor.is_snapshot:
        raise ConfigError(f"{monitor.name} has no columns.timestamp, so it has no past windows to read.")
    zone, moments = monitor.calendar.zone, (moment_from(first, "from"), moment_from(last, "to"))
    start, end = (monitor.calendar.instant(moment).astimezone(zone).date() for moment in moments)
    if not (windows := _limited(monitor.calendar.starting_on(start, end))):
        raise ConfigError(f"No {monitor.window} window starts from {start} to {end}. Check the dates and their order.")
    return windows


def _loaded(monitor: Monitor | str | os.PathLike[str]) -> Monitor:
    return monitor if isinstance(monitor, Monitor) else load(monitor)


def _is_yet_to_come(observation: Observation) -> bool:
    return not observation.stamp.rows and observation.window.end > datetime.now(UTC)


def _limited(windows: Iterator[Window]) -> list[Window]:
    if len(listed := list(islice(windows, MOST_WINDOWS + 1))) > MOST_WINDOWS:
        raise ConfigError(f"That is more than {MOST_WINDOWS:,} windows. Take a shorter span at a time.")
    return listed
