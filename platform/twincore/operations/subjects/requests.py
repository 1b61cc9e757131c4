"""Receiving, carrying out, extending and refusing data-subject requests."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from twincore.engine.service import Service
from twincore.errors import Conflict, Invalid
from twincore.operations.handlers import handles
from twincore.operations.memory import change, lookup, screening
from twincore.operations.subjects import choices, details, erasure, export
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import ById, Page, cut_page
from twincore.schemas.memories import Update
from twincore.schemas.subjects import OPEN, NewRequest, Reasoned, RequestSearch, SubjectRequest
from twincore.storage import merges
from twincore.storage.caller import Caller, Refusal
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner, new_id
from twincore.storage.records import Stale
from twincore.storage.store import Store
from twincore.storage.tables import register, statuses
from twincore.storage.tables.register import Row

_EXPORTS = ("access", "portability")
_CLOCK_SKEW = timedelta(minutes=5)


@handles(routes.NEW_REQUEST)
def create(service: Service, caller: Caller, new: NewRequest) -> SubjectRequest:
    """Register a request and, unless it is deferred, carry it out.

    Raises `Invalid` for an impossible `received_at`, and what `erasure.erase` or, for a
    rectification, `change.update` does.
    """
    if new.received_at and not new.received_at.year >= 2000:
        raise Invalid("received_at: must not be before the year 2000")
    if new.received_at and new.received_at > service.clock() + _CLOCK_SKEW:
        raise Invalid("received_at: must not be in the future")
    if new.purpose:
        screening.check_labels(service.rules, new)
    store, request = service.store, new_id()
    with ExitStack() as stack:
        owner = _subject(service, caller, new, stack)
        if owner and new.memory_id:
            if lookup.find(service, caller, new.memory_id).owner.id != owner.id:
                raise lookup.unknown(owner)
            change.update(service, caller, Update(id=new.memory_id, text=new.text))
        # A rectification with no text waits for the officer to make the corrections.
        if owner and (new.defer or (new.type == "rectification" and new.text is None)):
            service.record(lambda commit: _receive(commit, caller, request, new, owner))
        else:
            _carry_out(service, caller, lambda c: (_receive(c, caller, request, new, owner), owner))
    if new.block and owner is None and store.keys.find_subject(caller.tenant, new.user_id):
        raise Stale  # the user's first write came between the lookup and the block
    return describe(store, caller, request)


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
    commit: Commit, caller: Caller, request: str, new: NewRequest, owner: Owner | None
) -> Row:
    received = new.received_at or commit.now
    received_at, due_at = received.timestamp(), details.due(received)
    dates = {"received_at": received_at, "due_at": due_at}
    body = {"type": new.type, **dates, "purpose": new.purpose, "memory": owner and new.memory_id}
    entry = commit.log(caller, Action.REQUEST_RECEIVE, body, owner, ref=request)
    subject = owner.id if owner else None
    row = Row(request, entry, caller.tenant, subject, new.type, "pending", received_at, due_at)
    # With no subject a request cannot wait, so one that was to be deferred blocks nobody.
    if (new.block and not (new.defer and owner is None)) or new.type == "lift_block":
        row = row._replace(block=commit.store.keys.blocklist_hash(caller.tenant, new.user_id))
    if owner:
        user_id = new.user_id if new.type in _EXPORTS else None
        known = details.Details(purpose=new.purpose, user_id=user_id)
        row = row._replace(details=known.sealed(owner, request))
    register.add(commit.connection, row)
    return row


def _carry_out(
    service: Service, caller: Caller, find: Callable[[Commit], tuple[Row, Owner | None]]
) -> None:
    """Most requests end in one commit. An erasure only begins there."""

    def settle(commit: Commit) -> list[Row]:
        row, owner = find(commit)
        if owner and row.type == "erasure":
            return [row]
        done = owner is not None
        if owner is None and row.block:
            lifts = row.type == "lift_block"
            done = choices.set_blocked(commit, row.block, on=not lifts) and lifts
        elif owner and row.type in ("restriction", "lift_restriction"):
            choices.restrict(commit, owner, on=row.type == "restriction")
        elif owner and (purpose := details.of(owner, row).purpose):
            choices.consent(commit, owner, purpose, given=row.type == "consent")
        step = Action.REQUEST_COMPLETE if done else Action.REQUEST_NO_DATA
        details.log(commit, caller, row, step, owner)
        details.close(commit, row, "completed" if done else "no_data")
        return []

    erasure.erase(service, caller, settle)


def describe(store: Store, caller: Caller, request: str) -> SubjectRequest:
    return details.describe(store, store.ledger.query(register.get, caller.tenant, request))


@handles(routes.REQUEST)
def get(service: Service, caller: Caller, request: ById) -> SubjectRequest:
    """One request, with a fresh export if it asked for one.

    Raises `NotFound`.
    """
    row = service.store.ledger.query(register.get, caller.tenant, request.id)
    exports = row.type in _EXPORTS and row.status == "completed"
    owner = service.store.keys.subject(row.subject) if exports and row.subject else None
    if owner and service.store.ledger.query(statuses.read, owner.id).merged_into:
        owner = None  # the request was not made for the user who has that data now
    made = export.make(service, caller, owner, row) if owner else None
    return details.describe(service.store, row, made)


@handles(routes.REQUESTS)
def search(service: Service, caller: Caller, wanted: RequestSearch) -> Page[SubjectRequest]:
    """The register, oldest first."""
    store = service.store
    subjects: list[str | None] = [None]
    if wanted.user_id is not None:
        owner = store.keys.find_subject(caller.tenant, wanted.user_id)
        subjects = [one.id for one in merges.family_of(store, owner)] if owner else []
    rows = []
    for subject in subjects:
        rows += store.ledger.query(
            register.search,
            caller.tenant,
            statuses=[wanted.status] if wanted.status else None,
            subject=subject,
            cursor=int(wanted.cursor or -1),
            most=wanted.limit + 1,
        )
    rows.sort(key=lambda row: row.entry)
    page, cursor = cut_page(rows, wanted.limit, lambda row: row.entry)
    return Page[SubjectRequest](items=[details.describe(store, row) for row in page], next=cursor)


def _still_open(commit: Commit, caller: Caller, request: str) -> tuple[Row, Owner]:
    row = register.get(commit.connection, caller.tenant, request)
    if row.status not in OPEN:
        raise Conflict(f"The request is closed, as {row.status}.", code="request_closed")
    owner = commit.store.keys.subject(row.subject or "")
    if owner is None or statuses.read(commit.connection, row.subject).erased:
        raise Conflict("The user is erased, and is being purged.", code="request_closed")
    return row, owner


@handles(routes.COMPLETE)
def complete(service: Service, caller: Caller, request: ById) -> SubjectRequest:
    """Carry out a request that was deferred.

    Raises `NotFound`, `Conflict` if it is closed, and what `erasure.erase` does.
    """
    _carry_out(service, caller, lambda commit: _still_open(commit, caller, request.id))
    return describe(service.store, caller, request.id)


def _reason(service: Service, caller: Caller, request: Reasoned) -> str:
    subject = service.store.ledger.query(register.get, caller.tenant, request.id).subject
    return screening.mask_note(service, request.reason, service.store.keys.subject(subject or ""))


@handles(routes.EXTEND)
def extend(service: Service, caller: Caller, request: Reasoned) -> SubjectRequest:
    """Add two months to a request's deadline.

    Raises `NotFound`, and `Conflict` if it is closed, overdue or already extended.
    """
    reason = _reason(service, caller, request)

    def work(commit: Commit) -> None:
        row, owner = _still_open(commit, caller, request.id)
        due = details.due(datetime.fromtimestamp(row.received_at, UTC), months=3)
        if row.due_at >= due:
            raise Conflict("A request can be extended once.", code="already_extended")
        if row.due_at < commit.now.timestamp():
            raise Conflict("A request cannot be extended once it is overdue.", code="overdue")
        sealed = replace(details.of(owner, row), extension_reason=reason).sealed(owner, row.id)
        details.log(commit, caller, row, Action.REQUEST_EXTEND, owner, reason=reason, due_at=due)
        register.update(commit.connection, row._replace(due_at=due, details=sealed))

    service.record(work)
    return describe(service.store, caller, request.id)


@handles(routes.REFUSE)
def refuse(service: Service, caller: Caller, request: Reasoned) -> SubjectRequest:
    """Close a request without carrying it out.

    Raises `NotFound`, and `Conflict` if it is closed.
    """
    reason = _reason(service, caller, request)

    def work(commit: Commit) -> None:
        row, owner = _still_open(commit, caller, request.id)
        sealed = replace(details.of(owner, row), refusal_reason=reason).sealed(owner, row.id)
        details.log(commit, caller, row, Action.REQUEST_REFUSE, owner, reason=reason)
        if row.status == "held":
            erasure.set_waiting(commit, owner.id, row._replace(details=sealed), "refused")
        else:
            details.close(commit, row._replace(details=sealed), "refused")

    service.record(work)
    return describe(service.store, caller, request.id)
