"""Tables for what a run measures."""

from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Table,
    Text,
    UniqueConstraint,
    column,
    table,
)

from monitor_core.store.schema.base import Id, Instant, SegmentText, UserText, metadata

runs = Table(
    "driftline_runs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("monitor", Text, nullable=False),
    Column("window_start", Instant, nullable=False),
    Column("window_end", Instant, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("is_current", Boolean, nullable=False),
    Column("status", Text, nullable=False),
    Column("row_count", Id, nullable=False),
    Column("baseline_row_count", Id, nullable=False),
    Column("is_final", Boolean, nullable=False),
    Column("engine", Text, nullable=False),
    Column("product_version", Text, nullable=False),
    Column("created_at", Instant, nullable=False),
    Column("tally", JSON, nullable=False),
    Column("provenance", JSON, nullable=False),
    UniqueConstraint("monitor", "window_end", "window_start", "revision"),
)

monitors = Table(
    "driftline_monitors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("file", UserText),
    Column("definition", JSON, nullable=False),
    Column("outline", JSON, nullable=False),
    Column("timezone", Text, nullable=False),
    # The latest moment that a run was made as of, and the end of its window. A backfill moves neither.
    Column("as_of", Instant),
    Column("ran_until", Instant),
    Column("source_key", Text, nullable=False),
    Column("feature_types", JSON, nullable=False),
    Column("updated_at", Instant, nullable=False),
    # No window that ends by then has been missed. It lags behind ran_until after a run by hand that left a gap.
    Column("filled_until", Instant),
    Column("privacy", JSON, nullable=False, server_default="{}"),
)


def run_id() -> Column[Any]:
    return Column("run_id", Id, ForeignKey(runs.c.id, ondelete="CASCADE"), nullable=False)


# What is measured is named once, since a run with segments has twenty numbers for each of ten thousand subjects.
subjects = Table(
    "driftline_subjects",
    metadata,
    Column("id", Id, primary_key=True),
    Column("monitor", Text, nullable=False),
    Column("model", UserText),
    Column("segment", SegmentText),
    Column("column_name", UserText),
    Index("driftline_subjects_ix", "monitor", "column_name"),
)

numbers = Table(
    "driftline_numbers",
    metadata,
    run_id(),
    Column("subject_id", Id, nullable=False),
    Column("metric", Text, nullable=False),
    Column("value", Double),
    Column("baseline", Double),
    Column("reason", UserText),
    Column("delta", Double),
    Column("degradation", Double),
    Column("label_coverage", Double),
    Column("provisional", Boolean, nullable=False),
    Column("approximate", Boolean, nullable=False),
    Column("note", UserText),
    PrimaryKeyConstraint("run_id", "subject_id", "metric"),
    sqlite_with_rowid=False,
)

measurements = table(
    "driftline_measurements",
    *(column(one.name, one.type) for one in (numbers.c.run_id, *subjects.c[2:], *numbers.c[2:])),
)
"""A view of the two."""

MEASUREMENT_COLUMNS = [one.label("column") if one.name == "column_name" else one for one in list(measurements.c)[1:]]
"""Under the names that results give them."""

breaches = Table(
    "driftline_breaches",
    metadata,
    run_id(),
    Column("policy", UserText, nullable=False),
    Column("model", UserText),
    Column("segment", SegmentText),
    Column("column_name", UserText),
    Column("metric", UserText, nullable=False),
    Column("severity", Text, nullable=False),
    Column("value", Double),
    Column("threshold", Double),
    Column("change", UserText, nullable=False),
    Index("driftline_breaches_ix", "run_id"),
)

summaries = Table(
    "driftline_summaries",
    metadata,
    run_id(),
    Column("model", UserText),
    Column("segment", SegmentText),
    # Copies by column, for charts over time. They come before the content so that SQLite need not page through it.
    Column("shares", JSON),
    Column("psi", JSON),
    Column("js", JSON),
    Column("content", LargeBinary, nullable=False),
    # The outcomes and the label's column, which late labels replace. Null where `content` has them.
    Column("labelled", LargeBinary),
    Index("driftline_summaries_ix", "run_id"),
)

baselines = Table(
    "driftline_baselines",
    metadata,
    Column("monitor", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    # A snapshot's own window; null for a fixed baseline.
    Column("window_end", Instant),
    Column("series", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("created_at", Instant, nullable=False),
)

# SQLite keeps the order of a CROSS JOIN, in which each step is a search of an index.
MEASUREMENTS_VIEW = """
CREATE VIEW driftline_measurements AS
SELECT r.id AS run_id, s.model, s.segment, s.column_name, n.metric, n.value, n.baseline, n.reason, n.delta,
       n.degradation, n.label_coverage, n.provisional, n.approximate, n.note
FROM driftline_runs r CROSS JOIN driftline_subjects s CROSS JOIN driftline_numbers n
WHERE s.monitor = r.monitor AND n.run_id = r.id AND n.subject_id = s.id
"""

RESULTS_VIEW = """
CREATE VIEW driftline_results AS
SELECT r.monitor, r.window_start, r.window_end, r.status, m.model, m.segment, m.column_name, m.metric, m.value,
       m.baseline, m.delta, m.degradation, m.reason, m.label_coverage, m.provisional, m.approximate, m.note,
       r.engine, r.revision, r.created_at
FROM driftline_runs r JOIN driftline_measurements m ON m.run_id = r.id
WHERE r.is_current
"""
