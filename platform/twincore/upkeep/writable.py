"""Whether the two databases would take an erasure's changes. Asking changes nothing."""

from twincore.storage import copying, tables
from twincore.storage.store import Store
from twincore_audit import metadata


def require_ledger(store: Store) -> None:
    store.ledger.require_writable(
        {
            "INSERT": copying.TABLES["ledger"],
            "UPDATE": (tables.standings, tables.requests),
            "DELETE": (metadata.tables["bodies"], tables.purges, tables.marks, *tables.OWNED),
        }
    )


def require_keys(store: Store) -> None:
    secret = (tables.subjects, tables.vault)
    store.keys.database.require_writable({"INSERT": secret, "DELETE": secret})
