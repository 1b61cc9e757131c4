"""The sealed segments of large owners' metadata indexes, and a head for each owner."""

from collections.abc import Collection, Mapping

import sqlalchemy as sa

from twincore.storage.database import Connection
from twincore.storage.tables.catalogue import NO_CORE
from twincore.storage.tables.schema import memories, purges, segments, standings

HEAD = "head"
_c = segments.c
_MINE = _c.owner == sa.bindparam("owner")
_NAMED = _c.name.in_(sa.bindparam("names", expanding=True))
_READ = sa.select(_c.name, _c.sealed).where(_MINE, _NAMED)


def read(connection: Connection, owner: str, names: Collection[str]) -> dict[str, bytes]:
    found = connection.execute(_READ, {"owner": owner, "names": list(names)})
    return {row.name: row.sealed for row in found}


def head(connection: Connection, owner: str) -> bytes | None:
    return read(connection, owner, [HEAD]).get(HEAD)


def names(connection: Connection, owner: str) -> set[str]:
    return set(connection.scalars(sa.select(_c.name).where(_c.owner == owner)))


def owners(connection: Connection) -> list[str]:
    return list(connection.scalars(sa.select(_c.owner).distinct()))


def is_behind(connection: Connection, owner: str, count: int) -> bool:
    """Whether so many of its memories have changed since its head, or at all if it has none."""
    seen = connection.scalar(sa.select(_c.seen).where(_c.owner == owner, _c.name == HEAD))
    m = memories.c
    later = sa.select(m.entry).where(m.owner == owner, m.entry > (seen or -1), m.core != NO_CORE)
    return connection.scalar(later.order_by(m.entry).offset(count - 1).limit(1)) is not None


def replace(
    connection: Connection, owner: str, old: Collection[str], new: Mapping[str, bytes], seen: int
) -> None:
    gone = {"owner": owner, "names": [HEAD, *old]}
    connection.execute(segments.delete().where(_MINE, _NAMED), gone)
    rows = [{"owner": owner, "name": name, "seen": seen, "sealed": new[name]} for name in new]
    connection.execute(segments.insert(), rows)


def drop_owner(connection: Connection, owner: str) -> None:
    connection.execute(segments.delete().where(_c.owner == owner))


def left_behind(connection: Connection) -> list[str]:
    """The erased or merged subjects who still have rows, though no purge is owed for them."""
    gone = standings.c.erased_entry.is_not(None) | standings.c.merged_into.is_not(None)
    owed = sa.exists().where(purges.c.owner == standings.c.subject)
    has_rows = standings.c.subject.in_(sa.select(segments.c.owner))
    return list(connection.scalars(sa.select(standings.c.subject).where(has_rows, gone, ~owed)))
