"""Which windows a job computes: those that were asked for, those that were missed, and those out of date."""

from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from itertools import islice, takewhile

from monitor_core.config.monitor import Monitor
from monitor_core.config.sources import moment_from
from monitor_core.errors import ConfigError
from monitor_core.store import runs
from monitor_core.store.database import Store
from monitor_core.store.monitors import Progress
from monitor_core.windows import Window

MOST_WINDOWS = 20_000


def missed_windows(monitor: Monitor, store: Store, progress: Progress, window: Window) -> set[Window]:
    """The windows before this one that no run has judged. A run by hand may have left some behind the newest."""
    if monitor.is_snapshot or not (progress.filled_until and progress.ran_until):
        return set()
    since = takewhile(lambda one: one.end < window.end, monitor.calendar.following(progress.filled_until))
    with store.reading() as connection:
        stored = runs.stamps_since(connection, monitor.name, progress.filled_until)
    return set(islice((one for one in since if one.end > progress.ran_until or one not in stored), MOST_WINDOWS + 1))


def limited(windows: Iterable[Window]) -> list[Window]:
    if len(listed := list(islice(windows, MOST_WINDOWS + 1))) > MOST_WINDOWS:
        raise ConfigError(f"That is more than {MOST_WINDOWS:,} windows. Take a shorter span at a time.")
    return listed


def windows_starting(monitor: Monitor, first: date | str, last: date | str) -> list[Window]:
    """The windows that start on these dates, both included."""
    if monitor.is_snapshot:
        raise ConfigError(f"{monitor.name} has no columns.timestamp, so it has no past windows to read.")
    zone, moments = monitor.calendar.zone, (moment_from(first, "from"), moment_from(last, "to"))
    start, end = (monitor.calendar.instant(moment).astimezone(zone).date() for moment in moments)
    if not (windows := limited(monitor.calendar.starting_on(start, end))):
        raise ConfigError(f"No {monitor.window} window starts from {start} to {end}. Check the dates and their order.")
    return windows


def ended(windows: Sequence[Window]) -> list[Window]:
    now = datetime.now(UTC)
    return [window for window in windows if window.end <= now]


def ended_window(monitor: Monitor, as_of: datetime) -> Window:
    """Judging one that is still filling would raise a false alarm, and put the real windows behind it."""
    if not ended([window := monitor.window_as_of(as_of)]):
        raise ConfigError(
            f"The window {window.describe(monitor.calendar.zone)} has not ended: its end lies in the future. Check "
            "the as-of date."
        )
    return window
