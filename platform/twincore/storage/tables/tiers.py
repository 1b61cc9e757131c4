"""Which tier each subject is in, and the sealed vectors of their cold memories.

A subject goes from warm to `cooling`, `cold`, `waking` and warm again. A memory is cold while it
has a row of vectors and its subject is cooling or cold. Any other row only copies what a core has.
"""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import sqlalchemy as sa

from twincore.storage.database import Connection, chunks
from twincore.storage.tables.schema import cold, standings

State = Literal["cooling", "cold", "waking"] | None  # None is warm
ASLEEP = ("cooling", "cold")
_s, _c = standings.c, cold.c
_STAYS = _s.erased_entry.is_(None) & _s.merged_into.is_(None)


class Tier(NamedTuple):
    state: State = None
    entry: int | None = None  # that of their last move
    due: float | None = None  # when to look at them again. None until they write or wake


class Vectors(NamedTuple):
    memory: str
    owner: str
    points: int
    embedder: str  # a digest of the one that made them. Empty if they could not be kept
    sealed: bytes


def is_cold(memory: sa.ColumnElement[str]) -> sa.Exists:
    return sa.exists().where(_c.memory == memory, _s.subject == _c.owner, _s.tier.in_(ASLEEP))


def put(connection: Connection, subject: str, tier: Tier) -> None:
    values = {"tier": tier.state, "tier_entry": tier.entry, "tier_due": tier.due}
    connection.execute(standings.update().where(_s.subject == subject), values)


def _subjects(connection: Connection, *tests: sa.ColumnElement[bool]) -> list[str]:
    return list(connection.scalars(sa.select(_s.subject).where(_STAYS, *tests)))


def in_state(connection: Connection, state: State) -> list[str]:
    return _subjects(connection, _s.tier == state)


def moved_after(connection: Connection, entry: int) -> list[str]:
    return _subjects(connection, _s.tier_entry > entry)


def last_move(connection: Connection) -> int:
    last = sa.select(sa.func.max(_s.tier_entry)).where(_s.tier_entry.is_not(None))
    return connection.scalar(last) or -1


def due(connection: Connection, now: float, most: int) -> list[str]:
    query = sa.select(_s.subject).where(_s.tier_due <= now).order_by(_s.tier_due)
    return list(connection.scalars(query.limit(most)))


def make_due(connection: Connection, after: str, most: int) -> str | None:
    """Have the next so many subjects looked at again. Gives the last, unless no more follow."""
    following = sa.select(_s.subject).where(_s.subject > after).order_by(_s.subject).limit(most)
    subjects = list(connection.scalars(following))
    connection.execute(standings.update().where(_s.subject.in_(subjects)), {"tier_due": 0})
    return subjects[-1] if len(subjects) == most else None


def vectors(connection: Connection, ids: Collection[str]) -> dict[str, Vectors]:
    found = (connection.execute(sa.select(cold).where(_c.memory.in_(ids))) for ids in chunks(ids))
    return {row.memory: Vectors(*row) for rows in found for row in rows}


def vectors_after(connection: Connection, memory: str, most: int) -> list[Vectors]:
    query = sa.select(cold).where(_c.memory > memory).order_by(_c.memory).limit(most)
    return [Vectors(*row) for row in connection.execute(query)]


def with_vectors(connection: Connection, owner: str) -> set[str]:
    return set(connection.scalars(sa.select(_c.memory).where(_c.owner == owner)))


def count_points(connection: Connection, owner: str) -> int:
    return connection.scalar(sa.select(sa.func.sum(_c.points)).where(_c.owner == owner)) or 0


def add_vectors(connection: Connection, rows: Sequence[Vectors]) -> None:
    if rows:
        drop_vectors(connection, [row.memory for row in rows])
        connection.execute(cold.insert(), [row._asdict() for row in rows])


def drop_vectors(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(cold.delete().where(_c.memory.in_(ids)))


def drop_owner(connection: Connection, owner: str) -> None:
    connection.execute(cold.delete().where(_c.owner == owner))


def count_users(connection: Connection) -> list[tuple[str, bool, int]]:
    """By tenant, and by whether they are cold."""
    query = (
        sa.select(_s.tenant, _s.tier, sa.func.count()).where(_STAYS).group_by(_s.tenant, _s.tier)
    )
    return [(tenant, state in ASLEEP, count) for tenant, state, count in connection.execute(query)]


def count_cold(connection: Connection) -> dict[str, int]:
    """Memories, by tenant."""
    query = sa.select(_s.tenant, sa.func.count()).join(cold, _c.owner == _s.subject)
    found = connection.execute(query.where(_STAYS, _s.tier.in_(ASLEEP)).group_by(_s.tenant))
    return dict(found.all())
