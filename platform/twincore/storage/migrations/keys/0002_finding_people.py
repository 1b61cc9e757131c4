"""Sealed user ids, and the index of the vaults' values.

Filling them takes the master key. So a subject stays unsearchable until the service indexes it.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("subjects", sa.Column("user_id", sa.LargeBinary(), nullable=True))
    op.add_column("subjects", sa.Column("searchable", sa.Boolean(), nullable=True))
    op.create_index("ix_subjects_searchable", "subjects", ["searchable"])
    op.add_column("vault", sa.Column("origins", sa.JSON(none_as_null=True), nullable=True))
    op.create_table(
        "value_index",
        sa.Column("hash", sa.String(length=32), nullable=False),
        sa.Column("subject", sa.String(length=32), nullable=False),
        sa.Column("value", sa.Integer(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("hash", "subject", "value"),
        sqlite_with_rowid=False,
    )
    op.create_index("value_index_by_subject", "value_index", ["subject", "value"])
