"""Only the first of a change's three entries is indexed. No stored entry is rewritten."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name, table, columns, condition in (
        ("entries_by_tenant", "entries", "action log tenant idx", "action <> ''"),
        ("entries_by_actor", "entries", "action log actor tenant idx", "action <> ''"),
        ("memories_by_expiry", "memories", "expires_at", "expires_at IS NOT NULL"),
    ):
        where = sa.text(condition)
        op.drop_index(name, table)
        op.create_index(name, table, columns.split(), sqlite_where=where, postgresql_where=where)
