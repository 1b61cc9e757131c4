"""Records that are never embedded: facts, blocks, state, steps and checkpoints.

They take the same write path as a message, up to the ledger. No core holds them, so the catalogue
finds them by kind and by slot, a keyed hash of the names that the caller gave.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from twincore import admission, metrics
from twincore.access import scope
from twincore.access.caller import Caller, forbid
from twincore.errors import Conflict, Invalid
from twincore.memory import catalogue, read, screening, versions, views
from twincore.memory.catalogue import Record
from twincore.memory.read import Reading
from twincore.service import Service
from twincore.storage.owner import Owner, new_id
from twincore.storage.recorder import Commit, Stale
from twincore.storage.tables import SLOT_LENGTH, memories
from twincore.wire.layers import Keep, Look
from twincore_guard import Content, Masked


@dataclass(frozen=True)
class Draft:
    kind: str
    content: Content
    attributes: dict[str, Any] = field(default_factory=dict)
    names: Sequence[str] = ()
    session_id: str | None = None
    # Whether the slot holds one record at a time.
    alone: bool = False
    previous: Record | None = None
    sources: Sequence[Record] = ()
    ttl_seconds: int | None = None
    # What the table's phrases are matched against, and a last word on the masked content.
    wording: Callable[[Masked], str] = lambda masked: masked.text
    finish: Callable[[Masked], Masked] = lambda masked: masked


def slot_of(owner: Owner, kind: str, names: Sequence[str]) -> str:
    """Twenty digits a name. Digits sort alike under every collation, so a prefix is a range."""
    hashes = (owner.hash("slot", kind, *names[: n + 1]) for n in range(len(names)))
    return "".join(f"{int(one, 16) % 10**20:020}" for one in hashes)


def under(owner: Owner, kind: str, names: Sequence[str]) -> sa.Select[Any]:
    """The live records whose names begin with these."""
    prefix = slot_of(owner, kind, names)
    return sa.select(memories).where(
        memories.c.owner == owner.id,
        memories.c.kind == kind,
        memories.c.slot.between(prefix, prefix.ljust(SLOT_LENGTH, "9")),
    )


def unexpired(now: datetime) -> sa.ColumnElement[bool]:
    return memories.c.expires_at.is_(None) | (memories.c.expires_at > now.timestamp())


def find(
    service: Service, owner: Owner | None, kind: str, names: Sequence[str], *tests: Any
) -> list[Record]:
    """Oldest first, whoever may read them."""
    if owner is None:
        return []
    query = under(owner, kind, names).where(unexpired(service.clock()), *tests)
    with service.store.ledger.snapshot() as connection:
        rows = connection.execute(query.order_by(memories.c.first_entry)).all()
        return catalogue.records(service.store, connection, owner, rows)


def shown(reading: Reading, kind: str, names: Sequence[str] = (), *tests: Any) -> list[Record]:
    """Those that this read may see."""
    if (lens := reading.user_lens) is None:
        return []
    found = find(reading.service, lens.owner, kind, names, *tests)
    return [record for record in found if lens.shows(views.card_of(record))]


def authorize(service: Service, caller: Caller, request: Any) -> None:
    if not scope.concerns_user(caller, request.user_id):
        raise Invalid("user_id: is needed, unless the key is bound to a user")
    scope.require_writer(caller, user=True)
    screening.check_labels(service.rules, request)


def writer(service: Service, caller: Caller, request: Any) -> Owner:
    """Authorize a write, and give its subject."""
    authorize(service, caller, request)
    return scope.written_owner(service, caller, request.user_id)


def editable(
    service: Service, caller: Caller, owner: Owner | None, kind: str, names: Sequence[str]
) -> Record | None:
    """The one record in a slot. A new version builds on it, so the caller must be a reader."""
    for record in find(service, owner, kind, names):
        if not all(caller.is_among(record.body[roles]) for roles in ("readers", "rule_readers")):
            raise forbid(f"This {kind} is limited to other readers.", "not_a_reader", owner)
        return record
    return None


def reread(service: Service, caller: Caller, edit: Keep, action: str, record: Record) -> None:
    """The answer to an edit holds what was there before, so that is routed and logged as a read."""
    reading = read.begin_look(service, caller, Look(user_id=edit.user_id, purpose=edit.purpose))
    if reading.decision.core == "system":
        raise forbid("The table does not let this key read the user.", "no_rule", record.owner)
    service.record(lambda commit: reading.log(commit, action, [record]))


def purpose_of(request: Keep, previous: Record | None) -> str | None:
    """A record has one purpose for good, so a withdrawal covers all that was written for it."""
    purpose: str | None = previous.body["purpose"] if previous else None
    if purpose and request.purpose not in (None, purpose):
        raise Conflict("purpose: this record was made for another", code="purpose_differs")
    return purpose or request.purpose


def attributes_of(kind: str, purpose: str | None, readers: list[str]) -> dict[str, Any]:
    """The fields that every semantic body has."""
    return {
        **dict.fromkeys(("intent", "session", "occurred_at")),
        "kind": kind,
        "purpose": purpose,
        "importance": 0.5,
        "pinned": False,
        "readers": readers,
        "editors": readers,
    }


def store(service: Service, caller: Caller, owner: Owner, request: Keep, draft: Draft) -> Record:
    """Guard, route and record. `owner` is what `writer` gave."""
    rules, previous = service.rules, draft.previous
    purpose = purpose_of(request, previous)
    kept = previous and "readers" not in request.model_fields_set
    readers = previous.body["readers"] if previous and kept else request.readers
    (scan,) = rules.scan([draft.content])
    with service.vaults.pins() as pins:
        with service.vaults.allocate(pins, [owner]) as claims:
            claim = claims[owner]
            masked = draft.finish(claim.mask(rules.guard, scan))
            labels = {"has_user": True, "kind": draft.kind, "purpose": purpose}
            facts = screening.facts_of(caller, "write", masked, **labels)
            facts = replace(facts, text=draft.wording(masked))
            decision = screening.decide(rules, facts, masked, owner)
        attributes = {
            **attributes_of(draft.kind, purpose, readers),
            "session": catalogue.session_of(claim.owner, draft.session_id),
            "slot": slot_of(claim.owner, draft.kind, draft.names),
            "sources": [source.row.id for source in draft.sources],
            **draft.attributes,
        }
        version = versions.Version(
            *(claim.owner, masked, facts, decision, rules.guard.version, attributes),
            findings=versions.findings_of(masked),
            ttl_seconds=draft.ttl_seconds,
            previous=previous,
            id=previous.row.id if previous else new_id(),
        )
        admission.committing()
        record = service.record(lambda commit: _commit(commit, caller, draft, version))
    metrics.count_findings(finding["type"] for finding in version.findings)
    return record


def _commit(commit: Commit, caller: Caller, draft: Draft, version: versions.Version) -> Record:
    connection = commit.connection
    catalogue.require_current(connection, draft.sources)
    if draft.alone and draft.previous is None:
        taken = under(version.owner, draft.kind, draft.names).where(unexpired(commit.now))
        if connection.execute(taken).first():
            raise Stale
    versions.commit_version(commit, caller, version)
    row = catalogue.rows(connection, [version.id])[version.id]
    return Record(row, version.owner, version.body(commit.now))
