"""The table for data-quality results. Each window has its newest only."""

from sqlalchemy import Boolean, Column, Double, Integer, Table, Text

from monitor_core.store.schema.base import Id, Instant, UserText, metadata

checks = Table(
    "driftline_checks",
    metadata,
    Column("monitor", Text, primary_key=True),
    Column("window_end", Instant, primary_key=True),
    Column("window_start", Instant, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("name", UserText, nullable=False),
    Column("type", UserText, nullable=False),
    Column("column_name", UserText),
    Column("status", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("blocks", Boolean, nullable=False),
    Column("detail", UserText, nullable=False),
    Column("row_count", Id, nullable=False),
    Column("unexpected", Id),
    Column("observed", Double),
    Column("ran_on", Text, nullable=False),
    # Names the checks and rows of results that no run has judged yet; null once one has.
    Column("waiting_as", Text),
    Column("created_at", Instant, nullable=False),
)
