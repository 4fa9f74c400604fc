"""Keeps each window's newest data-quality results."""

from collections.abc import Sequence
from dataclasses import astuple
from datetime import UTC, datetime

import sqlalchemy as sa

from monitor_core.store.schema.base import in_window, window_key
from monitor_core.store.schema.quality import checks
from monitor_core.summary.checks import CheckResult
from monitor_core.windows import Window

_RESULT = list(checks.c)[4:-2]


def save_checks(
    connection: sa.Connection,
    monitor: str,
    window: Window,
    results: Sequence[CheckResult],
    *,
    waiting_as: str | None = None,
) -> None:
    """Replace the window's results. With `waiting_as`, the next run can ask for them by that key."""
    connection.execute(checks.delete().where(in_window(checks, monitor, window)))
    shared = window_key(monitor, window) | {"waiting_as": waiting_as, "created_at": datetime.now(UTC)}
    rows = [
        shared | {"position": at} | {column.name: value for column, value in zip(_RESULT, astuple(one), strict=True)}
        for at, one in enumerate(results)
    ]
    if rows:
        connection.execute(checks.insert(), rows)


def load_checks(
    connection: sa.Connection, monitor: str, window: Window, *, waiting_as: str | None = None
) -> list[CheckResult]:
    """The window's results, in the order of the monitor file."""
    query = sa.select(*_RESULT).where(in_window(checks, monitor, window)).order_by(checks.c.position)
    rows = connection.execute(query.where(checks.c.waiting_as == waiting_as) if waiting_as else query)
    return [CheckResult(*row) for row in rows]


def check_history(
    connection: sa.Connection, monitor: str, *, since: datetime | None = None
) -> dict[Window, list[CheckResult]]:
    """The results of each window that ends after `since`, oldest first."""
    query = sa.select(checks.c.window_start, checks.c.window_end, *_RESULT).where(checks.c.monitor == monitor)
    if since:
        query = query.where(checks.c.window_end > since)
    history: dict[Window, list[CheckResult]] = {}
    for start, end, *result in connection.execute(query.order_by(checks.c.window_end, checks.c.position)):
        history.setdefault(Window(start, end), []).append(CheckResult(*result))
    return history
