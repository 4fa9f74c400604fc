"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "driftline_baselines",
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=True),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("monitor", "key", name=op.f("driftline_baselines_pk")),
    )
    op.create_table(
        "driftline_checks",
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=False),
        sa.Column("window_start", sa.DateTime(timezone=True), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("column_name", sa.Text(), nullable=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("blocks", sa.Boolean(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("row_count", ID, nullable=False),
        sa.Column("unexpected", ID, nullable=True),
        sa.Column("observed", sa.Double(), nullable=True),
        sa.Column("ran_on", sa.Text(), nullable=False),
        sa.Column("waiting_as", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("monitor", "window_end", "window_start", "position", name=op.f("driftline_checks_pk")),
    )
    op.create_table(
        "driftline_estimates",
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=False),
        sa.Column("window_start", sa.DateTime(timezone=True), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("estimate", sa.Double(), nullable=False),
        sa.Column("low", sa.Double(), nullable=False),
        sa.Column("high", sa.Double(), nullable=False),
        sa.Column("baseline", sa.Double(), nullable=True),
    )
    op.create_index("driftline_estimates_ix", "driftline_estimates", ["monitor", "window_end"], unique=False)
    op.create_table(
        "driftline_explanations",
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=False),
        sa.Column("window_start", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("monitor", "window_end", "window_start", name=op.f("driftline_explanations_pk")),
    )
    op.create_table(
        "driftline_incidents",
        sa.Column("id", ID, nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("segment", sa.Text(), nullable=True),
        sa.Column("column_name", sa.Text(), nullable=True),
        sa.Column("since_start", sa.DateTime(timezone=True), nullable=False),
        sa.Column("since_end", sa.DateTime(timezone=True), nullable=False),
        sa.Column("window_start", sa.DateTime(timezone=True), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("peak", sa.Text(), nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("change", sa.Text(), nullable=False),
        sa.Column("announced_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("unjudged_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("closed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("acknowledged", sa.Boolean(), nullable=False),
        sa.Column("muted_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("tolerated", sa.Boolean(), nullable=False),
        sa.Column("heard", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("driftline_incidents_pk")),
    )
    op.create_index("driftline_incidents_ix", "driftline_incidents", ["monitor", "state"], unique=False)
    op.create_table(
        "driftline_judged",
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("monitor", "policy", name=op.f("driftline_judged_pk")),
    )
    op.create_table(
        "driftline_monitors",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("file", sa.Text(), nullable=True),
        sa.Column("definition", sa.JSON(), nullable=False),
        sa.Column("outline", sa.JSON(), nullable=False),
        sa.Column("timezone", sa.Text(), nullable=False),
        sa.Column("as_of", sa.DateTime(timezone=True), nullable=True),
        sa.Column("ran_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("source_key", sa.Text(), nullable=False),
        sa.Column("feature_types", sa.JSON(), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("driftline_monitors_pk")),
    )
    op.create_table(
        "driftline_outages",
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=False),
        sa.Column("failed_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("announced_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("has_run_since", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("monitor", name=op.f("driftline_outages_pk")),
    )
    op.create_table(
        "driftline_outbox",
        sa.Column("id", ID, nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("channel", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("reached", sa.JSON(), nullable=False),
        sa.Column("not_before", sa.DateTime(timezone=True), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("driftline_outbox_pk")),
    )
    op.create_index("driftline_outbox_ix", "driftline_outbox", ["monitor", "state"], unique=False)
    op.create_table(
        "driftline_runs",
        sa.Column("id", ID, nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("window_start", sa.DateTime(timezone=True), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("row_count", ID, nullable=False),
        sa.Column("baseline_row_count", ID, nullable=False),
        sa.Column("is_final", sa.Boolean(), nullable=False),
        sa.Column("engine", sa.Text(), nullable=False),
        sa.Column("product_version", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("tally", sa.JSON(), nullable=False),
        sa.Column("provenance", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("driftline_runs_pk")),
        sa.UniqueConstraint(
            "monitor", "window_end", "window_start", "revision", name=op.f("driftline_runs_monitor_uq")
        ),
    )
    op.create_table(
        "driftline_streaks",
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("segment", sa.Text(), nullable=True),
        sa.Column("column_name", sa.Text(), nullable=True),
        sa.Column("since_start", sa.DateTime(timezone=True), nullable=False),
        sa.Column("since_end", sa.DateTime(timezone=True), nullable=False),
        sa.Column("judged_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("earlier", sa.Integer(), nullable=False),
        sa.Column("breaching", sa.Boolean(), nullable=False),
        sa.Column("anchor", sa.JSON(), nullable=True),
    )
    op.create_index("driftline_streaks_ix", "driftline_streaks", ["monitor"], unique=False)
    op.create_table(
        "driftline_breaches",
        sa.Column("run_id", ID, nullable=False),
        sa.Column("policy", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("segment", sa.Text(), nullable=True),
        sa.Column("column_name", sa.Text(), nullable=True),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("change", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["driftline_runs.id"], name=op.f("driftline_breaches_run_id_fk"), ondelete="CASCADE"
        ),
    )
    op.create_index("driftline_breaches_ix", "driftline_breaches", ["run_id"], unique=False)
    op.create_table(
        "driftline_deliveries",
        sa.Column("id", ID, nullable=False),
        sa.Column("message_id", ID, nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("attempted_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["message_id"], ["driftline_outbox.id"], name=op.f("driftline_deliveries_message_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("driftline_deliveries_pk")),
    )
    op.create_index("driftline_deliveries_ix", "driftline_deliveries", ["message_id"], unique=False)
    op.create_table(
        "driftline_incident_events",
        sa.Column("id", ID, nullable=False),
        sa.Column("incident_id", ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=True),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=True),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["incident_id"],
            ["driftline_incidents.id"],
            name=op.f("driftline_incident_events_incident_id_fk"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("driftline_incident_events_pk")),
    )
    op.create_index("driftline_incident_events_ix", "driftline_incident_events", ["incident_id"], unique=False)
    op.create_table(
        "driftline_measurements",
        sa.Column("run_id", ID, nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("segment", sa.Text(), nullable=True),
        sa.Column("column_name", sa.Text(), nullable=True),
        sa.Column("metric", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=True),
        sa.Column("baseline", sa.Double(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("delta", sa.Double(), nullable=True),
        sa.Column("degradation", sa.Double(), nullable=True),
        sa.Column("label_coverage", sa.Double(), nullable=True),
        sa.Column("provisional", sa.Boolean(), nullable=False),
        sa.Column("approximate", sa.Boolean(), nullable=False),
        sa.Column("note", sa.Text(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"], ["driftline_runs.id"], name=op.f("driftline_measurements_run_id_fk"), ondelete="CASCADE"
        ),
    )
    op.create_index(
        "driftline_measurements_ix", "driftline_measurements", ["run_id", "metric", "column_name"], unique=False
    )
    op.create_table(
        "driftline_summaries",
        sa.Column("run_id", ID, nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("segment", sa.Text(), nullable=True),
        sa.Column("shares", sa.JSON(), nullable=True),
        sa.Column("psi", sa.JSON(), nullable=True),
        sa.Column("js", sa.JSON(), nullable=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["driftline_runs.id"], name=op.f("driftline_summaries_run_id_fk"), ondelete="CASCADE"
        ),
    )
    op.create_index("driftline_summaries_ix", "driftline_summaries", ["run_id"], unique=False)
    op.execute("""
CREATE VIEW driftline_results AS
SELECT r.monitor, r.window_start, r.window_end, r.status, m.model, m.segment, m.column_name, m.metric, m.value,
       m.baseline, m.delta, m.degradation, m.reason, m.label_coverage, m.provisional, m.approximate, m.note,
       r.engine, r.revision, r.created_at
FROM driftline_runs r JOIN driftline_measurements m ON m.run_id = r.id
WHERE r.is_current
""")
