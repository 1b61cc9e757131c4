"""Copy a database's rows to another engine, in constant memory."""

import sqlalchemy as sa

import twincore_audit
from twincore.storage.tables import schema

_ROWS_A_STEP = 200

TABLES = {
    "ledger": [*twincore_audit.metadata.sorted_tables, *schema.ledger.sorted_tables],
    "keys": schema.keys.sorted_tables,
}


def copy_rows(
    name: str, source: sa.Connection, target: sa.Connection, *, with_journal: bool = False
) -> None:
    """The rows replace any that the key store has. Its journal is never rolled back."""
    for table in TABLES[name]:
        if with_journal or table is not schema.journal:
            if name == "keys":
                target.execute(table.delete())
            query = sa.select(table).execution_options(yield_per=_ROWS_A_STEP)
            for rows in source.execute(query).mappings().partitions():
                target.execute(table.insert(), [dict(row) for row in rows])
