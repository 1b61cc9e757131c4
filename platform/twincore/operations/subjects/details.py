"""What the operations on requests share: sealed details, the steps' entries, and the answer.

A request's details are sealed under its subject's key. Until it has a subject they are sealed
under the tenant's, and its row has a keyed hash by which that user's erasure finds them.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from twincore.errors import Invalid
from twincore.schemas.actions import Action
from twincore.schemas.kinds import moment
from twincore.schemas.stored import Stored
from twincore.schemas.subjects import OPEN, Status, SubjectRequest
from twincore.storage import merges
from twincore.storage.caller import Caller
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.owner import Owner
from twincore.storage.store import Store
from twincore.storage.tables import purges, register, value_erasures
from twincore.storage.tables.register import Row

_ERASED_FIRST = "The user was erased before this request was answered."
_CLOCK_SKEW = timedelta(minutes=5)


class Note(Stored):
    time: datetime
    by: str
    text: str


class Details(Stored):
    """Whose request it is, and the officer's words as they were typed."""

    purpose: str | None = None
    user_id: str | None = None
    contact: str | None = None
    reference: str | None = None
    notes: Sequence[Note] = ()
    extension_reason: str | None = None
    refusal_reason: str | None = None

    @property
    def named(self) -> str | None:
        """The user id, or else the address, which many applications use as one."""
        return self.user_id or (self.contact and self.contact.lower())


def require_possible(received_at: datetime | None, now: datetime) -> None:
    if received_at and not received_at.year >= 2000:
        raise Invalid("received_at: must not be before the year 2000")
    if received_at and received_at > now + _CLOCK_SKEW:
        raise Invalid("received_at: must not be in the future")


def of(owner: Owner | None, row: Row) -> Details:
    return Details.load(
        owner.open(row.details, f"request {row.id}") if owner and row.details else {}
    )


def read(store: Store, row: Row) -> Details:
    """Empty once the subject is erased."""
    return of(store.keys.owner(row.tenant, row.subject) if row.details else None, row)


def user_id(store: Store, row: Row, known: Details) -> str | None:
    """An earlier release kept none with the request."""
    return known.user_id or store.keys.user_id(row.subject)


def keeping(store: Store, row: Row, owner: Owner | None, known: Details) -> Row:
    """The row as `owner`'s request, with these details."""
    sealed = (owner or store.keys.tenant(row.tenant)).seal(known.dump(), f"request {row.id}")
    lookup = None if owner else known.named and store.keys.lookup(row.tenant, known.named)
    return row._replace(subject=owner.id if owner else None, lookup=lookup, details=sealed)


def identify(commit: Commit, caller: Caller, row: Row, owner: Owner | None, known: Details) -> Row:
    """Make a request another subject's, or nobody's."""
    if owner:
        commit.status(owner)
        known = replace(known, user_id=known.named)
    row = keeping(commit.store, row, owner, known)
    commit.log_header(caller, Action.REQUEST_IDENTIFY, row.subject, row.id)
    register.update(commit.connection, row)
    return row


def awaiting(connection: Connection, store: Store, owner: Owner) -> list[Row]:
    """The open requests that named this user before they had any data."""
    rows = register.unidentified(connection, [store.keys.lookup_of(owner.id)])
    return [row for row in rows if row.status in OPEN]


def adopt(commit: Commit, caller: Caller, owner: Owner) -> None:
    for row in awaiting(commit.connection, commit.store, owner):
        identify(commit, caller, row, owner, read(commit.store, row))


def forget(commit: Commit, tenant: str, known: Sequence[Details], *lookups: str | None) -> None:
    """Take an erased person's identity out of the closed requests that have no subject.

    An open one stays as it is, since its sender is still owed an answer.
    """
    names = {name for one in known for name in (one.user_id, one.contact and one.contact.lower())}
    hashed = [commit.store.keys.lookup(tenant, name) for name in names if name]
    for row in register.unidentified(commit.connection, [*hashed, *lookups]):
        if row.status not in OPEN:
            register.update(commit.connection, row._replace(details=None, lookup=None))
            purges.settle(commit.connection, [], commit.now.timestamp())  # a vacuum is owed


def purposes(connection: Connection, store: Store, owner: Owner) -> set[str]:
    """Those that a request has named, of this subject or of one that was merged into it."""
    family = merges.family(connection, store, owner)
    named = (
        of(one, row).purpose for one in family for row in register.of_subject(connection, one.id)
    )
    return set(filter(None, named))


def log(
    commit: Commit, caller: Caller, row: Row, step: Action, owner: Owner | None, **body: Any
) -> None:
    if owner is None:  # no erasure reaches the tenant's entries
        body.pop("reason", None)
    commit.log(caller, step, {"type": row.type, **body}, owner, ref=row.id)


def close(commit: Commit, row: Row, status: Status) -> None:
    closed = row._replace(status=status, closed_at=commit.now.timestamp(), block=None)
    register.update(commit.connection, closed)


def describe(store: Store, row: Row, export: dict[str, Any] | None = None) -> SubjectRequest:
    times = {"received_at": row.received_at, "due_at": row.deadline, "closed_at": row.closed_at}
    known = read(store, row)
    fields = {**row._asdict(), **known.dump(), "user_id": user_id(store, row, known)}
    fields |= {name: moment(time) for name, time in times.items()}
    fields |= {"block": bool(row.block) and row.type == "erasure" and row.status in OPEN}
    if row.closed_by_erasure:
        fields["refusal_reason"] = _ERASED_FIRST
    if row.subject is None and row.type == "erasure":
        parts = store.ledger.query(value_erasures.of_request, row.id)
        fields["subjects"] = sorted(part.subject for part in parts)
    receipt = row.receipt and json.loads(row.receipt)
    return SubjectRequest.model_validate({**fields, "receipt": receipt, "export": export})
