"""Past windows: stored by a backfill, or judged and forgotten by a backtest."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from datetime import UTC, date, datetime
from functools import partial

from monitor_core.alerts.tracking import Tracker
from monitor_core.config.fields import Connections
from monitor_core.config.monitor import Monitor
from monitor_core.errors import ConfigError, DataError
from monitor_core.explain.stored import explain_result
from monitor_core.jobs.due import ended, windows_starting
from monitor_core.jobs.opening import StoreUrl, loaded, planned
from monitor_core.observation import Due
from monitor_core.pipeline import detect, observe, process
from monitor_core.plan import Plan
from monitor_core.results import Result
from monitor_core.sources.connecting import Warehouses
from monitor_core.store.database import Store
from monitor_core.store.monitors import adopt
from monitor_core.windows import NO_WINDOW, Window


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
    monitor = loaded(monitor)
    if not (windows := ended(windows_starting(monitor, first, last))):
        return 0
    with Store(store) as opened:
        adopt(opened, monitor)
        with planned(monitor, opened, connections, windows[-1], datetime.now(UTC)) as plan:
            # An explanation that runs out of time may take its connection with it.
            own = partial(planned, monitor, opened, connections)
            for result in process(plan, opened, list(map(Due, windows)), None, force=force):
                if explain:
                    explain_result(
                        monitor, opened, result, (lambda *_: nullcontext(plan)) if monitor.source.path else own
                    )
                on_stored(result)
    return len(windows)


def replay(
    monitor: Monitor, windows: Sequence[Window], tracker: Tracker, *, connections: Connections | None = None
) -> Iterator[Result]:
    """Judge each window as if on its own night, with the labels that there are today. Nothing is stored."""
    if windows := ended(windows):
        with planned(monitor, None, connections, windows[-1], datetime.now(UTC)) as plan:
            for one in observe(plan, list(map(Due, windows))):
                yield detect(plan, one, tracker, as_of=one.window.end + monitor.delay)


def refresh_baselines(monitor: Monitor, *, store: StoreUrl = None, connections: Connections | None = None) -> list[int]:
    """Replace what the store keeps of the fixed baselines with what the warehouse has now. Returns their rows."""
    with Warehouses(monitor, connections) as warehouses, Store(store) as opened:
        adopt(opened, monitor)
        plan = Plan(monitor, warehouses, opened, NO_WINDOW, datetime.now(UTC), refresh=True)
        if not (fixed := [one for one in plan.baselines if one.setting.is_fixed]):
            raise ConfigError(f"{monitor.name} has no fixed baseline, so there is nothing to refresh.")
        next(observe(plan, [Due(NO_WINDOW)], check=False))
        with opened.writing(monitor.name) as connection:
            if not all(rows := [one.save(connection) for one in fixed]):
                raise DataError("The warehouse has no rows for the baseline, so the stored one is left as it is.")
    return rows
