"""Retention periods that a reviewed table has applied to what was already stored.

A version's body is sealed with the period that it was written under. A shortening is one later
entry, and each earlier version is held to it whenever it is opened.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from twincore.schemas.actions import Action
from twincore.schemas.kinds import DAY, Body, earliest
from twincore.schemas.stored import Stored
from twincore.storage.database import Connection
from twincore.storage.store import Store
from twincore.storage.tables.properties import Property
from twincore_audit import Header


class Shortening(Stored):
    proposal: str
    days: dict[str, int]  # by rule
    entry: int = 0  # its own, which the entry's body leaves out


Shortenings = tuple[Shortening, ...]

# A copy of what the ledger says, so that a read needs no search. `fsck` compares the two.
_COPY = Property[Shortenings]("shortenings", Shortenings)
# The id up to which the catalogue's expiries have followed them. It is unset when all have.
SWEPT = Property("shortenings swept", str)


def read(connection: Connection) -> Shortenings:
    return _COPY.get(connection) or ()


def put(connection: Connection, shortenings: Shortenings) -> None:
    _COPY.set(connection, shortenings or None)
    SWEPT.set(connection, "")


def logged(store: Store, connection: Connection) -> Shortenings:
    entries = list(store.entries(connection, action=Action.RETENTION_APPLY))
    if entries:
        store.chain.authenticate(connection, entries)
    return tuple(replace(store.tenant_body(e, Shortening), entry=e.header.index) for e in entries)


def applied(shortenings: Iterable[Shortening], header: Header, body: Body) -> Body:
    """The body that `header`'s entry stored, with the shortest period that has reached it."""
    later = (one.days for one in shortenings if one.entry > header.index)
    periods = [days[header.rule] for days in later if header.rule in days]
    if not periods:
        return body
    end = datetime.fromisoformat(body.created_at).timestamp() + min(periods) * DAY
    return replace(body, retained_until=earliest(body.retained_until, end))
