"""The scope of a breach: whose data one key read in a period, counted from the ledger."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from twincore.engine.service import Service
from twincore.errors import NotFound
from twincore.operations.handlers import handles
from twincore.schemas import routes
from twincore.schemas.actions import Action, Does
from twincore.schemas.finding import ExposedTotal, ExposedUser, Exposure, ExposureQuestion
from twincore.schemas.stored import Compliance, Operation
from twincore.storage.caller import Caller
from twincore.storage.database import Connection, chunks
from twincore.storage.records import open_version
from twincore.storage.store import Store
from twincore.storage.tables import actors, catalogue, statuses
from twincore_audit import Entry
from twincore_guard import TYPES, tokens

# An edit is answered with the whole of what it changed.
_EDITS = (Action.UPDATE, Action.REVISE)
_SHOWING = (*Action.that(Does.READS), *_EDITS)
_CHANGING = [action for action in Action.that(Does.CHANGES) if action is not Action.DERIVE]
_CHANGING.remove(Action.MASK)
_NEVER_STORED = {type for type, action in TYPES.items() if action == "redact"}


@dataclass
class _Seen:
    """What was read of one subject."""

    # Each memory's or record's id, with the entry that last showed it.
    shown: dict[str, int] = field(default_factory=dict)
    memories: int = 0
    types: set[str] = field(default_factory=set)
    revealed: set[str] = field(default_factory=set)
    categories: set[str] = field(default_factory=set)
    unmasked: bool = False
    erased: bool = False


@handles(routes.EXPOSURE)
def exposure(service: Service, caller: Caller, asked: ExposureQuestion) -> Exposure:
    """Whose data a key read in a period, how much, of which types, and whether in clear.

    Raises `NotFound` for a name that no key has had.
    """
    store = service.store
    with store.ledger.snapshot() as connection:
        named = [actors.find(store, connection, asked.actor, t) for t in (caller.tenant, "")]
        if (actor := next(filter(None, named), None)) is None:
            raise NotFound("No key has had this name.", code="unknown_actor")
        within: dict[str, Any] = {"tenant": caller.tenant, "actor": actor, "log": "operation"}
        within |= {"since": asked.since, "until": asked.until}
        survey = _Survey(store, connection, caller.tenant)
        for entry in store.entries(connection, action=_SHOWING, **within):
            survey.add_read(entry)
        for entry in store.entries(connection, action=Action.AUDIT, **within):
            survey.add_trail_read(entry)
        seen = survey.conclude()
        changes = store.entries(connection, action=_CHANGING, **within)
        changed = len({entry.header.memory for entry in changes})

    items = [
        ExposedUser(
            subject=subject, user_id=store.keys.user_id(subject), erased=one.erased, **_sum([one])
        )
        for subject, one in seen.items()
    ]
    items.sort(key=lambda one: (not one.revealed, -one.memories - one.records, one.subject))
    total = ExposedTotal(
        people=len(items),
        people_revealed=sum(one.revealed for one in items),
        documents=len(survey.documents),
        changed=changed,
        **_sum(seen.values()),
    )
    body = {"actor": actor, "people": len(items)}
    service.record(lambda commit: commit.log(caller, Action.EXPOSURE, body))
    return Exposure(items=items, total=total)


def _sum(seen: Collection[_Seen]) -> dict[str, Any]:
    def union(part: Callable[[_Seen], set[str]]) -> list[str]:
        return sorted(set[str]().union(*map(part, seen)))

    return {
        "memories": sum(one.memories for one in seen),
        "records": sum(len(one.shown) - one.memories for one in seen),
        "revealed": any(one.revealed or one.unmasked for one in seen),
        "types": union(lambda one: one.types | one.revealed),
        "revealed_types": union(lambda one: one.revealed),
        "special_categories": union(lambda one: one.categories),
    }


class _Survey:
    def __init__(self, store: Store, connection: Connection, tenant: str) -> None:
        self._store, self._connection, self._tenant = store, connection, tenant
        self._key_for = store.body_keys()
        self._seen: dict[str, _Seen] = {}
        self._holders: dict[str, str] = {}
        self.documents: set[str] = set()

    def _of(self, subject: str) -> _Seen:
        """What was read under a user id that has since been merged counts for its target."""
        if subject not in self._holders:
            merged_into = statuses.read(self._connection, subject).merged_into
            self._holders[subject] = merged_into or subject
        return self._seen.setdefault(self._holders[subject], _Seen())

    def _add(self, subject: str | None, ids: Iterable[str], index: int) -> None:
        if subject is None:
            self.documents.update(ids)
        else:
            shown = self._of(subject).shown
            shown |= {id: max(index, shown.get(id, 0)) for id in ids}

    def add_read(self, entry: Entry) -> None:
        header = entry.header
        if not (entry.sealed and (key := self._key_for(header))):
            if header.subject:
                self._of(header.subject).erased = True
            return
        if header.action in _EDITS:
            # Its own version follows its operation entry.
            self._add(header.subject, filter(None, [header.memory]), header.index + 2)
            return
        body = Operation.load(entry.body(key))
        self._add(header.subject, body.returned, header.index)
        if header.subject and not body.upstream:  # a sending's types left as tokens
            self._of(header.subject).revealed.update(body.types)

    def add_trail_read(self, entry: Entry) -> None:
        for part in chunks(self._store.tenant_body(entry, Operation).entries):
            for shown in self._store.chain.entries(self._connection, part):
                header = shown.header
                if header.subject and self._key_for(header) is None:
                    self._of(header.subject).erased = True
                elif header.memory and header.action in Action.that(Does.STORES):
                    self._add(header.subject, [header.memory], header.index + 1)

    def conclude(self) -> dict[str, _Seen]:
        for seen in self._seen.values():
            for row in catalogue.by_id(self._connection, seen.shown).values():
                if row.owner == self._tenant:  # a recall can reach both cores
                    self.documents.add(row.id)
                    del seen.shown[row.id]
                else:
                    seen.memories += row.core != catalogue.NO_CORE
                    self._describe(seen, row.id)
        return {s: one for s, one in self._seen.items() if one.shown or one.revealed or one.erased}

    def _describe(self, seen: _Seen, memory: str) -> None:
        """Count every version that existed when it was last read, since a history shows all."""
        stored = self._store.entries(
            self._connection, memory=memory, action=Action.that(Does.STORES)
        )
        parts = (entry for entry in stored if entry.header.log != "operation")
        for semantic, entry in zip(parts, parts, strict=True):
            key = self._key_for(entry.header)
            if entry.header.index > seen.shown[memory] or not (entry.sealed and key):
                continue
            compliance = Compliance.load(entry.body(key))
            seen.categories.update(compliance.special_categories)
            seen.revealed.update(compliance.kept)
            seen.unmasked |= compliance.verdict == "unmasked"
            if semantic.sealed:
                held = open_version(semantic, key)[1].held()
                seen.types.update(tokens.parse(token)[0] for token, _ in held)
            else:  # it has since been deleted
                seen.types.update(compliance.masked.keys() - _NEVER_STORED)
