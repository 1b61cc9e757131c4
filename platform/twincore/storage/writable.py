"""Whether the two databases would take an erasure's changes. Asking changes nothing."""

from twincore.storage import copying
from twincore.storage.store import Store
from twincore.storage.tables import schema
from twincore_audit import metadata


def require_ledger(store: Store) -> None:
    owned = (table for table in schema.ledger.sorted_tables if "owner" in table.c)
    store.ledger.require_writable(
        {
            "INSERT": copying.TABLES["ledger"],
            "UPDATE": (schema.standings, schema.requests),
            "DELETE": (metadata.tables["bodies"], schema.marks, *owned),
        }
    )


def require_keys(store: Store) -> None:
    secret = (schema.subjects, schema.vault, schema.value_index)
    store.keys.database.require_writable({"INSERT": secret, "DELETE": secret})
