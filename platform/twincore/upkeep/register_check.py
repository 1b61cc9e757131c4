"""Compare the register of requests, and the holds, with the entries that made them."""

from collections.abc import Iterator
from datetime import datetime

import sqlalchemy as sa

from twincore.jobs.clock_watch import BEHIND, SLACK_SECONDS
from twincore.memory.catalogue import Row
from twincore.storage.store import Store
from twincore.storage.tables import holds, requests
from twincore.trail.paging import all_entries
from twincore.wire.admin import Fault
from twincore_audit import Entry

# The status that each step leaves a request in.
_STATUS_AFTER = {
    "request.receive": "pending",
    "request.hold": "held",
    "request.complete": "completed",
    "request.no_data": "no_data",
    "request.refuse": "refused",
    "erase": "pending",
    "purge": "completed",
}


def check(store: Store) -> Iterator[Fault]:
    with store.ledger.snapshot() as connection:
        steps = all_entries(store, connection, action=("request.receive", "request.restore"))
        received = {entry.header.ref for entry in steps}
        repeated = {e.header.time for e in all_entries(store, connection, action=BEHIND)}
        for row in connection.execute(sa.select(requests)).all():
            entries = list(all_entries(store, connection, ref=row.id))
            if row.id not in received or not _agrees(store, row, entries, repeated):
                yield Fault(store="register", problem=f"request {row.id[:32]} was edited")
            received.discard(row.id)
        yield from (Fault(store="register", problem=f"request {r} is missing") for r in received)
        for row in connection.execute(sa.select(holds)).all():
            last = store.chain.search(connection, ref=row.id, limit=1, newest_first=True)
            if [(e.header.action, e.header.subject) for e in last] != [("hold.place", row.subject)]:
                yield Fault(store="holds", problem=f"no entry placed hold {row.id[:32]}")


def _agrees(store: Store, row: Row, entries: list[Entry], repeated: set[datetime]) -> bool:
    """`repeated` are the times that entries went on bearing while the clock was behind them."""
    if any((e.header.tenant, e.header.subject) != (row.tenant, row.subject) for e in entries):
        return False
    if owner := store.keys.owner(row.tenant, row.subject):
        dated = [e for e in entries if e.header.action in ("request.receive", "request.extend")]
        told = {k: v for e in dated if e.sealed for k, v in e.body(owner.seal_key).items()}
        if any(told.get(n, getattr(row, n)) != getattr(row, n) for n in ("received_at", "due_at")):
            return False
    last = [e.header for e in entries if e.header.action in (*_STATUS_AFTER, "request.restore")][-1]
    if last.action == "request.restore":  # the journal, which fsck also checks, has its status
        return True
    early = row.closed_at is not None and row.closed_at < last.time.timestamp() - SLACK_SECONDS
    return row.status == _STATUS_AFTER[last.action] and (not early or last.time in repeated)
