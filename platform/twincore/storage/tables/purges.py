"""What has been hidden but is not yet off the disk: a row for each owner who is owed a purge."""

from typing import Literal, NamedTuple

import sqlalchemy as sa

from twincore.schemas.stored import Stored
from twincore.storage.database import Connection
from twincore.storage.tables import statuses
from twincore.storage.tables.properties import Property
from twincore.storage.tables.schema import purges

# When the first purge since the last vacuum ended.
VACUUM_OWED = Property("vacuum_owed", float)
ROUND = 200
_c = purges.c
_OF = {
    "erasures": _c.removed.is_not(None),
    "user": _c.removed.is_(None) & (_c.owner != _c.tenant),
    "system": _c.removed.is_(None) & (_c.owner == _c.tenant),
}


class Left(Stored):
    """How many other vaults and published documents held an erased user's values."""

    subjects: int
    documents: int


class Removed(Stored):
    """What an erasure has taken so far, for its receipt."""

    memories: int
    records: int = 0
    vault_values: int
    api_keys: int
    merged: int = 0  # the subjects that had been merged into it
    bodies: int = 0
    vectors: int = 0
    cold_vectors: int = 0
    never_embedded: bool = False  # it spares the purge the rewrite of a shard
    left: Left | None = None  # None if they were not looked for


class Row(NamedTuple):
    owner: str
    tenant: str
    entry: int
    removed: Removed | None = None  # only an erasure has this


def owed(connection: Connection, what: Literal["erasures", "user", "system"]) -> list[Row]:
    """Erasures, or one core's deletions and expiries. Oldest first, a round at a time."""
    query = sa.select(*_c[Row._fields]).where(_OF[what]).order_by(_c.entry).limit(ROUND)
    rows = connection.execute(query)
    return [Row(r.owner, r.tenant, r.entry, r.removed and Removed.load(r.removed)) for r in rows]


def erased_subjects(connection: Connection) -> set[str]:
    return set(connection.scalars(sa.select(_c.owner).where(_OF["erasures"])))


def merged_subjects(connection: Connection) -> set[str]:
    """Those whose merge has committed, and whose purge has not ended."""
    return set(connection.scalars(sa.select(_c.owner).where(statuses.is_merged(_c.owner))))


def count(connection: Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(purges)) or 0


def owe(connection: Connection, row: Row) -> None:
    connection.execute(purges.delete().where(_c.owner == row.owner))
    removed = row.removed and row.removed.dump()
    connection.execute(purges.insert(), {**row._asdict(), "removed": removed})


def keep_counts(connection: Connection, subject: str, removed: Removed) -> None:
    connection.execute(purges.update().where(_c.owner == subject), {"removed": removed.dump()})


def settle(connection: Connection, rows: list[Row], now: float) -> None:
    """Exchange the purges that were owed for a vacuum."""
    for row in rows:
        # A removal that committed meanwhile has replaced the row, and is still owed.
        connection.execute(purges.delete().where(_c.owner == row.owner, _c.entry == row.entry))
    if VACUUM_OWED.get(connection) is None:
        VACUUM_OWED.set(connection, now)
