"""Deletes old history, but nothing that a later run or message depends on."""

from collections.abc import Iterator
from datetime import datetime

import sqlalchemy as sa

from monitor_core.store.database import Store
from monitor_core.store.measurements import unmeasured
from monitor_core.store.schema import metadata
from monitor_core.store.schema.alerts import incidents, outbox
from monitor_core.store.schema.runs import baselines, runs, subjects

# Explanations, quality results and whatever else is kept by window go with their window.
BY_WINDOW = [
    table
    for table in metadata.sorted_tables
    if {"monitor", "window_start", "window_end"} <= set(table.c.keys()) and table not in (runs, incidents)
]
# Running the newest snapshot again compares it with the one before.
_SNAPSHOTS_KEPT = 2


def stored_monitors(connection: sa.Connection) -> list[str]:
    """Those whose runs have all failed have messages too."""
    return sorted(connection.scalars(sa.union(*(sa.select(table.c.monitor) for table in (runs, outbox, *BY_WINDOW)))))


def prune(
    store: Store,
    monitor: str,
    before: datetime | None,
    *,
    now: datetime,
    superseded: bool = False,
    dry_run: bool = False,
) -> dict[str, int]:
    """Delete what ended before this moment, in one transaction, and count the rows by their table's short name.

    With `superseded`, the earlier revisions of every window go too.
    """
    with store.reading() if dry_run else store.writing(monitor, is_long=True) as connection:
        counts = {}
        old = dict(_old_rows(connection, monitor, before, now)) if before else {}
        if superseded:
            old[runs] = sa.or_(old.get(runs, sa.false()), ~runs.c.is_current)
        for table, is_old in old.items():
            which = sa.and_(table.c.monitor == monitor, is_old)
            counts[table.name.removeprefix("driftline_")] = (
                connection.execute(sa.select(sa.func.count()).select_from(table).where(which)).scalar_one()
                if dry_run
                else connection.execute(table.delete().where(which)).rowcount
            )
        if not dry_run:
            connection.execute(subjects.delete().where(subjects.c.monitor == monitor, unmeasured(monitor)))
    return counts


def _old_rows(
    connection: sa.Connection, monitor: str, before: datetime, now: datetime
) -> Iterator[tuple[sa.Table, sa.ColumnElement[bool]]]:
    horizon = min([before, *_needed_from(connection, monitor)])
    is_current = sa.and_(runs.c.monitor == monitor, runs.c.is_current)
    # A window that still waits for its labels has yet to be judged.
    waiting = list(connection.scalars(sa.select(runs.c.window_end).where(is_current, ~runs.c.is_final)))

    def has_ended(table: sa.Table) -> sa.ColumnElement[bool]:
        return sa.and_(table.c.window_end <= horizon, table.c.window_end.not_in(waiting))

    yield runs, sa.or_(has_ended(runs), sa.and_(~runs.c.is_current, runs.c.window_end <= before))
    yield from ((table, has_ended(table)) for table in BY_WINDOW)
    # SQLite would give the highest number out again, and old messages would then name the wrong incident.
    highest = connection.scalar(sa.select(sa.func.max(incidents.c.id))) or 0
    is_muted = sa.and_(incidents.c.muted_until.is_not(None), incidents.c.muted_until > now)
    is_over = sa.and_(incidents.c.state != "open", ~incidents.c.tolerated, ~is_muted, incidents.c.id < highest)
    yield incidents, sa.and_(is_over, incidents.c.window_end <= horizon, incidents.c.closed_at <= horizon)
    yield outbox, sa.and_(outbox.c.state != "waiting", outbox.c.created_at <= before)

    # A fixed baseline has no window, so it never matches.
    ends = sa.select(baselines.c.window_end).where(baselines.c.monitor == monitor, baselines.c.window_end.is_not(None))
    newest = list(connection.scalars(ends.distinct().order_by(baselines.c.window_end.desc()).limit(_SNAPSHOTS_KEPT)))
    yield baselines, sa.and_(baselines.c.window_end <= horizon, baselines.c.window_end.not_in(newest))


def _needed_from(connection: sa.Connection, monitor: str) -> Iterator[datetime]:
    """The starts of the newest window, of the open incidents, and of what the undelivered messages tell of."""
    newest = sa.select(sa.func.max(runs.c.window_start)).where(runs.c.monitor == monitor)
    since = sa.select(incidents.c.since_start).where(incidents.c.monitor == monitor, incidents.c.state == "open")
    yield from filter(None, (*connection.scalars(newest), *connection.scalars(since)))
    undelivered = sa.select(outbox.c.content).where(outbox.c.monitor == monitor, outbox.c.state == "waiting")
    for content in connection.scalars(undelivered):
        yield datetime.fromisoformat(content["window"]["start"])
