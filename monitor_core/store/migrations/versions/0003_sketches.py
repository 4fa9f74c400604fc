"""Room for the sketches and tallies of periods, and for the part of a summary that late labels replace.

Measurements move to two tables, which name each subject once, behind a view with their old name.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


_NUMBERS = "metric, value, baseline, reason, delta, degradation, label_coverage, provisional, approximate, note"


def upgrade() -> None:
    _split_measurements()
    op.add_column("driftline_summaries", sa.Column("labelled", sa.LargeBinary()))
    _by_period("driftline_periods", [], sa.Column("state", sa.JSON(), nullable=False))
    _by_period(
        "driftline_sketches",
        ["key"],
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("header", sa.LargeBinary(), nullable=False),
        sa.Column("arrays", sa.LargeBinary(), nullable=False),
    )


def _split_measurements() -> None:
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    big = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "driftline_subjects",
        sa.Column("id", big, nullable=False),
        sa.Column("monitor", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Text()) for name in ("model", "segment", "column_name")),
        sa.PrimaryKeyConstraint("id", name="driftline_subjects_pk"),
    )
    op.create_index("driftline_subjects_ix", "driftline_subjects", ["monitor", "column_name"])
    op.create_table(
        "driftline_numbers",
        sa.Column("run_id", big, nullable=False),
        sa.Column("subject_id", big, nullable=False),
        sa.Column("metric", sa.Text(), nullable=False),
        *(sa.Column(name, sa.Double()) for name in ("value", "baseline")),
        sa.Column("reason", sa.Text()),
        *(sa.Column(name, sa.Double()) for name in ("delta", "degradation", "label_coverage")),
        *(sa.Column(name, sa.Boolean(), nullable=False) for name in ("provisional", "approximate")),
        sa.Column("note", sa.Text()),
        sa.PrimaryKeyConstraint("run_id", "subject_id", "metric", name="driftline_numbers_pk"),
        sa.ForeignKeyConstraint(
            ["run_id"], ["driftline_runs.id"], name="driftline_numbers_run_id_fk", ondelete="CASCADE"
        ),
        sqlite_with_rowid=False,
    )
    old = "driftline_measurements m JOIN driftline_runs r ON r.id = m.run_id"
    op.execute(
        "INSERT INTO driftline_subjects (monitor, model, segment, column_name) "
        f"SELECT DISTINCT r.monitor, m.model, m.segment, m.column_name FROM {old}"
    )
    # A join on values that may be null: SQLite needs an index and IS, and PostgreSQL a plain equality to hash.
    op.create_index("driftline_moving_ix", "driftline_subjects", ["monitor", "column_name", "segment", "model"])
    same = "s.{0} IS m.{0}" if is_sqlite else "quote_nullable(s.{0}) = quote_nullable(m.{0})"
    matches = " AND ".join(map(same.format, ("column_name", "segment", "model")))
    op.execute(
        f"INSERT INTO driftline_numbers (run_id, subject_id, {_NUMBERS}) SELECT m.run_id, s.id, {_NUMBERS} FROM {old} "
        f"CROSS JOIN driftline_subjects s WHERE s.monitor = r.monitor AND {matches} ON CONFLICT DO NOTHING"
    )
    op.drop_index("driftline_moving_ix")
    # The view of results is replaced and not dropped, so that it keeps its grants and the views that users built on it.
    if is_sqlite:
        op.drop_table("driftline_measurements")
    else:
        op.rename_table("driftline_measurements", "driftline_old_measurements")
    op.execute("""
CREATE VIEW driftline_measurements AS
SELECT r.id AS run_id, s.model, s.segment, s.column_name, n.metric, n.value, n.baseline, n.reason, n.delta,
       n.degradation, n.label_coverage, n.provisional, n.approximate, n.note
FROM driftline_runs r CROSS JOIN driftline_subjects s CROSS JOIN driftline_numbers n
WHERE s.monitor = r.monitor AND n.run_id = r.id AND n.subject_id = s.id
""")
    if not is_sqlite:
        op.execute("""
CREATE OR REPLACE VIEW driftline_results AS
SELECT r.monitor, r.window_start, r.window_end, r.status, m.model, m.segment, m.column_name, m.metric, m.value,
       m.baseline, m.delta, m.degradation, m.reason, m.label_coverage, m.provisional, m.approximate, m.note,
       r.engine, r.revision, r.created_at
FROM driftline_runs r JOIN driftline_measurements m ON m.run_id = r.id
WHERE r.is_current
""")
        op.drop_table("driftline_old_measurements")


def _by_period(name: str, key: list[str], *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=False),
        sa.Column("window_start", sa.DateTime(timezone=True), nullable=False),
        *columns,
        sa.PrimaryKeyConstraint("monitor", "window_end", "window_start", *key, name=f"{name}_pk"),
    )
