"""Messages that the LLM extractor has yet to read."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.tables import statuses
from twincore.storage.tables.schema import extractions
from twincore_audit import Rows

LONGEST_PAUSE_SECONDS = 3600
_c = extractions.c


class Conversation(NamedTuple):
    tenant: str
    owner: str
    session: str  # a keyed hash, or empty
    turns: int
    since: float


def _is_free(now: float) -> sa.ColumnElement[bool]:
    # A time further ahead than any pause was noted by a clock that ran fast.
    return (_c.free_at <= now) | (_c.free_at > now + 2 * LONGEST_PAUSE_SECONDS)


def waiting(connection: Connection, now: float) -> list[Conversation]:
    """The one that has waited longest is first."""
    whose, since = _c["tenant", "owner", "session"], sa.func.min(_c.owed_at)
    query = sa.select(*whose, sa.func.count(), since).group_by(*whose).order_by(since)
    query = query.where(_is_free(now), ~statuses.is_erased_or_frozen(_c.owner))
    return list(map(Conversation._make, connection.execute(query)))


def attempts(connection: Connection, owner: str, session: str, now: float) -> dict[str, int]:
    """How often each free message of a conversation has been sent."""
    these = _is_free(now), _c.owner == owner, _c.session == session
    rows = connection.execute(sa.select(_c.memory, _c.attempts).where(*these))
    return {row.memory: row.attempts for row in rows}


def owed(owner: Owner, memory: str, session: str | None, now: float) -> Rows:
    return {extractions: [(memory, owner.id, owner.tenant, session or "", now, now, 0)]}


def _these(ids: Collection[str], leased_until: float | None) -> sa.ColumnElement[bool]:
    return _c.memory.in_(ids) & (sa.true() if leased_until is None else _c.free_at == leased_until)


def put_off(
    connection: Connection,
    ids: Collection[str],
    until: float,
    attempts: int,
    leased_until: float | None = None,
) -> None:
    """With `leased_until`, here and in `drop`, only if that lease still stands."""
    change = extractions.update().where(_these(ids, leased_until))
    connection.execute(change.values(free_at=until, attempts=attempts))


def drop(connection: Connection, ids: Collection[str], leased_until: float | None = None) -> int:
    return connection.execute(extractions.delete().where(_these(ids, leased_until))).rowcount


def hand_over(
    connection: Connection, source: str, target: str, sessions: Mapping[str | None, str | None]
) -> None:
    """For a merge. `sessions` has the new hash of each conversation that gets one."""
    theirs = extractions.update().where(_c.owner == source)
    for old in set(connection.scalars(sa.select(_c.session).where(_c.owner == source))):
        values = {"owner": target, "session": sessions.get(old) or old}
        connection.execute(theirs.where(_c.session == old), values)


def drop_owner(connection: Connection, owner: str) -> None:
    connection.execute(extractions.delete().where(_c.owner == owner))
