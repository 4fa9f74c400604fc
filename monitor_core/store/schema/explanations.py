"""Tables for explanations. They belong to a window, so they outlast the revisions that late labels bring."""

from sqlalchemy import Column, Double, Index, Integer, LargeBinary, Table, Text

from monitor_core.store.schema.base import Instant, UserText, metadata

explanations = Table(
    "driftline_explanations",
    metadata,
    Column("monitor", Text, primary_key=True),
    Column("window_end", Instant, primary_key=True),
    Column("window_start", Instant, primary_key=True),
    # The revision of the window that was explained.
    Column("revision", Integer, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("created_at", Instant, nullable=False),
)

estimates = Table(
    "driftline_estimates",
    metadata,
    Column("monitor", Text, nullable=False),
    Column("window_end", Instant, nullable=False),
    Column("window_start", Instant, nullable=False),
    Column("model", UserText),
    Column("metric", Text, nullable=False),
    Column("estimate", Double, nullable=False),
    Column("low", Double, nullable=False),
    Column("high", Double, nullable=False),
    Column("baseline", Double),
    Index("driftline_estimates_ix", "monitor", "window_end"),
)
