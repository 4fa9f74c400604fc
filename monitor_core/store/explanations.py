"""Keeps each window's newest explanation, and its estimates as a series."""

from dataclasses import astuple
from datetime import UTC, datetime

import sqlalchemy as sa

from monitor_core.store.packing import pack, unpack
from monitor_core.store.schema.base import in_window, window_key
from monitor_core.store.schema.explanations import estimates, explanations
from monitor_core.summary.explanations import Explanation
from monitor_core.windows import Window


def save_explanation(
    connection: sa.Connection, monitor: str, window: Window, revision: int, explanation: Explanation
) -> None:
    """Replace the window's explanation. One without estimates, as the labels are in, leaves the series as it is."""
    key = window_key(monitor, window)
    drop_explanation(connection, monitor, window)
    content = pack(Explanation, [explanation])
    connection.execute(
        explanations.insert().values(**key, revision=revision, content=content, created_at=datetime.now(UTC))
    )
    if rows := [
        dict(zip(estimates.c.keys(), (*key.values(), model.model, *astuple(one)), strict=True))
        for model in explanation.models
        for one in model.estimates
    ]:
        connection.execute(estimates.delete().where(in_window(estimates, monitor, window)))
        connection.execute(estimates.insert(), rows)


def drop_explanation(connection: sa.Connection, monitor: str, window: Window) -> None:
    connection.execute(explanations.delete().where(in_window(explanations, monitor, window)))


def load_explanation(connection: sa.Connection, monitor: str, window: Window) -> Explanation | None:
    content = connection.scalar(sa.select(explanations.c.content).where(in_window(explanations, monitor, window)))
    return None if content is None else unpack(Explanation, content)[0]


def explained_revision(connection: sa.Connection, monitor: str, window: Window) -> int | None:
    query = sa.select(explanations.c.revision).where(in_window(explanations, monitor, window))
    revision: int | None = connection.scalar(query)
    return revision
