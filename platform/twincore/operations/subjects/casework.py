"""Keeping the register: searching it, and amending, extending or refusing a request."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from twincore.engine.service import Service
from twincore.errors import Conflict, Invalid
from twincore.operations.handlers import handles
from twincore.operations.subjects import details, doubts, erasure, value_erasure
from twincore.operations.subjects.details import Details
from twincore.schemas import deadlines, routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import Page, cut_page
from twincore.schemas.subjects import (
    OPEN,
    Amendment,
    Particulars,
    Reasoned,
    RequestSearch,
    SubjectRequest,
)
from twincore.storage import merges
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.owner import Owner
from twincore.storage.store import Store
from twincore.storage.tables import actors, register, statuses, value_erasures
from twincore.storage.tables.register import Row

MAX_NOTES = 200
_ROWS_A_STEP = 500


@handles(routes.REQUESTS)
def search(service: Service, caller: Caller, wanted: RequestSearch) -> Page[SubjectRequest]:
    """The register, oldest first."""
    store, words = service.store, (wanted.query or "").casefold().split()
    rows = _rows(store, caller.tenant, wanted)
    found = (row for row in rows if not words or _mentions(store, row, words))
    page, cursor = cut_page(found, wanted.limit, lambda row: row.entry)
    return Page[SubjectRequest](items=[details.describe(store, row) for row in page], next=cursor)


def _rows(store: Store, tenant: str, wanted: RequestSearch) -> Iterator[Row]:
    cursor, among = int(wanted.cursor or -1), [wanted.status] if wanted.status else None
    if wanted.user_id is None:
        while rows := store.ledger.query(
            register.search, tenant, statuses=among, cursor=cursor, most=_ROWS_A_STEP
        ):
            yield from rows
            cursor = rows[-1].entry
        return
    owner = store.keys.find_subject(tenant, wanted.user_id)
    with store.ledger.snapshot() as connection:
        rows = register.unidentified(connection, [store.keys.lookup(tenant, wanted.user_id)])
        for one in merges.family(connection, store, owner) if owner else []:
            rows += register.of_subject(connection, one.id)
    rows.sort(key=lambda row: row.entry)
    yield from (row for row in rows if row.entry > cursor and wanted.status in (None, row.status))


def _mentions(store: Store, row: Row, words: list[str]) -> bool:
    known = details.read(store, row)
    fields = details.user_id(store, row, known), known.contact, known.reference, known.purpose
    reasons = known.extension_reason, known.refusal_reason
    texts = chain(fields, reasons, (note.text for note in known.notes))
    said, ids = "\n".join(filter(None, texts)).casefold(), (row.id, row.subject or "")
    # A few digits would match a random id by chance, so as many are needed as the console shows.
    return all(w in said or (len(w) >= 8 and any(id.startswith(w) for id in ids)) for w in words)


def _living(commit: Commit, row: Row) -> Owner | None:
    owner = commit.store.keys.subject(row.subject) if row.subject else None
    if row.subject and (owner is None or statuses.read(commit.connection, row.subject).erased):
        raise Conflict("The user is erased.", code="request_closed")
    return owner


def still_open(commit: Commit, caller: Caller, request: str) -> tuple[Row, Owner | None]:
    row = register.get(commit.connection, caller.tenant, request)
    if row.status not in OPEN:
        raise Conflict(f"The request is closed, as {row.status}.", code="request_closed")
    return row, _living(commit, row)


def amended(
    commit: Commit, caller: Caller, known: Details, given: Particulars, owner: Owner | None
) -> Details:
    """A note is added to the others, and any other field replaces what was there."""
    fields = given.model_dump(include={"user_id", "contact", "reference"}, exclude_none=True)
    if owner and not known.user_id:
        fields.setdefault("user_id", known.named)
    if given.note:
        if len(known.notes) >= MAX_NOTES:
            raise Invalid(f"note: a request keeps at most {MAX_NOTES} notes")
        by = actors.Names(commit.store)[caller.actor]
        fields["notes"] = [*known.notes, details.Note(time=commit.now, by=by, text=given.note)]
    return replace(known, **fields)


@handles(routes.AMEND)
def amend(service: Service, caller: Caller, change: Amendment) -> SubjectRequest:
    """Say whose request it is, set its reference or address, or add a note.

    Raises `NotFound`, and `Conflict` once its user is erased, or for another user id once it is
    closed or held.
    """
    store = service.store

    def work(commit: Commit) -> None:
        row = register.get(commit.connection, caller.tenant, change.id)
        owner, before = _living(commit, row), details.read(store, row)
        if not (owner or row.details):
            raise Conflict("The user is erased.", code="request_closed")
        known = amended(commit, caller, before, change, None)
        if known.named == before.named or (owner and change.user_id is None):
            commit.log_header(caller, Action.REQUEST_AMEND, row.subject, row.id)
            register.update(commit.connection, details.keeping(store, row, owner, known))
            return
        if row.status != "pending" or value_erasures.of_request(commit.connection, row.id):
            raise Conflict("Only a pending request can be given to another user.", code="settled")
        if not owner and before.user_id and "@" in before.user_id and not known.contact:
            known = replace(known, contact=before.user_id)  # it was an address, given as an id
        named = known.named or ""
        if row.block:
            row = row._replace(block=store.keys.blocklist_hash(caller.tenant, named))
        details.identify(commit, caller, row, store.keys.find_subject(caller.tenant, named), known)

    service.record(work)
    return doubts.described(service, caller.tenant, change.id)


@handles(routes.EXTEND)
def extend(service: Service, caller: Caller, request: Reasoned) -> SubjectRequest:
    """Add two months to a request's deadline.

    Raises `NotFound`, and `Conflict` if it is closed, overdue or already extended.
    """

    def work(commit: Commit) -> None:
        row, owner = still_open(commit, caller, request.id)
        due, reason = deadlines.due(row.received_at, deadlines.EXTENDED_MONTHS), request.reason
        if row.deadline >= due:
            raise Conflict("A request can be extended once.", code="already_extended")
        if row.deadline < commit.now.timestamp():
            raise Conflict("A request cannot be extended once it is overdue.", code="overdue")
        known = replace(details.read(commit.store, row), extension_reason=reason)
        details.log(commit, caller, row, Action.REQUEST_EXTEND, owner, reason=reason, due_at=due)
        row = details.keeping(commit.store, row._replace(due_at=due), owner, known)
        register.update(commit.connection, row)

    service.record(work)
    return doubts.described(service, caller.tenant, request.id)


@handles(routes.REFUSE)
def refuse(service: Service, caller: Caller, request: Reasoned) -> SubjectRequest:
    """Close a request without carrying it out.

    Raises `NotFound`, and `Conflict` if it is closed or its erasure has been carried out.
    """

    def work(commit: Commit) -> None:
        row, owner = still_open(commit, caller, request.id)
        known = replace(details.read(commit.store, row), refusal_reason=request.reason)
        row = details.keeping(commit.store, row, owner, known)
        details.log(commit, caller, row, Action.REQUEST_REFUSE, owner, reason=request.reason)
        if owner and row.status == "held":
            erasure.set_waiting(commit, owner.id, row, "refused")
        else:
            value_erasure.refuse(commit, row.id)
            details.close(commit, row, "refused")

    service.record(work)
    return doubts.described(service, caller.tenant, request.id)
