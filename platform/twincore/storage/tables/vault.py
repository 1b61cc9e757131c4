"""The values behind tokens, each sealed under its subject's key. It is in the key store."""

from collections.abc import Collection, Sequence
from dataclasses import astuple

import sqlalchemy as sa

from twincore.storage.database import Connection, chunks
from twincore.storage.owner import Owner
from twincore.storage.tables.schema import vault
from twincore_guard import VaultValue

_c = vault.c
_MINE = _c.subject == sa.bindparam("subject")
_ROWS, _IDS = sa.select(_c.id, _c.sealed).where(_MINE), sa.select(_c.id).where(_MINE)
_SOME = _c.id.in_(sa.bindparam("ids", expanding=True))
_SOME_ROWS, _SOME_IDS = _ROWS.where(_SOME), _IDS.where(_SOME)


def _context(value: int) -> str:
    return f"value {value}"


def values(
    connection: Connection, owner: Owner, ids: Collection[int] | None = None
) -> dict[int, VaultValue]:
    """Those of `ids` that exist, or with None all of the subject's."""
    query, parts = (_ROWS, [[]]) if ids is None else (_SOME_ROWS, list(chunks(ids)))
    found = (connection.execute(query, {"subject": owner.id, "ids": part}) for part in parts)
    return {r.id: VaultValue(*owner.open(r.sealed, _context(r.id))) for rows in found for r in rows}


def ids_of(connection: Connection, subject: str) -> set[int]:
    return set(connection.scalars(_IDS, {"subject": subject}))


def has_all(connection: Connection, subject: str, ids: Collection[int]) -> bool:
    found = (connection.scalars(_SOME_IDS, {"subject": subject, "ids": p}) for p in chunks(ids))
    return sum(len(part.all()) for part in found) == len(ids)


def intact(connection: Connection, owner: Owner) -> set[int]:
    rows = connection.execute(_ROWS, {"subject": owner.id})
    return {row.id for row in rows if owner.opens(row.sealed, _context(row.id))}


def add(connection: Connection, owner: Owner, new: Sequence[VaultValue]) -> None:
    sealed = ((value.id, owner.seal(astuple(value), _context(value.id))) for value in new)
    rows = [{"subject": owner.id, "id": id, "sealed": one} for id, one in sealed]
    connection.execute(vault.insert(), rows)


def drop(connection: Connection, subject: str, ids: Collection[int]) -> None:
    for part in chunks(ids):
        connection.execute(vault.delete().where(_c.subject == subject, _c.id.in_(part)))


def drop_subject(connection: Connection, subject: str) -> None:
    connection.execute(vault.delete().where(_c.subject == subject))
