"""Checkpoints: opaque data that must come back exactly, and so the one kind that is not masked.

The path and the data are sealed once more inside the semantic body, so that a search or a bundle
of the ledger, which opens bodies, shows nothing in clear.
"""

import base64
from typing import Any

from twincore.access import scope
from twincore.access.caller import Caller
from twincore.memory import catalogue, change, excerpts, read, records, screening, versions, views
from twincore.memory.catalogue import Record
from twincore.service import Service
from twincore.storage.owner import Owner, new_id
from twincore.storage.recorder import Commit
from twincore.storage.tables import memories
from twincore.wire.checkpoints import (
    MAX_DATA_BYTES,
    Checkpoint,
    CheckpointListing,
    CheckpointRemoval,
    NewCheckpoints,
)
from twincore.wire.fields import Page
from twincore.wire.layers import Look

KIND = "checkpoint"


def put(service: Service, caller: Caller, new: NewCheckpoints) -> None:
    """Store checkpoints, unmasked and sealed, all or none."""
    owner, rules = records.writer(service, caller, new), service.rules
    labels = {"has_user": True, "kind": KIND, "purpose": new.purpose}
    facts = screening.facts_of(caller, "write", None, **labels)
    decision = screening.decide(rules, facts, None, owner)
    sealed = [owner.seal([item.path, item.data], KIND) for item in new.items]

    def work(commit: Commit) -> None:
        for item, content in zip(new.items, sealed, strict=True):
            slot = records.slot_of(owner, KIND, item.path)
            there = records.under(owner, KIND, item.path).where(memories.c.slot == slot)
            row = commit.connection.execute(there.where(records.unexpired(commit.now))).first()
            previous = None
            if row and not item.overwrite:
                continue
            if row:
                commit.flush()
                (previous,) = catalogue.records(service.store, commit.connection, owner, [row])
            attributes = records.attributes_of(KIND, new.purpose, [])
            attributes |= {"slot": slot, "sealed": base64.b64encode(content).decode()}
            version = versions.Version(
                *(owner, excerpts.plain(), facts, decision, "", attributes, []),
                ttl_seconds=new.ttl_seconds,
                previous=previous,
                id=row.id if row else new_id(),
            )
            versions.commit_version(commit, caller, version)

    service.record(work)


def opened(owner: Owner, body: dict[str, Any]) -> dict[str, Any]:
    path, data = owner.open(base64.b64decode(body["sealed"]), KIND)
    return {"path": path, "data": data}


def search(service: Service, caller: Caller, listing: CheckpointListing) -> Page[Checkpoint]:
    """The checkpoints under a path, the last made first."""
    look = Look(user_id=listing.user_id, purpose=listing.purpose)
    reading, cursor, size = read.begin_look(service, caller, look), None, 0
    found: list[Record] = []
    if lens := reading.user_lens:
        query = records.under(lens.owner, KIND, listing.path)
        query = query.where(records.unexpired(service.clock()))
        if listing.cursor:
            query = query.where(memories.c.first_entry < int(listing.cursor))
        query = query.order_by(memories.c.first_entry.desc()).limit(listing.limit + 1)
        with service.store.ledger.snapshot() as connection:
            rows = connection.execute(query).all()
            for number, row in enumerate(rows):
                if number == listing.limit or size >= MAX_DATA_BYTES:
                    cursor = str(rows[number - 1].first_entry)
                    break
                (record,) = catalogue.records(service.store, connection, lens.owner, [row])
                size += len(record.body["sealed"])
                found += [record] if lens.shows(views.card_of(record)) else []
    items = [Checkpoint(id=one.row.id, **opened(one.owner, one.body)) for one in found]
    service.record(lambda commit: reading.log(commit, "checkpoints", found))
    return Page[Checkpoint](items=items, next=cursor)


def drop(service: Service, caller: Caller, removal: CheckpointRemoval) -> None:
    """Delete every checkpoint under a path."""
    records.authorize(service, caller, removal)
    if (owner := scope.find_owner(service, caller, removal.user_id)) is None:
        return

    def work(commit: Commit) -> None:
        commit.standing(owner)
        if rows := commit.connection.execute(records.under(owner, KIND, removal.path)).all():
            change.require_no_hold(commit, owner)
            change.remove(service, commit, caller, owner, rows, "delete")

    service.record(work)
    service.work_is_owed.set()
