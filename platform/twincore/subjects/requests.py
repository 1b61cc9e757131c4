"""Receiving, carrying out, extending and refusing data-subject requests."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from twincore.access.caller import Caller, Refusal
from twincore.cores.contract import CoreError
from twincore.errors import Conflict, Invalid, TwincoreError
from twincore.jobs import purge
from twincore.memory import change, lookup, screening
from twincore.memory.catalogue import Row
from twincore.service import Service
from twincore.storage import standing
from twincore.storage.owner import Owner, new_id
from twincore.storage.recorder import Commit, Stale
from twincore.storage.tables import requests
from twincore.subjects import choices, erasure, export, register
from twincore.wire.fields import ById, Page
from twincore.wire.memories import Update
from twincore.wire.subjects import NewRequest, Reasoned, RequestSearch, SubjectRequest

_log = logging.getLogger(__name__)
_EXPORTS = ("access", "portability")
# A backup, an fsck or a reindex pauses purges for as long as it takes.
_PURGE_WAIT_SECONDS = 30
_CLOCK_SKEW = timedelta(minutes=5)


def create(service: Service, caller: Caller, new: NewRequest) -> SubjectRequest:
    if new.received_at and not new.received_at.year >= 2000:
        raise Invalid("received_at: must not be before the year 2000")
    if new.received_at and new.received_at > service.clock() + _CLOCK_SKEW:
        raise Invalid("received_at: must not be in the future")
    if new.purpose:
        screening.check_labels(service.rules, new)
    with ExitStack() as stack:
        owner = _subject(service, caller, new, stack)
        if owner and new.memory_id:
            if lookup.find(service, caller, new.memory_id).owner.id != owner.id:
                raise lookup.unknown(owner)
            change.update(service, caller, Update(id=new.memory_id, text=new.text))

        def work(commit: Commit) -> str:
            row = _receive(service, commit, caller, new, owner)
            # A rectification with no text waits for the officer to make the corrections.
            waits = new.defer or (new.type == "rectification" and new.text is None)
            if not waits or row.subject is None:
                _carry_out(service, commit, caller, row, owner)
            return str(row.id)

        request = service.record(work)
    keys = service.store.keys
    if new.block and owner is None and keys.find_subject(caller.tenant, new.user_id):
        raise Stale  # the user's first write came between the lookup and the block
    return _settled(service, caller, request)


def _subject(service: Service, caller: Caller, new: NewRequest, stack: ExitStack) -> Owner | None:
    if new.type == "lift_block":
        return None
    if new.type in ("withdrawal", "consent"):
        # A choice about a purpose must hold for data that has yet to arrive.
        try:
            enrolled = service.vaults.enrolled(caller.tenant, [new.user_id])
            return stack.enter_context(enrolled)[new.user_id]
        except Refusal:  # blocked, so none ever will
            return None
    return service.store.keys.find_subject(caller.tenant, new.user_id)


def _receive(
    service: Service, commit: Commit, caller: Caller, new: NewRequest, owner: Owner | None
) -> Row:
    request, received = new_id(), new.received_at or commit.now
    details = {"purpose": new.purpose, "user_id": new.user_id if new.type in _EXPORTS else None}
    # With no subject a request cannot wait, so one that was to be deferred blocks nobody.
    hashed = (new.block and not (new.defer and owner is None)) or new.type == "lift_block"
    row: dict[str, Any] = {
        "type": new.type,
        "received_at": received.timestamp(),
        "due_at": register.due(received),
    }
    body = {**row, "purpose": new.purpose, "memory": new.memory_id if owner else None}
    row |= {
        "id": request,
        "entry": commit.log(caller, "request.receive", body, owner, ref=request),
        "tenant": caller.tenant,
        "subject": owner and owner.id,
        "status": "pending",
        "block": service.store.keys.block_hash(caller.tenant, new.user_id) if hashed else None,
        "details": owner and register.seal(owner, request, details),
    }
    commit.connection.execute(requests.insert(), row)
    return register.find(commit.connection, caller.tenant, request)


def _carry_out(
    service: Service, commit: Commit, caller: Caller, row: Row, owner: Owner | None
) -> None:
    done = owner is not None
    if owner is None:
        if row.block:
            lifts = row.type == "lift_block"
            done = choices.set_block(commit, row.block, on=not lifts) and lifts
    elif row.type == "erasure":
        erasure.begin(service, commit, caller, row, owner)
        return
    elif row.type in ("restriction", "lift_restriction"):
        choices.restrict(commit, owner.id, on=row.type == "restriction")
    elif row.type in ("withdrawal", "consent"):
        purpose = register.details(owner, row)["purpose"]
        choices.consent(commit, owner, purpose, given=row.type == "consent")
    register.log(commit, caller, row, "complete" if done else "no_data", owner)
    register.close(commit, row.id, "completed" if done else "no_data")


def _settled(service: Service, caller: Caller, request: str) -> SubjectRequest:
    row = _read(service, caller, request)
    if row.type == "erasure" and row.status == "pending":
        shred_and_purge(service)
        row = _read(service, caller, request)
    return register.describe(service, row)


def shred_and_purge(service: Service) -> None:
    """The shred must precede the answer. A purge that fails stays owed, and is tried again."""
    erasure.finish_shreds(service)
    try:
        if service.purging.acquire(timeout=_PURGE_WAIT_SECONDS):
            with ExitStack() as stack:
                stack.callback(service.purging.release)
                purge.purge_erasures(service)
    except (CoreError, TwincoreError) as error:
        _log.warning("A purge is still owed: %s", error)


def _read(service: Service, caller: Caller, request: str) -> Row:
    with service.store.ledger.read() as connection:
        return register.find(connection, caller.tenant, request)


def get(service: Service, caller: Caller, request: ById) -> SubjectRequest:
    row = _read(service, caller, request.id)
    exports = row.type in _EXPORTS and row.status == "completed"
    owner = service.store.keys.subject(row.subject) if exports else None
    document = export.make(service, caller, owner, row) if owner else None
    return register.describe(service, row, document)


def search(service: Service, caller: Caller, wanted: RequestSearch) -> Page[SubjectRequest]:
    query = sa.select(requests).where(
        requests.c.tenant == caller.tenant, requests.c.entry > int(wanted.cursor or -1)
    )
    if wanted.status:
        query = query.where(requests.c.status == wanted.status)
    if wanted.user_id is not None:
        owner = service.store.keys.find_subject(caller.tenant, wanted.user_id)
        query = query.where(requests.c.subject == (owner.id if owner else ""))
    with service.store.ledger.read() as connection:
        rows = connection.execute(query.order_by(requests.c.entry).limit(wanted.limit + 1)).all()
    return Page[SubjectRequest](
        items=[register.describe(service, row) for row in rows[: wanted.limit]],
        next=str(rows[-2].entry) if len(rows) > wanted.limit else None,
    )


def _advance(
    service: Service, caller: Caller, request: str, step: Callable[[Commit, Row, Owner], None]
) -> SubjectRequest:
    def work(commit: Commit) -> None:
        row = register.find(commit.connection, caller.tenant, request)
        if row.status not in register.OPEN:
            raise Conflict(f"The request is closed, as {row.status}.", code="request_closed")
        owner = service.store.keys.subject(row.subject)
        if owner is None or standing.read(commit.connection, row.subject).erased:
            raise Conflict("The user is erased, and is being purged.", code="request_closed")
        step(commit, row, owner)

    service.record(work)
    return _settled(service, caller, request)


def complete(service: Service, caller: Caller, request: ById) -> SubjectRequest:
    """Carry out a request that was deferred."""

    def step(commit: Commit, row: Row, owner: Owner) -> None:
        _carry_out(service, commit, caller, row, owner)

    return _advance(service, caller, request.id, step)


def _reason(service: Service, caller: Caller, request: Reasoned) -> str:
    subject = _read(service, caller, request.id).subject
    return screening.mask_note(
        service, request.reason, subject and service.store.keys.subject(subject)
    )


def extend(service: Service, caller: Caller, request: Reasoned) -> SubjectRequest:
    reason = _reason(service, caller, request)

    def step(commit: Commit, row: Row, owner: Owner) -> None:
        due = register.due(datetime.fromtimestamp(row.received_at, UTC), months=3)
        if row.due_at >= due:
            raise Conflict("A request can be extended once.", code="already_extended")
        if row.due_at < commit.now.timestamp():
            raise Conflict("A request cannot be extended once it is overdue.", code="overdue")
        details = {**register.details(owner, row), "extension_reason": reason}
        register.log(commit, caller, row, "extend", owner, reason=reason, due_at=due)
        register.change(commit, row.id, due_at=due, details=register.seal(owner, row.id, details))

    return _advance(service, caller, request.id, step)


def refuse(service: Service, caller: Caller, request: Reasoned) -> SubjectRequest:
    reason = _reason(service, caller, request)

    def step(commit: Commit, row: Row, owner: Owner) -> None:
        details = {**register.details(owner, row), "refusal_reason": reason}
        register.log(commit, caller, row, "refuse", owner, reason=reason)
        register.close(commit, row.id, "refused", details=register.seal(owner, row.id, details))
        if row.status == "held":
            erasure.stop_waiting(commit, row)

    return _advance(service, caller, request.id, step)
