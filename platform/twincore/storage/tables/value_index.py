"""Which vaults hold a value: hashes of its search keys, under the tenant's key."""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from twincore.storage.database import Connection, chunks
from twincore.storage.owner import Owner
from twincore.storage.tables.schema import subjects, value_index
from twincore_guard import VaultValue, search_keys

_c = value_index.c
_ADD = value_index.insert()
_UNINDEXED = sa.select(subjects.c.id).where(subjects.c.searchable.is_(None))


def hashes(tenant: Owner, value: str, kind: str | None = None) -> set[str]:
    return {tenant.hash("value", key)[:32] for key in search_keys(value, kind)}


def rows_for(tenant: Owner, values: Iterable[VaultValue]) -> set[tuple[str, int]]:
    living = (one for one in values if not one.is_erased)
    return {(hashed, one.id) for one in living for hashed in hashes(tenant, one.value, one.type)}


def add(connection: Connection, tenant: Owner, subject: str, values: Iterable[VaultValue]) -> None:
    if rows := rows_for(tenant, values):
        connection.execute(_ADD, [{"hash": h, "subject": subject, "value": id} for h, id in rows])


def drop(connection: Connection, subject: str, ids: Collection[int]) -> None:
    for part in chunks(ids):
        connection.execute(value_index.delete().where(_c.subject == subject, _c.value.in_(part)))


def drop_subject(connection: Connection, subject: str) -> None:
    connection.execute(value_index.delete().where(_c.subject == subject))


def of_subject(connection: Connection, subject: str) -> set[tuple[str, int]]:
    rows = connection.execute(sa.select(_c.hash, _c.value).where(_c.subject == subject))
    return {(row.hash, row.value) for row in rows}


def holders(
    connection: Connection, wanted: Collection[str], after: str = "", most: int | None = None
) -> list[str]:
    """The subjects that have one of these hashes, in the order of their ids."""
    found = set[str]()
    for hashed in wanted:
        having = sa.select(_c.subject).distinct().where(_c.hash == hashed, _c.subject > after)
        found.update(connection.scalars(having.order_by(_c.subject).limit(most)))
    return sorted(found)[:most]


def pairs(connection: Connection, wanted: Collection[str]) -> list[tuple[str, str]]:
    """Each of these hashes with each subject that has it."""
    having = (sa.select(_c.hash, _c.subject).where(_c.hash.in_(part)) for part in chunks(wanted))
    return [(row.hash, row.subject) for query in having for row in connection.execute(query)]


def matching(connection: Connection, subject: str, wanted: Collection[str]) -> set[int]:
    query = sa.select(_c.value).where(_c.hash.in_(wanted), _c.subject == subject)
    return set(connection.scalars(query))


def unindexed(connection: Connection, most: int) -> list[str]:
    """Subjects whose values an earlier release stored."""
    return list(connection.scalars(_UNINDEXED.limit(most)))


def set_indexed(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(subjects.update().where(subjects.c.id.in_(ids)).values(searchable=True))


def every_subject(connection: Connection) -> list[str]:
    """Those that have rows here, or should."""
    return list(connection.scalars(sa.union(sa.select(subjects.c.id), sa.select(_c.subject))))
