"""Conversations. One is found by a keyed hash of its id, and the id is kept sealed beside that."""

import math
import re
from collections.abc import Sequence

from twincore.engine.filters import Within
from twincore.engine.rulebook import Rulebook
from twincore.engine.service import Service
from twincore.schemas.kinds import Body
from twincore.schemas.memories import UNNAMED_SESSION, Memory, Narrowed, Read
from twincore.storage import merges
from twincore.storage.owner import Owner
from twincore.storage.records import Record, fetch
from twincore.storage.tables import catalogue

_RANDOM = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)


def is_personal(rules: Rulebook, session_id: str) -> bool:
    """Some channels name a conversation by a phone number. Its id is then no way to read that."""
    if session_id.startswith(UNNAMED_SESSION):  # a digest would confirm a guess at a masked value
        return True
    return rules.guard.holds_identifier(_RANDOM.sub("", session_id) or "-")


def within(service: Service, owner: Owner, asked: Narrowed) -> list[Within]:
    """The test of a request's conversation and period, if it names either."""
    if not (asked.session_id or asked.since or asked.until):
        return []
    since = asked.since.timestamp() if asked.since else -math.inf
    until = asked.until.timestamp() if asked.until else math.inf
    named = hashes(service, owner, asked.session_id) if asked.session_id else None
    return [Within(named, since, until)]


def named(
    service: Service, asked: Read, found: Sequence[Record[Body]], shown: Sequence[Memory]
) -> list[Memory]:
    """Add the ids that the memories lack: the one that was asked for, or one that another has."""

    def id_of(record: Record[Body]) -> str | None:
        if isinstance(asked, Narrowed) and asked.session_id:
            own = record.body.session in hashes(service, record.owner, asked.session_id)
            return asked.session_id if own else None
        other = service.views.level(record.owner).index.naming(record.body.session or "")
        holders = fetch(service.store, [other], [record.owner]).values() if other else ()
        return next((holder.shown().session_id for holder in holders), None)

    lacking = {r.body.session: r for r, m in zip(found, shown, strict=True) if not m.session_id}
    ids = {session: id_of(record) for session, record in lacking.items() if session}
    return [
        memory.model_copy(update={"session_id": id})
        if (id := ids.get(r.body.session or ""))
        else memory
        for r, memory in zip(found, shown, strict=True)
    ]


def hashes(service: Service, owner: Owner, session_id: str) -> list[str]:
    """A merge leaves a conversation under its old hash if nothing had told it the id."""
    return [one.session(session_id) or "" for one in merges.family_of(service.store, owner)]


def spoken(service: Service, owner: Owner, session_id: str | None) -> str | None:
    """The hash under which the conversation has its turns."""
    if session_id is None:
        return None
    own, *former = hashes(service, owner, session_id)
    if not former:
        return own
    index = service.views.level(owner).index
    return next((one for one in (own, *former) if len(index.turns(one))), own)


def slot(service: Service, owner: Owner, kind: str, names: Sequence[str]) -> str:
    """The same for the slot of a conversation's records."""
    with service.store.ledger.read() as connection:
        own, *former = (
            o.slot(kind, names) for o in merges.family(connection, service.store, owner)
        )
        for one in (own, *former) if former else ():
            if catalogue.in_slot(connection, owner.id, kind, one, None, latest=1):
                return one
    return own
