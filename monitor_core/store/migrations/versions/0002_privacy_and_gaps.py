"""Room for a monitor's privacy rules, the gaps in its runs, news that is still untold, and unannounced failures."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("driftline_monitors", sa.Column("filled_until", sa.DateTime(timezone=True)))
    op.add_column("driftline_monitors", sa.Column("privacy", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column("driftline_incidents", sa.Column("untold", sa.JSON()))
    op.add_column(
        "driftline_outages", sa.Column("is_announced", sa.Boolean(), nullable=False, server_default=sa.true())
    )
