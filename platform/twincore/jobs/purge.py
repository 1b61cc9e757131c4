"""Take what was erased, deleted or expired off the disk.

A row of `purges` goes only at the end, so after a crash every step is simply done again.
A purge runs no model, and waits for none.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import sqlalchemy as sa

from twincore.memory.catalogue import LIVE, NO_CORE, Row
from twincore.service import Service
from twincore.storage.recorder import Commit
from twincore.storage.store import read_mark, set_mark
from twincore.storage.tables import OWNED, memories, purges, requests
from twincore.subjects import erasure, receipts, register

VACUUM_OWED = "vacuum_owed"
_KEYS_VACUUMED = "keys_vacuumed"
_DAY_SECONDS = 86400
# Other writers get the ledger between two such steps.
_BODIES_A_STEP = 500
_OWNERS_A_ROUND = 200
_OLDEST = sa.select(purges).order_by(purges.c.entry).limit(_OWNERS_A_ROUND)
_OF_CORE = {"user": purges.c.owner != purges.c.tenant, "system": purges.c.owner == purges.c.tenant}


def purge(service: Service) -> None:
    with service.purging:
        try:
            purge_erasures(service)
        finally:  # apart, so that one failure does not hold up the other purges
            try:
                _purge_removals(service, "user")
            finally:
                _purge_removals(service, "system")


def purge_erasures(service: Service) -> None:
    with service.purging:
        _in_rounds(service, purges.c.removed.is_not(None), partial(_erase, service))


def _purge_removals(service: Service, core: str) -> None:
    _in_rounds(
        service, purges.c.removed.is_(None) & _OF_CORE[core], partial(_remove, service, core)
    )


def _in_rounds(
    service: Service,
    chosen: sa.ColumnElement[bool],
    work: Callable[[Sequence[Row], int | None], None],
) -> None:
    """The last round is also given the ledger's size, below which it leaves nothing owed."""
    while True:
        with service.store.ledger.snapshot() as connection:
            owed = connection.execute(_OLDEST.where(chosen)).all()
            if not owed:
                return
            size = service.store.chain.head(connection).size
        is_last = len(owed) < _OWNERS_A_ROUND
        work(owed, size if is_last else None)
        if is_last:
            return


def _erase(service: Service, owed: Sequence[Row], _size: int | None) -> None:
    store, erased = service.store, {row.owner: dict(row.removed) for row in owed}

    # 1. The key store and the ledger, which do not wait for a core that is down.
    erasure.finish_shreds(service)
    store.keys.database.vacuum()
    for subject, counts in erased.items():
        _clear_ledger(service, subject, counts)
    store.ledger.empty_log(wait_milliseconds=100)

    # 2. The core.
    feed = service.index.feeds["user"]
    for subject, counts in erased.items():
        counts["vectors"] = max(feed.remove_owner(subject), counts.get("vectors", 0))
        with store.ledger.write() as connection:
            _keep_counts(connection, subject, counts)
    feed.vacuum([s for s, n in erased.items() if n["vectors"] or erasure.NEVER_EMBEDDED not in n])

    # 3. The receipts, which say that a restore will repeat the erasure.
    store.journal.sync()
    for subject in erased:
        service.views.forget(subject)

    def conclude(commit: Commit) -> None:
        for subject, counts in erased.items():
            _sign_receipts(service, commit, subject, counts)
        _settle(service, commit, owed)

    service.record(conclude)


def _remove(service: Service, core: str, owed: Sequence[Row], size: int | None) -> None:
    """Purge deleted and expired memories."""
    store, owners = service.store, [row.owner for row in owed]

    # 1. The key store and the ledger. SQLite zeroes a deleted row, so emptying the log leaves only
    # stray copies, for the scheduled vacuum. The log may also hold what a crashed purge dropped.
    if core == "user":
        dropped = service.vaults.sweep(owners)
        store.keys.database.empty_log(wait_milliseconds=2000 if dropped else 100)
    store.ledger.empty_log(wait_milliseconds=100)

    # 2. The core, for those who lost a vector. With no mark, every earlier removal counts.
    mark = f"{core}_core_purged"
    gone = sa.select(memories.c.owner, memories.c.id).where(
        memories.c.owner.in_(owners),
        memories.c.entry >= (store.mark(mark) or 0),
        memories.c.state != LIVE,
        memories.c.core != NO_CORE,
    )
    by_owner: defaultdict[str, list[str]] = defaultdict(list)
    with store.ledger.read() as connection:
        for owner, memory in connection.execute(gone):
            by_owner[owner].append(memory)
    if by_owner:
        feed = service.index.feeds[core]
        for owner, ids in by_owner.items():
            feed.remove_memories(owner, ids)
        feed.vacuum(list(by_owner))

    # 3. The record.
    def conclude(commit: Commit) -> None:
        for row in owed:
            subject = row.owner if core == "user" else None
            commit.log_header(service.scheduler(row.tenant), "purge", subject, None)
        if size is not None:
            set_mark(commit.connection, mark, size)
        _settle(service, commit, owed)

    service.record(conclude)


def _keep_counts(connection: sa.Connection, subject: str, counts: dict[str, int]) -> None:
    connection.execute(purges.update().where(purges.c.owner == subject).values(removed=counts))


def _clear_ledger(service: Service, subject: str, counts: dict[str, int]) -> None:
    store, destroyed = service.store, _BODIES_A_STEP
    while destroyed == _BODIES_A_STEP:
        with store.ledger.write() as connection:
            destroyed = store.chain.destroy_subject_bodies(connection, subject, _BODIES_A_STEP)
            counts["bodies"] = counts.get("bodies", 0) + destroyed
            _keep_counts(connection, subject, counts)
    with store.ledger.write() as connection:
        for table in OWNED:
            connection.execute(table.delete().where(table.c.owner == subject))
        connection.execute(
            requests.update().where(requests.c.subject == subject), {"details": None}
        )


def _settle(service: Service, commit: Commit, owed: Sequence[Row]) -> None:
    """Exchange the purges that were owed for a vacuum, in one commit."""
    for row in owed:
        # A removal that committed meanwhile has replaced the row, and is still owed.
        same = (purges.c.owner == row.owner) & (purges.c.entry == row.entry)
        commit.connection.execute(purges.delete().where(same))
    if read_mark(commit.connection, VACUUM_OWED) is None:
        set_mark(commit.connection, VACUUM_OWED, service.clock().timestamp())


def _sign_receipts(service: Service, commit: Commit, subject: str, counts: dict[str, int]) -> None:
    chain = service.store.chain
    for row in register.of_subject(commit.connection, subject):
        if row.status == "pending":
            commit.log_header(service.scheduler(row.tenant), "purge", subject, row.id)
            commit.flush()
            steps = chain.search(commit.connection, ref=row.id, limit=100, newest_first=True)
            residue = (*service.store.ledger.residue, *service.index.feeds["user"].residue)
            statement = receipts.statement(row, counts, commit.now, residue)
            indexes = sorted(entry.header.index for entry in steps)
            receipt = chain.receipt(commit.connection, statement, indexes)
            register.close(commit, row.id, "completed", receipt=json.dumps(receipt))


def vacuum_ledger(service: Service) -> None:
    """Rewrite the key store and the ledger. Every request waits meanwhile, so it is scheduled."""
    with service.purging:
        _vacuum_keys(service)
        service.store.ledger.vacuum()
        with service.store.ledger.write() as connection:
            set_mark(connection, VACUUM_OWED, None)


def _vacuum_keys(service: Service) -> None:
    with service.purging:
        service.store.keys.database.vacuum()
        _start_keys_period(service)


def _start_keys_period(service: Service) -> None:
    with service.store.ledger.write() as connection:
        set_mark(connection, _KEYS_VACUUMED, service.clock().timestamp())


def vacuum_ledger_if_due(service: Service) -> None:
    period = service.settings.vacuum_seconds
    owed, vacuumed = service.store.mark(VACUUM_OWED), service.store.mark(_KEYS_VACUUMED)
    now = service.clock().timestamp()
    # A time in the future was set by a clock that ran fast, so how long ago it was is unknown.
    if owed is not None and not owed <= now < owed + period:
        vacuum_ledger(service)
    elif vacuumed is None:
        _start_keys_period(service)
    # A failed write drops its values with no record, perhaps because the ledger cannot take one.
    elif not vacuumed <= now < vacuumed + max(period, _DAY_SECONDS):
        _vacuum_keys(service)


def sweep_orphans(service: Service) -> None:
    """Drop what writes that never committed left in the key store."""
    with service.purging:
        if service.vaults.sweep(service.vaults.unswept()):
            service.store.keys.database.vacuum()
