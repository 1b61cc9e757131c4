"""A subject can have been merged into another."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("standings", sa.Column("merged_into", sa.String(length=32), nullable=True))
    op.create_index("ix_standings_merged_into", "standings", ["merged_into"])
