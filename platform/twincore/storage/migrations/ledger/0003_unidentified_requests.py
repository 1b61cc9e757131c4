"""A request can wait for its subject, and can have been closed by an erasure."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("requests", sa.Column("lookup", sa.String(length=64), nullable=True))
    op.create_index("ix_requests_lookup", "requests", ["lookup"])
    op.add_column(
        "requests",
        sa.Column("closed_by_erasure", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
