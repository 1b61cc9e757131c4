"""Compare the register of requests, and the holds, with the entries that made them."""

from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise

from twincore.operations.jobs.clock_watch import SLACK_SECONDS
from twincore.schemas.actions import Action
from twincore.schemas.admin import Fault
from twincore.schemas.stored import Stored
from twincore.schemas.subjects import Status
from twincore.storage.store import Store
from twincore.storage.tables import holds, register
from twincore.storage.tables.register import Row
from twincore_audit import Entry

# The status that each step leaves a request in.
_STATUS_AFTER: dict[str, Status] = {
    Action.REQUEST_RECEIVE: "pending",
    Action.REQUEST_HOLD: "held",
    Action.REQUEST_COMPLETE: "completed",
    Action.REQUEST_NO_DATA: "no_data",
    Action.REQUEST_REFUSE: "refused",
    Action.REQUEST_OVERTAKE: "refused",
    Action.ERASE: "pending",
    Action.PURGE: "completed",
}


class _Dates(Stored):
    received_at: float
    due_at: float


def check(store: Store) -> Iterator[Fault]:
    with store.ledger.snapshot() as connection:
        steps = store.entries(connection, action=(Action.REQUEST_RECEIVE, Action.REQUEST_RESTORE))
        received = {entry.header.ref for entry in steps}
        repeated = {e.header.time for e in store.entries(connection, action=Action.CLOCK_BEHIND)}
        for row in register.every(connection):
            entries = list(store.entries(connection, ref=row.id))
            if row.id not in received or not _agrees(store, row, entries, repeated):
                yield Fault(store="register", problem=f"request {row.id[:32]} was edited")
            received.discard(row.id)
        yield from (Fault(store="register", problem=f"request {r} is missing") for r in received)
        for hold in holds.every(connection):
            last = store.chain.search(connection, ref=hold.id, limit=1, newest_first=True)
            placed = Action.HOLD_PLACE, hold.subject
            if placed not in ((e.header.action, e.header.subject) for e in last):
                yield Fault(store="holds", problem=f"no entry placed hold {hold.id[:32]}")


def _is_its_subjects(row: Row, entries: list[Entry]) -> bool:
    # An erasure of a value is nobody's, and has an entry for each vault that it reached.
    headers = [entry.header for entry in entries if entry.header.action != Action.ERASE_VALUE]
    changes = {new.action for old, new in pairwise(headers) if old.subject != new.subject}
    return (
        all(header.tenant == row.tenant for header in headers)
        and headers[-1].subject == row.subject
        and changes <= {Action.REQUEST_IDENTIFY, Action.REQUEST_RESTORE}
    )


def _has_its_dates(store: Store, row: Row, entries: list[Entry]) -> bool:
    told = _Dates(received_at=row.received_at, due_at=row.due_at)
    logged = vars(told)
    for entry in entries:
        if entry.header.action in (Action.REQUEST_RECEIVE, Action.REQUEST_EXTEND):
            owner = store.keys.owner(row.tenant, entry.header.subject)
            if not (owner and entry.sealed):  # erased
                return True
            logged = logged | entry.body(owner.seal_key)
    return _Dates.load(logged) == told


def _agrees(store: Store, row: Row, entries: list[Entry], repeated: set[datetime]) -> bool:
    """`repeated` are the times that entries went on bearing while the clock was behind them."""
    if not (_is_its_subjects(row, entries) and _has_its_dates(store, row, entries)):
        return False
    steps = (*_STATUS_AFTER, Action.REQUEST_RESTORE)
    last = [entry.header for entry in entries if entry.header.action in steps][-1]
    if last.action == Action.REQUEST_RESTORE:  # the journal, which fsck also checks, has its status
        return True
    if row.closed_by_erasure != (last.action == Action.REQUEST_OVERTAKE):
        return False
    early = row.closed_at is not None and row.closed_at < last.time.timestamp() - SLACK_SECONDS
    return row.status == _STATUS_AFTER[last.action] and (not early or last.time in repeated)
