"""Tables for what is remembered of a source's periods. All of it can be made again from the rows."""

from typing import Any

from sqlalchemy import JSON, Column, LargeBinary, Table, Text

from monitor_core.store.schema.base import Instant, metadata


def _period() -> list[Column[Any]]:
    return [
        Column("monitor", Text, primary_key=True),
        Column("window_end", Instant, primary_key=True),
        Column("window_start", Instant, primary_key=True),
    ]


periods = Table("driftline_periods", metadata, *_period(), Column("state", JSON, nullable=False))

sketches = Table(
    "driftline_sketches",
    metadata,
    *_period(),
    Column("key", Text, primary_key=True),
    # Digests of the settings and the tally that it was made under. With any others it is not used.
    Column("stamp", Text, nullable=False),
    Column("header", LargeBinary, nullable=False),
    Column("arrays", LargeBinary, nullable=False),
)
