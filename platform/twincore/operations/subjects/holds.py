"""Legal holds, under which an erasure or an expiry waits, and the summary that lists them."""

from collections.abc import Callable
from datetime import datetime

from twincore.engine.service import Service
from twincore.errors import NotFound
from twincore.operations.handlers import handles
from twincore.operations.subjects import details, elsewhere, erasure, value_erasure
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import ById
from twincore.schemas.stored import Stored
from twincore.schemas.subjects import OPEN, Hold, NewHold, SubjectSummary, User
from twincore.storage.caller import Caller
from twincore.storage.choices import HoldChange
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.owner import Owner, new_id
from twincore.storage.records import Stale
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, holds, register, statuses


class _Placing(Stored):
    reason: str | None
    placed_at: str | None = None  # set by a merge, whose entry is later than the hold


def _known_subject(store: Store, caller: Caller, user_id: str) -> Owner:
    if (owner := store.keys.find_subject(caller.tenant, user_id)) is None:
        raise NotFound("No data is stored for this user id.", code="unknown_user")
    return owner


@handles(routes.HOLD)
def place(service: Service, caller: Caller, new: NewHold) -> Hold:
    """Place a legal hold.

    Raises `NotFound` for a user with no data.
    """
    owner = _known_subject(service.store, caller, new.user_id)
    return service.record(lambda commit: add(commit, caller, owner, new_id(), new.reason))


def add(
    commit: Commit,
    caller: Caller,
    owner: Owner,
    hold: str,
    reason: str | None,
    placed_at: datetime | None = None,
) -> Hold:
    body = {"reason": reason} | ({"placed_at": placed_at.isoformat()} if placed_at else {})
    entry = commit.log(caller, Action.HOLD_PLACE, body, owner, ref=hold)
    holds.add(commit.connection, holds.Row(hold, owner.tenant, owner.id, entry))
    commit.note(HoldChange(subject=owner.id, id=hold, on=True))
    return Hold(id=hold, subject=owner.id, placed_at=placed_at or commit.now, reason=reason)


def _placed(store: Store, connection: Connection, owner: Owner) -> list[Hold]:
    rows, held = holds.of_subject(connection, owner.id), []
    entries = store.chain.entries(connection, [row.entry for row in rows])
    for row, entry in zip(rows, entries, strict=True):
        body = _Placing.load(entry.body(owner.seal_key))
        time = datetime.fromisoformat(body.placed_at) if body.placed_at else entry.header.time
        held.append(Hold(id=row.id, subject=owner.id, placed_at=time, reason=body.reason))
    return held


def hand_over(
    commit: Commit, caller: Caller, source: Owner, target: Owner, reworded: Callable[[str], str]
) -> None:
    """For a merge. Each hold keeps its id, so whoever placed it can still release it."""
    for hold in _placed(commit.store, commit.connection, source):
        holds.drop(commit.connection, hold.id)
        add(commit, caller, target, hold.id, hold.reason and reworded(hold.reason), hold.placed_at)


@handles(routes.RELEASE)
def release(service: Service, caller: Caller, hold: ById) -> None:
    """Release a hold, and carry out any erasure that waited only for it.

    Raises `NotFound`, and what `erasure.erase` does.
    """

    def set_free(commit: Commit) -> list[register.Row]:
        if (row := holds.find(commit.connection, hold.id)) is None or row.tenant != caller.tenant:
            raise NotFound("No hold has this id.")
        lift(commit, caller, row.subject, hold.id)
        return erasure.waiting(commit, row.subject)

    erased = service.store.ledger.query(_awaiting_erasure, caller, hold.id)
    erasure.erase(service, caller, set_free, elsewhere.left_by(service.store, erased))
    value_erasure.conclude(service)
    service.work_is_owed.set()


def _awaiting_erasure(connection: Connection, caller: Caller, hold: str) -> str | None:
    if (row := holds.find(connection, hold)) is None or row.tenant != caller.tenant:
        return None
    return row.subject if statuses.read(connection, row.subject).awaits_erasure else None


def lift(commit: Commit, caller: Caller, subject: str, hold: str) -> None:
    commit.log_header(caller, Action.HOLD_RELEASE, subject, hold)
    holds.drop(commit.connection, hold)
    commit.note(HoldChange(subject=subject, id=hold, on=False))


@handles(routes.SUBJECT)
def find(service: Service, caller: Caller, user: User) -> SubjectSummary:
    """Where one user stands: their memories, choices and holds.

    Raises `NotFound` for a user with no data.
    """
    owner = _known_subject(service.store, caller, user.user_id)
    with service.store.ledger.snapshot() as connection:
        return summarize(service.store, connection, owner)


def summarize(store: Store, connection: Connection, owner: Owner) -> SubjectSummary:
    if (status := statuses.read(connection, owner.id)).erased:
        raise Stale
    names = {owner.hash("purpose", one): one for one in details.purposes(connection, store, owner)}
    asked = register.of_subject(connection, owner.id) + details.awaiting(connection, store, owner)
    asked.sort(key=lambda row: row.entry)
    return SubjectSummary(
        subject=owner.id,
        memories=catalogue.count_live(connection, owner.id),
        restricted=status.frozen,
        # A withdrawal that a restore took from the journal is known by its hash alone.
        withdrawn_purposes=sorted(names.get(hashed, "(unnamed)") for hashed in status.withdrawn),
        holds=_placed(store, connection, owner),
        awaits_erasure=status.awaits_erasure,
        open_requests=[details.describe(store, row) for row in asked if row.status in OPEN],
    )
