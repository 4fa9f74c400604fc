"""Tables for incidents, and for the messages that tell of them."""

from typing import Any

from sqlalchemy import JSON, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text, true

from monitor_core.store.schema.base import Id, Instant, SegmentText, UserText, metadata


def _subject() -> list[Column[Any]]:
    return [
        Column("monitor", Text, nullable=False),
        Column("policy", UserText, nullable=False),
        Column("model", UserText),
        Column("segment", SegmentText),
        Column("column_name", UserText),
    ]


def _span(name: str) -> list[Column[Any]]:
    return [Column(f"{name}_start", Instant, nullable=False), Column(f"{name}_end", Instant, nullable=False)]


judged = Table(
    "driftline_judged",
    metadata,
    Column("monitor", Text, primary_key=True),
    Column("policy", UserText, primary_key=True),
    Column("window_end", Instant, nullable=False),
)

streaks = Table(
    "driftline_streaks",
    metadata,
    *_subject(),
    *_span("since"),
    Column("judged_until", Instant, nullable=False),
    Column("earlier", Integer, nullable=False),
    Column("breaching", Boolean, nullable=False),
    Column("anchor", JSON),
    Index("driftline_streaks_ix", "monitor"),
)

incidents = Table(
    "driftline_incidents",
    metadata,
    Column("id", Id, primary_key=True),
    *_subject(),
    *_span("since"),
    *_span("window"),
    Column("state", Text, nullable=False),
    Column("severity", Text, nullable=False),
    Column("peak", Text, nullable=False),
    Column("metric", UserText, nullable=False),
    Column("value", Double),
    Column("threshold", Double),
    Column("change", UserText, nullable=False),
    Column("announced_at", Instant, nullable=False),
    Column("unjudged_since", Instant),
    Column("closed_at", Instant),
    Column("acknowledged", Boolean, nullable=False),
    Column("muted_until", Instant),
    Column("tolerated", Boolean, nullable=False),
    Column("heard", JSON, nullable=False),
    Column("untold", JSON(none_as_null=True)),
    Index("driftline_incidents_ix", "monitor", "state"),
)

events = Table(
    "driftline_incident_events",
    metadata,
    Column("id", Id, primary_key=True),
    Column("incident_id", Id, ForeignKey(incidents.c.id, ondelete="CASCADE"), nullable=False),
    Column("kind", Text, nullable=False),
    # The end of the window that caused it; null for what a person did.
    Column("window_end", Instant),
    Column("severity", Text, nullable=False),
    Column("detail", UserText, nullable=False),
    Column("actor", UserText),
    Column("created_at", Instant, nullable=False),
    Index("driftline_incident_events_ix", "incident_id"),
)

outbox = Table(
    "driftline_outbox",
    metadata,
    Column("id", Id, primary_key=True),
    Column("monitor", Text, nullable=False),
    Column("channel", UserText, nullable=False),
    Column("content", JSON, nullable=False),
    Column("state", Text, nullable=False),
    # The recipients who have it already, when a mail server refused the others.
    Column("reached", JSON, nullable=False),
    Column("not_before", Instant),
    Column("created_at", Instant, nullable=False),
    Index("driftline_outbox_ix", "monitor", "state"),
)

deliveries = Table(
    "driftline_deliveries",
    metadata,
    Column("id", Id, primary_key=True),
    Column("message_id", Id, ForeignKey(outbox.c.id, ondelete="CASCADE"), nullable=False),
    # Null when the attempt succeeded.
    Column("error", UserText),
    Column("attempted_at", Instant, nullable=False),
    Index("driftline_deliveries_ix", "message_id"),
)

outages = Table(
    "driftline_outages",
    metadata,
    Column("monitor", Text, primary_key=True),
    Column("error", UserText, nullable=False),
    Column("failed_until", Instant, nullable=False),
    Column("announced_at", Instant, nullable=False),
    Column("has_run_since", Boolean, nullable=False),
    Column("is_announced", Boolean, nullable=False, server_default=true()),
)
