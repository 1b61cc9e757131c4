"""API keys, by their hashes."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import sqlalchemy as sa

from twincore.storage.database import Connection, chunks
from twincore.storage.tables.schema import api_keys

State = Literal["active", "suspended", "revoked"]


class Row(NamedTuple):
    id: str
    hash: str
    tenant: str
    subject: str | None
    state: State
    entry: int
    rights: bytes  # sealed, so an edit of the row grants nothing


_c = api_keys.c
_ALL = sa.select(*_c[Row._fields]).order_by(_c.entry)
_BY = {name: _ALL.where(_c[name] == sa.bindparam("key")) for name in ("id", "hash", "subject")}
_REVOKED = sa.select(_c.id).where(
    _c.id.in_(sa.bindparam("keys", expanding=True)), _c.state == "revoked"
)


def where(connection: Connection, column: Literal["id", "hash", "subject"], key: str) -> list[Row]:
    return [Row(*row) for row in connection.execute(_BY[column], {"key": key})]


def find(connection: Connection, key: str) -> Row | None:
    return next(iter(where(connection, "id", key)), None)


def revoked(connection: Connection, keys: Collection[str]) -> dict[str, bool]:
    found = {id for part in chunks(keys) for id in connection.scalars(_REVOKED, {"keys": part})}
    return {key: key in found for key in keys}


def is_revoked(connection: Connection, key: str) -> bool:
    return revoked(connection, [key])[key]


def every(connection: Connection, tenant: str | None = None) -> list[Row]:
    query = _ALL.where(_c.tenant == tenant) if tenant else _ALL
    return [Row(*row) for row in connection.execute(query)]


def add(connection: Connection, row: Row) -> None:
    connection.execute(api_keys.insert(), row._asdict())


def set_state(connection: Connection, key: str, state: State) -> None:
    connection.execute(api_keys.update().where(_c.id == key), {"state": state})
