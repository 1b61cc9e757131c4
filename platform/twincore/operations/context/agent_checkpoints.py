"""Agents' checkpoints: opaque data that must come back exactly, so it is sealed and not masked."""

import base64

from twincore.engine.service import Service
from twincore.engine.visibility import info_of
from twincore.operations.handlers import handles
from twincore.operations.memory import edits, pipeline, read, records, removal, scope, screening
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.agent_checkpoints import (
    MAX_DATA_BYTES,
    Checkpoint,
    CheckpointListing,
    CheckpointRemoval,
    NewCheckpoints,
)
from twincore.schemas.facts import UserRead
from twincore.schemas.fields import Page
from twincore.schemas.kinds import AgentCheckpointBody
from twincore.storage import merges
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.records import open_rows
from twincore.storage.tables import catalogue

KIND = AgentCheckpointBody.kind


@handles(routes.PUT_AGENT_CHECKPOINTS)
def put(service: Service, caller: Caller, new: NewCheckpoints) -> None:
    """Store checkpoints, unmasked and sealed, all or none.

    Raises what `pipeline.store` does.
    """
    owner, drafts = scope.record_writer(service, caller, new), []
    paths: list[list[str]] = []
    with edits.queued(service, owner.slot(KIND, new.items[0].path[:1])):
        for item in new.items:
            path = item.path
            there = records.find(service, owner, AgentCheckpointBody, path, exact=True)
            if item.overwrite or not (there or path in paths):
                paths.append(path)
                sealed = base64.b64encode(owner.seal([path, item.data], KIND)).decode()
                slot, previous = owner.slot(KIND, path), next(iter(there), None)
                body = AgentCheckpointBody(purpose=new.purpose, slot=slot, sealed=sealed)
                drafts.append(pipeline.Draft(new, owner, None, body, previous, new.ttl_seconds))
        if drafts:
            pipeline.store(service, caller, drafts)


@handles(routes.AGENT_CHECKPOINTS)
def search(service: Service, caller: Caller, listing: CheckpointListing) -> Page[Checkpoint]:
    """The checkpoints under a path, the last made first."""
    asked = UserRead(user_id=listing.user_id, purpose=listing.purpose)
    reading, found, cursor, size = read.begin_user_read(service, caller, asked), [], None, 0
    if visibility := reading.user_visibility:
        owner, before = visibility.owner, int(listing.cursor) if listing.cursor else None
        where = owner.id, KIND, owner.slot(KIND, listing.path), visibility.now
        with service.store.ledger.snapshot() as connection:
            rows = catalogue.in_slot(connection, *where, before=before, latest=listing.limit + 1)
            # A page also ends once it is large, so the bodies are opened one at a time.
            for number, row in enumerate(rows):
                if number == listing.limit or size >= MAX_DATA_BYTES:
                    cursor = str(rows[number - 1].first_entry)
                    break
                (record,) = open_rows(service.store, connection, owner, [row], AgentCheckpointBody)
                size += len(record.body.sealed)
                found += [record] if visibility.shows(info_of(record)) else []
    items = [Checkpoint(id=one.id, **one.body.unsealed(one.owner.open)) for one in found]
    reading.record(Action.AGENT_CHECKPOINTS, found)
    return Page[Checkpoint](items=items, next=cursor)


@handles(routes.DROP_AGENT_CHECKPOINTS)
def drop(service: Service, caller: Caller, asked: CheckpointRemoval) -> None:
    """Delete every checkpoint under a path.

    Raises `Refusal` under a legal hold.
    """
    scope.require_user(caller, asked.user_id)
    scope.require_writer(caller, user=True)
    screening.check_labels(service.rules, asked)
    if (owner := scope.find_owner(service, caller, asked.user_id)) is None:
        return

    def work(commit: Commit) -> None:
        commit.status(owner)
        # The empty path's slot begins every other.
        slots = {owner.slot(place, asked.path) for place in (KIND, merges.DISPLACED)}
        found = (catalogue.in_slot(commit.connection, owner.id, KIND, one, None) for one in slots)
        if rows := [row for some in found for row in some]:
            removal.require_no_hold(commit, owner)
            removal.remove(commit, caller, owner, rows, Action.DELETE)

    service.record(work)
    service.work_is_owed.set()
