"""Receiving data-subject requests, and carrying them out."""

from collections.abc import Callable
from contextlib import ExitStack

from twincore.engine.service import Service
from twincore.errors import Conflict
from twincore.operations.handlers import handles
from twincore.operations.memory import change, lookup, screening
from twincore.operations.subjects import (
    casework,
    choices,
    details,
    doubts,
    elsewhere,
    erasure,
    export,
    value_erasure,
)
from twincore.operations.subjects.details import Details
from twincore.schemas import deadlines, routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import ById
from twincore.schemas.memories import Update
from twincore.schemas.subjects import CHOICES, EXPORTS, OPEN, NewRequest, SubjectRequest
from twincore.storage.caller import Caller, Refusal
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner, new_id
from twincore.storage.records import Stale
from twincore.storage.tables import register, statuses, value_erasures
from twincore.storage.tables.register import Row


@handles(routes.NEW_REQUEST)
def create(service: Service, caller: Caller, new: NewRequest) -> SubjectRequest:
    """Register a request and, unless it waits, carry it out. One that is open already is answered.

    Raises `Invalid` for an impossible `received_at`, `Conflict` for a restriction that cannot be
    lifted, and what `erasure.erase` or, for a rectification, `change.update` does.
    """
    details.require_possible(new.received_at, service.clock())
    if new.purpose:
        screening.check_labels(service.rules, new)
    keys, known = service.store.keys, _details_of(new)
    with ExitStack() as stack:
        owner = _subject(service, caller, new.type, known, stack)
        if owner and new.memory_id:
            if lookup.find(service, caller, new.memory_id).owner.id != owner.id:
                raise lookup.unknown(owner)
            change.update(service, caller, Update(id=new.memory_id, text=new.text))
        # A rectification with no text waits for the officer to make the corrections.
        if new.waits or (owner and new.type == "rectification" and new.text is None):
            row = service.record(lambda commit: _receive(commit, caller, new, owner))
            return doubts.described(service, caller.tenant, row.id)
        erased = owner.id if owner and new.type == "erasure" else None
        request = _carry_out(
            service, caller, lambda c: (_to_answer(c, caller, new, owner), owner), erased
        )
    if new.block and owner is None and keys.find_subject(caller.tenant, known.named or ""):
        raise Stale  # the user's first write came between the lookup and the block
    return doubts.described(service, caller.tenant, request)


def _details_of(new: NewRequest) -> Details:
    return Details.load(new.model_dump(include={"purpose", "user_id", "contact", "reference"}))


def _subject(
    service: Service, caller: Caller, type: str, known: Details, stack: ExitStack
) -> Owner | None:
    if type == "lift_block" or known.named is None:
        return None
    if type in CHOICES and known.user_id:
        # A choice about a purpose must hold for data that has yet to arrive.
        try:
            enrolled = service.vaults.enrolled(caller.tenant, [known.user_id])
            return stack.enter_context(enrolled)[known.user_id]
        except Refusal:  # blocked, so none ever will
            return None
    return service.store.keys.find_subject(caller.tenant, known.named)


def _receive(commit: Commit, caller: Caller, new: NewRequest, owner: Owner | None) -> Row:
    request, received_at = new_id(), (new.received_at or commit.now).timestamp()
    due_at = deadlines.due(received_at)
    dates = {"received_at": received_at, "due_at": due_at}
    body = {"type": new.type, **dates, "purpose": new.purpose, "memory": owner and new.memory_id}
    entry = commit.log(caller, Action.REQUEST_RECEIVE, body, owner, ref=request)
    row = Row(request, entry, caller.tenant, None, new.type, "pending", received_at, due_at)
    known = casework.amended(commit, caller, _details_of(new), new, owner)
    if new.block or new.type == "lift_block":
        row = row._replace(block=commit.store.keys.blocklist_hash(caller.tenant, known.named or ""))
    register.add(commit.connection, row := details.keeping(commit.store, row, owner, known))
    return row


def _to_answer(commit: Commit, caller: Caller, new: NewRequest, owner: Owner | None) -> Row:
    """The user's oldest open request for the same thing, or else a new one.

    A date or another reference marks a request as a separate one. Nor does a call for an id with
    no data answer anything, since that id may be the wrong one for the person.
    """
    if owner is None or new.received_at or new.memory_id:
        return _receive(commit, caller, new, owner)
    commit.status(owner)
    details.adopt(commit, caller, owner)
    for row in register.of_subject(commit.connection, owner.id):
        if row.status not in OPEN or row.type != new.type:
            continue
        known = details.of(owner, row)
        is_another = new.reference and known.reference not in (None, new.reference)
        if known.purpose == new.purpose and not is_another:
            known = casework.amended(commit, caller, known, new, owner)
            row = details.keeping(commit.store, row, owner, known)
            if new.block:
                hashed = commit.store.keys.blocklist_hash(caller.tenant, known.named or "")
                row = row._replace(block=hashed)
            register.update(commit.connection, row)
            if new.block and row.status == "held":
                erasure.set_waiting(commit, owner.id, row, "held")  # so that the journal has it
            return row
    return _receive(commit, caller, new, owner)


def _carry_out(
    service: Service,
    caller: Caller,
    find: Callable[[Commit], tuple[Row, Owner | None]],
    erased: str | None,
) -> str:
    """Most requests end in one commit. An erasure, of `erased`, only begins there.

    Gives the request's id.
    """
    request = ""

    def settle(commit: Commit) -> list[Row]:
        nonlocal request
        row, owner = find(commit)
        request = row.id
        if owner and row.type == "erasure":
            return [row]
        done, known = owner is not None, details.read(commit.store, row)
        if owner is None and row.block:
            lifts = row.type == "lift_block"
            done = choices.set_blocked(commit, row.block, on=not lifts) and lifts
        elif owner and row.type in ("restriction", "lift_restriction"):
            _require_liftable(commit, owner, row)
            choices.restrict(commit, owner, on=row.type == "restriction")
        elif owner and known.purpose:
            choices.consent(commit, owner, known.purpose, given=row.type == "consent")
        step = Action.REQUEST_COMPLETE if done else Action.REQUEST_NO_DATA
        details.log(commit, caller, row, step, owner)
        details.close(commit, row, "completed" if done else "no_data")
        if row.type == "erasure":
            details.forget(commit, row.tenant, [known])
        return []

    erasure.erase(service, caller, settle, elsewhere.left_by(service.store, erased))
    return request


def _require_liftable(commit: Commit, owner: Owner, row: Row) -> None:
    if row.type == "lift_restriction" and commit.status(owner).awaits_erasure:
        raise Conflict(
            "An erasure waits for a legal hold, and the data stays restricted until then. "
            "Release the hold, or refuse the erasure.",
            code="erasure_waits",
        )


@handles(routes.COMPLETE)
def complete(service: Service, caller: Caller, request: ById) -> SubjectRequest:
    """Carry out a request that was deferred. Its user's data may have come since.

    Raises `NotFound`, `Conflict` if it is closed or its restriction cannot be lifted, and what
    `erasure.erase` does.
    """
    store = service.store
    seen = store.ledger.query(register.get, caller.tenant, request.id)
    if seen.status in OPEN and store.ledger.query(value_erasures.of_request, seen.id):
        value_erasure.conclude(service)
        return doubts.described(service, caller.tenant, request.id)
    known = details.read(store, seen)
    with ExitStack() as stack:
        found = None if seen.subject else _subject(service, caller, seen.type, known, stack)

        def find(commit: Commit) -> tuple[Row, Owner | None]:
            row, owner = casework.still_open(commit, caller, request.id)
            if (row.subject, row.details) != (seen.subject, seen.details):
                raise Stale
            if found:
                return details.identify(commit, caller, row, found, known), found
            return row, owner

        subject = found.id if found else seen.subject
        _carry_out(service, caller, find, subject if seen.type == "erasure" else None)
    if seen.block and seen.lookup and not found and store.keys.holder(seen.lookup):
        # The user's first write came between the lookup and the block.
        return create(service, caller, NewRequest(type="erasure", user_id=known.named, block=True))
    return doubts.described(service, caller.tenant, request.id)


def exported_for(service: Service, row: Row) -> Owner | None:
    """Whose data this request gives, if it was answered with an export and they still have any."""
    exports = row.type in EXPORTS and row.status == "completed"
    owner = service.store.keys.subject(row.subject) if exports and row.subject else None
    if owner and service.store.ledger.query(statuses.read, owner.id).merged_into:
        return None  # the request was not made for the user who has that data now
    return owner


@handles(routes.REQUEST)
def get(service: Service, caller: Caller, request: ById) -> SubjectRequest:
    """One request, with a fresh export if it asked for one.

    Raises `NotFound`.
    """
    row = service.store.ledger.query(register.get, caller.tenant, request.id)
    if owner := exported_for(service, row):
        return details.describe(service.store, row, export.make(service, caller, owner, row))
    return doubts.described(service, caller.tenant, request.id)
