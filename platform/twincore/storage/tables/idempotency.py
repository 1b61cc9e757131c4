"""Keyed hashes that lead to a memory: idempotency keys, and the paths that memories hold."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from twincore.storage.database import Connection, chunks
from twincore.storage.tables.schema import idempotency
from twincore_audit import Rows

_c = idempotency.c
_THIS = (_c.owner == sa.bindparam("owner")) & (_c.key == sa.bindparam("key"))
_FIND = sa.select(*_c["memory", "request"]).where(_THIS)
_AMONG = sa.select(_c.owner, _c.key).where(
    _c.owner.in_(sa.bindparam("owners", expanding=True)),
    _c.key.in_(sa.bindparam("keys", expanding=True)),
)


class Row(NamedTuple):
    memory: str
    request: str | None  # a keyed hash of the write, until its memory or a value of it is gone


def find(connection: Connection, owner: str, key: str) -> Row | None:
    row = connection.execute(_FIND, {"owner": owner, "key": key}).first()
    return None if row is None else Row(*row)


def taken(
    connection: Connection, claims: Collection[tuple[str, str]]
) -> dict[tuple[str, str], bool]:
    """For each owner and key, whether it leads to a memory."""
    found = set()
    for part in chunks(claims, 250):
        owners, keys = (list(set(column)) for column in zip(*part, strict=True))
        found |= {(a, b) for a, b in connection.execute(_AMONG, {"owners": owners, "keys": keys})}
    return {claim: claim in found for claim in claims}


def new(owner: str, key: str, memory: str, request: str | None) -> Rows:
    return {idempotency: [(owner, key, memory, request)]}


def drop(connection: Connection, owner: str, key: str) -> None:
    connection.execute(idempotency.delete().where(_THIS), {"owner": owner, "key": key})


def forget_requests(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(idempotency.update().where(_c.memory.in_(ids)), {"request": None})


def drop_owner(connection: Connection, owner: str) -> None:
    connection.execute(idempotency.delete().where(_c.owner == owner))
