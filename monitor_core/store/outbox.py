"""Messages that wait for a channel, and the log of each attempt to send them."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

import sqlalchemy as sa

from monitor_core.errors import UnavailableError
from monitor_core.store.database import LONG_SECONDS, Store
from monitor_core.store.schema.alerts import deliveries, outbox

MessageState = Literal["waiting", "sent", "dropped"]

_TURN_SECONDS = 300


def enqueue(connection: sa.Connection, monitor: str, channel: str, content: dict[str, Any]) -> None:
    row = {"monitor": monitor, "channel": channel, "content": content, "state": "waiting", "reached": []}
    connection.execute(outbox.insert().values(created_at=datetime.now(UTC), **row))


def waiting_channels(connection: sa.Connection, monitor: str) -> list[str]:
    query = sa.select(outbox.c.channel).where(outbox.c.monitor == monitor, outbox.c.state == "waiting")
    return sorted(connection.scalars(query.distinct()))


def waiting(connection: sa.Connection, monitor: str, channel: str) -> list[sa.Row[Any]]:
    """A channel's undelivered messages, oldest first."""
    query = outbox.select().where(outbox.c.monitor == monitor, outbox.c.channel == channel, outbox.c.state == "waiting")
    return list(connection.execute(query.order_by("id")))


def record(
    connection: sa.Connection,
    message: int,
    state: MessageState,
    *,
    error: str | None = None,
    reached: Sequence[str] = (),
    not_before: datetime | None = None,
) -> None:
    """Log one attempt, and leave the message in this state."""
    connection.execute(deliveries.insert().values(message_id=message, error=error, attempted_at=datetime.now(UTC)))
    connection.execute(
        outbox.update().where(outbox.c.id == message).values(state=state, reached=list(reached), not_before=not_before)
    )


def last_sent_error(connection: sa.Connection, monitor: str, channel: str) -> str:
    """What was logged with the newest message that the channel took: the recipients that it refused, if any."""
    query = (
        sa.select(deliveries.c.error)
        .join_from(outbox, deliveries)
        .where(outbox.c.monitor == monitor, outbox.c.channel == channel, outbox.c.state == "sent")
    )
    return connection.scalar(query.order_by(deliveries.c.id.desc()).limit(1)) or ""


def delivery_log(connection: sa.Connection, monitor: str | None = None, *, most: int = 50) -> list[sa.Row[Any]]:
    """The newest messages, each with its number of attempts and the time and error of the last."""
    of_message = deliveries.c.message_id == outbox.c.id
    attempts = sa.select(sa.func.count()).where(of_message).scalar_subquery().label("attempts")
    last = [
        sa.select(column)
        .where(of_message)
        .order_by(deliveries.c.id.desc())
        .limit(1)
        .scalar_subquery()
        .label(column.name)
        for column in (deliveries.c.error, deliveries.c.attempted_at)
    ]
    query = sa.select(outbox, attempts, *last).order_by(outbox.c.id.desc()).limit(most)
    return list(connection.execute(query.where(outbox.c.monitor == monitor) if monitor else query))


@contextmanager
def turn_to_send(store: Store, monitor: str, channel: str) -> Iterator[None]:
    """Nobody else sends to this channel meanwhile.

    The database or the system holds the lock, not a row, so it ends with a process that is killed. SQLite has one lock
    for all writers, so there an empty database beside the store lends its own.
    """
    key = f"{monitor}/{channel}"
    with ExitStack() as held:
        if not store.is_sqlite:
            held.enter_context(store.writing(key, idle=LONG_SECONDS))
        else:
            folder = Path(f"{Path(store.url.database or '').resolve()}-locks")
            try:
                folder.mkdir(exist_ok=True)
                file = folder / hashlib.sha256(key.encode()).hexdigest()[:16]
                lock = held.enter_context(closing(sqlite3.connect(file, timeout=_TURN_SECONDS, isolation_level=None)))
                lock.execute("BEGIN IMMEDIATE")
            except (OSError, sqlite3.Error) as error:
                raise UnavailableError(f"Cannot take a turn to send, in {folder}: {error}.") from None
        yield
