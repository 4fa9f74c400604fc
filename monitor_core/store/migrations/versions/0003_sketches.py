"""Room for the sketches and tallies of periods, and for the part of a summary that late labels replace."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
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


def _by_period(name: str, key: list[str], *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("monitor", sa.Text(), nullable=False),
        sa.Column("window_end", sa.DateTime(timezone=True), nullable=False),
        sa.Column("window_start", sa.DateTime(timezone=True), nullable=False),
        *columns,
        sa.PrimaryKeyConstraint("monitor", "window_end", "window_start", *key, name=f"{name}_pk"),
    )
