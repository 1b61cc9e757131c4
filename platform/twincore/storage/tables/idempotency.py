"""Keyed hashes that lead to a memory: idempotency keys, and the paths that memories hold."""

from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from twincore.storage.database import Connection
from twincore.storage.tables.schema import idempotency

_c = idempotency.c
_THIS = (_c.owner == sa.bindparam("owner")) & (_c.key == sa.bindparam("key"))
_FIND = sa.select(*_c["memory", "request"]).where(_THIS)


class Row(NamedTuple):
    memory: str
    request: str | None  # a keyed hash of the write, until its memory or a value of it is gone


def find(connection: Connection, owner: str, key: str) -> Row | None:
    row = connection.execute(_FIND, {"owner": owner, "key": key}).first()
    return None if row is None else Row(*row)


def add(connection: Connection, owner: str, key: str, memory: str, request: str | None) -> None:
    row = {"owner": owner, "key": key, "memory": memory, "request": request}
    connection.execute(idempotency.insert(), row)


def drop(connection: Connection, owner: str, key: str) -> None:
    connection.execute(idempotency.delete().where(_THIS), {"owner": owner, "key": key})


def forget_requests(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(idempotency.update().where(_c.memory.in_(ids)), {"request": None})


def drop_owner(connection: Connection, owner: str) -> None:
    connection.execute(idempotency.delete().where(_c.owner == owner))
