"""A run from end to end: windows, summaries, measurements, breaches, incidents, messages."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from datetime import UTC, date, datetime
from functools import partial
from pathlib import Path

from monitor_core.alerts.delivery import deliver
from monitor_core.alerts.failures import announce_failure, record_failure
from monitor_core.alerts.tracking import Tracker
from monitor_core.config.defaults import is_defaults
from monitor_core.config.fields import Connections
from monitor_core.config.loading import load
from monitor_core.config.monitor import Monitor
from monitor_core.config.salvage import salvage
from monitor_core.config.sources import moment_from
from monitor_core.errors import ConfigError, DataError, DriftlineError, cause_of
from monitor_core.results import Result
from monitor_core.steps.explaining import explain_result, explain_run
from monitor_core.steps.reader import Reader
from monitor_core.steps.recording import judged, record, record_progress
from monitor_core.steps.running import Run, limited, next_commit, writing
from monitor_core.store.database import Store
from monitor_core.store.monitors import Progress, adopt, load_progress
from monitor_core.warehouse.connecting import Warehouses
from monitor_core.windows import Window

StoreUrl = str | os.PathLike[str] | None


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
    monitor = _load_scheduled(monitor, store, connections) if is_scheduled else _loaded(monitor)
    moment = datetime.now(UTC) if as_of is None else monitor.calendar.instant(moment_from(as_of, "as_of"))
    window = _ended_window(monitor, moment)
    with ExitStack() as stack:
        opened = None
        try:
            opened = stack.enter_context(Store(store))
            with _reading(monitor, opened, moment, connections) as reader:
                _check_ahead(reader, opened, window)
                result = Run(reader, opened, window, catch_up=as_of is None, notify=notify, force=force).finish()
                explained = explain_run(monitor, opened, window, lambda *_: nullcontext(reader), result)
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
        return _loaded(monitor)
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
        with _reading(monitor, store, as_of, connections) as reader:
            _check_ahead(reader, store, monitor.window_as_of(as_of))


def explain(monitor: Monitor, store: Store, as_of: datetime, *, connections: Connections | None = None) -> list[str]:
    """Explain the stored window. Returns the sentences that alerts quote; never raises."""
    return explain_run(monitor, store, monitor.window_as_of(as_of), partial(_own_reader, monitor, store, connections))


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
    with _reading(monitor, store, as_of, connections) as reader:
        return Run(reader, store, monitor.window_as_of(as_of), catch_up, notify, force, run_url).finish()


@contextmanager
def _reading(monitor: Monitor, store: Store, as_of: datetime, connections: Connections | None) -> Iterator[Reader]:
    window = _ended_window(monitor, as_of)
    adopt(store, monitor)
    with store.reading() as connection:
        # A rerun of an old window must not forget that its wait has ended since.
        now = min(max(as_of, load_progress(connection, monitor.name).as_of or as_of), datetime.now(UTC))
    with _own_reader(monitor, store, connections, window, now) as reader:
        yield reader


@contextmanager
def _own_reader(
    monitor: Monitor, store: Store | None, connections: Connections | None, window: Window, now: datetime
) -> Iterator[Reader]:
    with Warehouses(monitor, connections) as warehouses:
        yield Reader(monitor, warehouses, store, window, now)


def _check_ahead(reader: Reader, store: Store, window: Window) -> None:
    if reader.monitor.checks and (rows := reader.engine.tally([window], reader.now)[window].rows):
        reader.inspector.check_ahead(store, window, rows)


def has_rows(monitor: Monitor, store: Store, as_of: datetime, *, connections: Connections | None = None) -> bool:
    """Whether any row of the window has arrived."""
    window = monitor.window_as_of(as_of)
    with _own_reader(monitor, store, connections, window, as_of) as reader:
        return bool(reader.engine.tally([window], as_of)[window].rows)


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
    if not (windows := _ended(windows_starting(monitor, first, last))):
        return 0
    with Store(store) as opened:
        adopt(opened, monitor)
        with _own_reader(monitor, opened, connections, windows[-1], datetime.now(UTC)) as reader:
            observations = reader.observe(windows)
            while some := next_commit(observations):
                with writing(opened, reader, some) as connection:
                    results = [record(connection, reader, one, None, force=force, is_past=True) for one in some]
                    record_progress(connection, reader, Progress())
                for result in results:
                    if explain:
                        # An explanation that runs out of time may take its connection with it.
                        own = partial(_own_reader, monitor, opened, connections)
                        explain_result(
                            monitor, opened, result, (lambda *_: nullcontext(reader)) if monitor.source.path else own
                        )
                    on_stored(result)
    return len(windows)


def replay(
    monitor: Monitor, windows: Sequence[Window], tracker: Tracker, *, connections: Connections | None = None
) -> Iterator[Result]:
    """Judge each window as if on its own night, with the labels that there are today. Nothing is stored."""
    if windows := _ended(windows):
        with _own_reader(monitor, None, connections, windows[-1], datetime.now(UTC)) as reader:
            for one in reader.observe(windows):
                yield judged(monitor, one, tracker, as_of=one.window.end + monitor.delay)


def refresh_baselines(monitor: Monitor, *, store: StoreUrl = None, connections: Connections | None = None) -> list[int]:
    """Replace what the store keeps of the fixed baselines with what the warehouse has now. Returns their rows."""
    now = datetime.now(UTC)
    # An instant of no length reads no current rows, and cuts nothing out of a baseline.
    nothing = Window(*[datetime(1900, 1, 1, tzinfo=UTC)] * 2)
    with Warehouses(monitor, connections) as warehouses, Store(store) as opened:
        adopt(opened, monitor)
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
    if not (windows := limited(monitor.calendar.starting_on(start, end))):
        raise ConfigError(f"No {monitor.window} window starts from {start} to {end}. Check the dates and their order.")
    return windows


def _loaded(monitor: Monitor | str | os.PathLike[str]) -> Monitor:
    return monitor if isinstance(monitor, Monitor) else load(monitor)


def _ended(windows: Sequence[Window]) -> list[Window]:
    now = datetime.now(UTC)
    return [window for window in windows if window.end <= now]


def _ended_window(monitor: Monitor, as_of: datetime) -> Window:
    """Judging one that is still filling would raise a false alarm, and put the real windows behind it."""
    if not _ended([window := monitor.window_as_of(as_of)]):
        raise ConfigError(
            f"The window {window.describe(monitor.calendar.zone)} has not ended: its end lies in the future. Check "
            "the as-of date."
        )
    return window
