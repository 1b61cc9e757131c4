"""Subjects that were merged into another. Their keys stay until it is erased.

Those keys open their trails, and find what is still known only by a hash under one of them.
"""

from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.store import Store
from twincore.storage.tables import statuses

# In place of a kind, for the slot of a record whose own was taken. Only a deletion looks there.
DISPLACED = "displaced"


def family(connection: Connection, store: Store, owner: Owner) -> list[Owner]:
    """The owner, and then those that were merged into it."""
    merged = statuses.merged_into(connection, owner.id) if owner.subject else []
    return [owner, *filter(None, map(store.keys.subject, merged))]


def family_of(store: Store, owner: Owner) -> list[Owner]:
    return store.ledger.query(family, store, owner)
