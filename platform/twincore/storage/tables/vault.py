"""The values behind tokens, each sealed under its subject's key. It is in the key store.

An erased value keeps its row with nothing in it, so that a missing row is always damage.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, replace

import sqlalchemy as sa

from twincore.storage.database import Connection, chunks
from twincore.storage.owner import Owner
from twincore.storage.tables import value_index
from twincore.storage.tables.schema import vault
from twincore_audit import Tampered
from twincore_guard import VaultValue

_c = vault.c
_MINE = _c.subject == sa.bindparam("subject")
_ROWS, _IDS = sa.select(_c.id, _c.sealed).where(_MINE), sa.select(_c.id).where(_MINE)
_SOME = _c.id.in_(sa.bindparam("ids", expanding=True))
_SOME_ROWS = _ROWS.where(_SOME)
_AMONG = sa.select(_c.subject, _c.id).where(
    _c.subject.in_(sa.bindparam("subjects", expanding=True)), _SOME
)


def _context(value: int) -> str:
    return f"value {value}"


def values(
    connection: Connection, owner: Owner, ids: Collection[int] | None = None
) -> dict[int, VaultValue]:
    """Those of `ids` that exist, or with None all of the subject's."""
    query, parts = (_ROWS, [[]]) if ids is None else (_SOME_ROWS, list(chunks(ids)))
    found = (connection.execute(query, {"subject": owner.id, "ids": part}) for part in parts)
    return {r.id: VaultValue(*owner.open(r.sealed, _context(r.id))) for rows in found for r in rows}


def spellings(connection: Connection, owner: Owner, ids: Collection[int]) -> list[VaultValue]:
    """These values, and every other spelling of their tokens."""
    every = values(connection, owner).values() if ids else ()
    tokens = {one.token for one in every if one.id in ids}
    return [one for one in every if one.token in tokens and not one.is_erased]


def _names(connection: Connection, subject: str) -> dict[int, set[str]]:
    rows = connection.execute(_ROWS.add_columns(_c.origins), {"subject": subject})
    return {r.id: {hashlib.sha256(r.sealed).hexdigest()[:32], *(r.origins or ())} for r in rows}


def names_of(connection: Connection, subject: str, ids: Collection[int]) -> set[str]:
    """What these rows are called in any backup, also from before a merge brought them here.

    An id will not do, since a restored vault gives it out again. So a row's name is the digest of
    its ciphertext, which is random.
    """
    names = _names(connection, subject)
    return {name for id in ids for name in names.get(id, ())}


def named(connection: Connection, subject: str, names: Collection[str]) -> set[int]:
    return {id for id, own in _names(connection, subject).items() if not own.isdisjoint(names)}


def inherit_names(connection: Connection, source: str, target: str, ids: Mapping[int, int]) -> None:
    """For a merge. `ids` gives the target's row for each of the source's."""
    theirs, own = _names(connection, source), _names(connection, target)
    for old, new in ids.items():
        own[new] |= theirs[old]
        row = vault.update().where(_c.subject == target, _c.id == new)
        connection.execute(row.values(origins=sorted(own[new])))


def erase(connection: Connection, tenant: Owner, owner: Owner, old: Sequence[VaultValue]) -> None:
    drop(connection, owner.id, [one.id for one in old])
    add(connection, tenant, owner, [replace(one, value="") for one in old])


def ids_of(connection: Connection, subject: str) -> set[int]:
    return set(connection.scalars(_IDS, {"subject": subject}))


def present(connection: Connection, rows: Collection[tuple[str, int]]) -> set[tuple[str, int]]:
    """Those of these subjects' rows that exist."""
    found = set()
    for part in chunks(rows, 250):
        subjects, ids = (list(set(column)) for column in zip(*part, strict=True))
        found |= {(a, b) for a, b in connection.execute(_AMONG, {"subjects": subjects, "ids": ids})}
    return found.intersection(rows)


def intact(connection: Connection, owner: Owner) -> dict[int, VaultValue]:
    found = {}
    for row in connection.execute(_ROWS, {"subject": owner.id}):
        with suppress(Tampered):
            found[row.id] = VaultValue(*owner.open(row.sealed, _context(row.id)))
    return found


def add(connection: Connection, tenant: Owner, owner: Owner, new: Sequence[VaultValue]) -> None:
    sealed = ((value.id, owner.seal(astuple(value), _context(value.id))) for value in new)
    rows = [{"subject": owner.id, "id": id, "sealed": one} for id, one in sealed]
    connection.execute(vault.insert(), rows)
    value_index.add(connection, tenant, owner.id, new)


def drop(connection: Connection, subject: str, ids: Collection[int]) -> None:
    for part in chunks(ids):
        connection.execute(vault.delete().where(_c.subject == subject, _c.id.in_(part)))
    value_index.drop(connection, subject, ids)


def drop_subject(connection: Connection, subject: str) -> None:
    connection.execute(vault.delete().where(_c.subject == subject))
    value_index.drop_subject(connection, subject)
