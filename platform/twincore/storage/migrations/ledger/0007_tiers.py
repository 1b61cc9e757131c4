"""A user can be cold, with their vectors sealed here. All are warm until a table says so."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    for column in (
        sa.Column("tier", sa.String(length=8)),
        sa.Column("tier_entry", sa.BigInteger()),
        sa.Column("tier_due", sa.Double()),
    ):
        op.add_column("standings", column)
        where = sa.text(f"{column.name} IS NOT NULL")
        name = f"standings_by_{column.name}"
        op.create_index(
            name, "standings", [column.name], sqlite_where=where, postgresql_where=where
        )
    op.create_table(
        "cold",
        sa.Column("memory", sa.String(length=32), nullable=False),
        sa.Column("owner", sa.String(length=32), nullable=False),
        sa.Column("points", sa.Integer(), nullable=False),
        sa.Column("embedder", sa.String(length=32), nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("memory"),
    )
    op.create_index("ix_cold_owner", "cold", ["owner"])
