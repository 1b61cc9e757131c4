"""Conversation state: one record for each session and task, whose versions are its snapshots."""

import json
from collections.abc import Mapping
from itertools import islice
from typing import Any

from twincore import ranking
from twincore.access.caller import Caller
from twincore.errors import Conflict
from twincore.memory import decay, edits, excerpts, read, records, screening
from twincore.memory.catalogue import Record, session_of
from twincore.memory.read import Reading
from twincore.service import Service
from twincore.storage.owner import Owner
from twincore.storage.recorder import Commit, Stale
from twincore.wire.context import Snapshot, StateChange, StateListing
from twincore.wire.fields import Page, parse
from twincore.wire.layers import Look
from twincore_guard import Content, Masked

IDLE_SECONDS = 900
_CONVERSATIONS = 3
_SIMILAR = 0.4


def set_state(service: Service, caller: Caller, change: StateChange) -> Snapshot:
    """Set variables, or with null remove them, and so add a snapshot to the task's chain."""
    owner, names = records.writer(service, caller, change), [change.session_id, change.task]
    with edits.queued(service, records.slot_of(owner, "state", names)):
        return _set_state(service, caller, owner, change)


def _set_state(service: Service, caller: Caller, owner: Owner, change: StateChange) -> Snapshot:
    names = [change.session_id, change.task]
    previous = records.editable(service, caller, owner, "state", names)
    heir_to = _inheritance(service, caller, change) if change.inherit and not previous else None
    if previous:
        records.reread(service, caller, change, "state", previous)
    base, sent = previous or heir_to, change.variables
    values = read.values_in(service, base.owner, [base.masked]) if base else {}
    before = base.fields(values)["metadata"] if base else {}
    # A caller sees masked keys, and may name a variable by one.
    spelt = dict(zip(base.masked.metadata, before, strict=False)) if base else {}
    merged = before | {spelt.get(name, name): value for name, value in change.variables.items()}
    fields = {"variables": {name: value for name, value in merged.items() if value is not None}}
    if heir_to:
        fields |= _inherited_limits(change, heir_to)
    change = parse(StateChange, change.model_dump(exclude_unset=True) | fields)
    attributes = {
        "task": change.task,
        "idle_seconds": change.idle_seconds
        or (previous.body["idle_seconds"] if previous else IDLE_SECONDS),
        "occurred_at": service.clock().isoformat(),
        **({"sources": previous.body["sources"]} if previous else {}),
    }

    def finish(masked: Masked) -> Masked:
        if base:
            known = (base.masked.metadata, sent)
            screening.require_still_masked(base.masked, values, "variables", known, masked.metadata)
        return masked

    draft = records.Draft(
        "state",
        Content("", metadata=change.variables),
        attributes,
        names=names,
        session_id=change.session_id,
        alone=True,
        previous=previous,
        sources=[heir_to] if heir_to else [],
        wording=_wording,
        finish=finish,
    )
    record = records.store(service, caller, owner, change, draft)
    return snapshot_of(record, record.fields())


def _inherited_limits(change: StateChange, source: Record) -> dict[str, Any]:
    """The heir has its source's purpose, and no reader that either of the two leaves out."""
    asked, theirs = change.readers, source.body["readers"]
    readers = [role for role in asked if role in theirs] if asked and theirs else asked or theirs
    if asked and not readers:
        raise Conflict("readers: none may read the state to inherit", code="readers_differ")
    return {"purpose": records.purpose_of(change, source), "readers": readers}


def _wording(masked: Masked) -> str:
    def words(value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{k.replace('_', ' ')} {words(v)}" for k, v in value.items())
        if isinstance(value, list):
            return ", ".join(map(words, value))
        return value if isinstance(value, str) else json.dumps(value)

    return words(masked.metadata)


def _inheritance(service: Service, caller: Caller, change: StateChange) -> Record | None:
    """The task's state in the latest of three conversations, if this one opens on its subject."""
    look = Look(user_id=change.user_id, purpose=change.purpose)
    reading = read.begin_look(service, caller, look)
    if (lens := reading.user_lens) is None:
        return None
    this, states = (
        session_of(lens.owner, change.session_id),
        records.shown(reading, "state"),
    )
    with service.views.current(lens.owner) as view:
        opening = [card.id for card in view.conversation(lens, this)[:1]]
        latest = {s: max(view.cards[m].order for m in ids) for s, ids in view.turns.items() if s}
    for state in states:
        session = state.body["session"]
        latest[session] = max(latest.get(session, 0), state.row.entry)
    others = (one for one in sorted(latest, key=latest.__getitem__, reverse=True) if one != this)
    of_task = {s.body["session"]: s for s in states if s.body["task"] == change.task}
    candidates = [of_task[one] for one in islice(others, _CONVERSATIONS) if one in of_task]
    for first in read.visible(reading, opening, [lens.owner]).values():
        for state in candidates:
            if _bears_on(service, first.masked, state.masked):
                service.record(lambda commit: reading.log(commit, "state", [state]))  # noqa: B023
                return state
    return None


def _bears_on(service: Service, message: Masked, state: Masked) -> bool:
    encoder, now = service.index.encoder, service.clock()
    if not state.metadata:
        return False
    asked, held = (
        ranking.ask(encoder, one, now) for one in (message, excerpts.plain(_wording(state)))
    )
    shared = any(len(term) > 1 for term in set(asked.terms) & set(held.terms))
    return shared or float(asked.vector @ held.vector) >= _SIMILAR


def snapshot_of(record: Record, fields: Mapping[str, Any]) -> Snapshot:
    return Snapshot(
        id=record.row.id,
        task=record.body["task"],
        version=fields["version"],
        variables=fields["metadata"],
        taken_at=fields["occurred_at"],
        inherited_from=next(iter(record.body["sources"]), None),
    )


def keep_alive(commit: Commit, reading: Reading, found: list[Record]) -> None:
    """State that an agent reads is not idle."""
    for record in [] if reading.oversees else found:
        decay.use(commit, record)


def list_snapshots(service: Service, caller: Caller, listing: StateListing) -> Page[Snapshot]:
    """A task's snapshots, newest first. The first is its state now."""
    reading = read.begin_look(service, caller, listing)
    found = records.shown(reading, "state", [listing.session_id, listing.task])
    chain, cursor = [], None
    for record in found:
        with service.store.ledger.snapshot() as connection:
            entries = service.store.chain.search(
                connection,
                memory=record.row.id,
                log="semantic",
                after=min(int(listing.cursor or record.row.entry + 1), record.row.entry + 1),
                limit=listing.limit + 1,
                newest_first=True,
            )
        if any(entry.sealed is None for entry in entries):
            raise Stale
        page = entries[: listing.limit]
        bodies = (entry.body(record.owner.seal_key) for entry in page)
        # Opening a state to more readers does not open its past to them.
        chain = [
            Record(record.row, record.owner, b) for b in bodies if caller.is_among(b["readers"])
        ]
        cursor = str(page[-1].header.index) if len(entries) > len(page) else None
    items = list(map(snapshot_of, chain, reading.shown(chain)))

    def work(commit: Commit) -> None:
        reading.log(commit, "state", found)
        keep_alive(commit, reading, found)

    service.record(work)
    return Page[Snapshot](items=items, next=cursor)
