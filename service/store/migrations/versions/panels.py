"""The first format: one table of panels."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "panels",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("part_id", sa.String),
        sa.Column("lot", sa.String),
        sa.Column("origin", sa.String, nullable=False),
        sa.Column("verdict", sa.String, nullable=False),
        sa.Column("started_us", sa.BigInteger, nullable=False),
        sa.Column("record", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    for name in ("part_id", "lot", "verdict", "started_us"):
        op.create_index(f"panels_by_{name}", "panels", [name])
