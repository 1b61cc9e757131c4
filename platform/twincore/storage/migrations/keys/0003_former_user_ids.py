"""The keyed hash of the user id that a subject had until it was merged."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("subjects", sa.Column("former_lookup", sa.String(length=64), nullable=True))
    op.create_index("ix_subjects_former_lookup", "subjects", ["former_lookup"])
