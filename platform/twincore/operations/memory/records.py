"""Storing and finding records: facts, blocks, state, steps and agents' checkpoints.

No core holds a record, so the catalogue finds it by its kind and its slot.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from twincore.engine.service import Service
from twincore.engine.visibility import info_of
from twincore.errors import Conflict
from twincore.operations.memory import pipeline, read, retention, sessions
from twincore.operations.memory.read import Reading
from twincore.schemas.actions import Action
from twincore.schemas.facts import UserRead, UserWrite
from twincore.schemas.kinds import Body, RecordBody, StateBody
from twincore.storage.caller import Caller, forbid
from twincore.storage.owner import Owner
from twincore.storage.records import Record, open_rows
from twincore.storage.tables import catalogue

R = TypeVar("R", bound=RecordBody)


def store(service: Service, caller: Caller, draft: pipeline.Draft[R]) -> Record[R]:
    """Store a record with its request's purpose and readers, or those of the version before."""
    request, previous = draft.request, draft.previous
    assert isinstance(request, UserWrite)
    is_kept = "readers" not in request.model_fields_set
    readers = previous.body.readers if previous and is_kept else request.readers
    body = replace(
        draft.body, purpose=purpose_of(request, previous), readers=readers, editors=readers
    )
    (outcome,) = pipeline.store(service, caller, [replace(draft, body=body)])
    assert outcome.record is not None
    return outcome.record


def purpose_of(request: UserWrite, previous: Record[Body] | None) -> str | None:
    """A record has one purpose for good, so a withdrawal covers all that was written for it."""
    purpose = previous.body.purpose if previous else None
    if purpose and request.purpose not in (None, purpose):
        raise Conflict("purpose: this record was made for another", code="purpose_differs")
    return purpose or request.purpose


def find(
    service: Service, owner: Owner, kind: type[R], names: Sequence[str], *, exact: bool = False
) -> list[Record[R]]:
    """Those whose names begin with `names`, oldest first, whoever may read them."""
    is_of_session = names and kind is StateBody
    slot = sessions.slot(service, owner, kind.kind, names) if is_of_session else None
    now = service.clock().timestamp()
    where = owner.id, kind.kind, slot or owner.slot(kind.kind, names), now
    with service.store.ledger.snapshot() as connection:
        rows = catalogue.in_slot(connection, *where, exact=exact)
        # A clock that ran fast can have let a second record into a slot. The later one counts.
        rows = list({row.slot: row for row in rows}.values()) if kind.alone else rows
        found = open_rows(service.store, connection, owner, rows, kind)
    # One that a shortened period has ended must leave its slot, or an edit would end with it.
    if ended := {one.id for one in found if one.row.ending_by(one.body.expiry).has_lapsed(now)}:
        retention.sweep_ahead(service.store, ended)
    return [one for one in found if one.id not in ended]


def shown(reading: Reading, kind: type[R], names: Sequence[str] = ()) -> list[Record[R]]:
    """Those that this read may see."""
    if (visibility := reading.user_visibility) is None:
        return []
    found = find(reading.service, visibility.owner, kind, names)
    return [record for record in found if visibility.shows(info_of(record))]


def editable(
    service: Service, caller: Caller, owner: Owner, kind: type[R], names: Sequence[str]
) -> Record[R] | None:
    """The one record in a slot. A new version builds on it, so the caller must be a reader."""
    for record in find(service, owner, kind, names):
        if not read.is_reader(caller, record):
            raise forbid(f"This {kind.kind} is limited to other readers.", "not_a_reader", owner)
        return record
    return None


def reread(
    service: Service, caller: Caller, edit: UserWrite, action: Action, record: Record[Body]
) -> None:
    """The answer to an edit holds what was there before, so that is routed and logged as a read."""
    asked = UserRead(user_id=edit.user_id, purpose=edit.purpose)
    reading = read.begin_user_read(service, caller, asked)
    if reading.decision.core == "system":
        raise forbid("The table does not let this key read the user.", "no_rule", record.owner)
    reading.record(action, [record])
