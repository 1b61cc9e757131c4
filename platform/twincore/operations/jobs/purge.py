"""Take what was erased, deleted or expired off the disk, and vacuum the databases.

A purge stays owed until its last step, so after a crash every step is simply done again. It runs no
model, and waits for none.
"""

from contextlib import ExitStack
from itertools import groupby
from typing import Literal

from twincore.engine import metadata
from twincore.engine.service import Service
from twincore.operations.jobs import damage
from twincore.operations.subjects import erasure, value_erasure
from twincore.schemas.actions import Action
from twincore.schemas.kinds import DAY
from twincore.storage.commit import Commit
from twincore.storage.tables import catalogue, purges, segments
from twincore.storage.tables.properties import Property
from twincore.storage.tables.purges import VACUUM_OWED

_KEYS_VACUUMED = Property("keys_vacuumed", float)


def purge(service: Service) -> None:
    # Callbacks run last first, and all of them: one failure does not hold up the other purges.
    with service.purging, ExitStack() as later:
        later.callback(_purge_removals, service, "system")
        later.callback(_purge_removals, service, "user")
        later.callback(value_erasure.resume, service)
        erasure.resume(service)


def _purge_removals(service: Service, core: Literal["user", "system"]) -> None:
    while True:
        with service.store.ledger.snapshot() as connection:
            if not (owed := purges.owed(connection, core)):
                return
            size = service.store.chain.head(connection).size
        is_last = len(owed) < purges.ROUND
        _remove(service, core, owed, size if is_last else None)
        if is_last:
            return


def _remove(service: Service, core: str, owed: list[purges.Row], size: int | None) -> None:
    """After the last round, nothing is owed for the ledger's first `size` entries."""
    store, owners = service.store, [row.owner for row in owed]

    # 1. The key store and the ledger. SQLite zeroes a deleted row, so emptying the log leaves only
    # stray copies, for the scheduled vacuum. The log may also hold what a crashed purge dropped.
    _purge_segments(service, owed)
    if core == "user":
        dropped = service.vaults.sweep(owners)
        store.keys.database.empty_log(wait_milliseconds=2000 if dropped else 100)
    store.ledger.empty_log(wait_milliseconds=100)

    # 2. The core, for those who lost a vector since it was last purged.
    purged = Property(f"{core}_core_purged", int)
    if gone := store.ledger.query(catalogue.removed_from_cores, owners, store.get(purged) or 0):
        indexer = service.index.indexers[core]
        for owner, rows in groupby(gone, key=lambda row: row.owner):
            indexer.remove_memories(owner, [row.id for row in rows])
        indexer.vacuum(list({row.owner for row in gone}))

    if merged := sorted(store.ledger.query(purges.merged_subjects).intersection(owners)):
        erasure.shred(service)
        for owner in merged:
            service.index.indexers[core].remove_owner(owner)
        service.index.indexers[core].vacuum(merged)

    # 3. The record.
    def conclude(commit: Commit) -> None:
        for row in owed:
            subject = row.owner if core == "user" else None
            commit.log_header(service.scheduler(row.tenant), Action.PURGE, subject, None)
        if size is not None:
            purged.set(commit.connection, size)
        purges.settle(commit.connection, owed, commit.now.timestamp())

    service.record(conclude)


def _purge_segments(service: Service, owed: list[purges.Row]) -> None:
    store = service.store
    merged = store.ledger.query(purges.merged_subjects)
    for row in owed:
        if not store.ledger.query(segments.head, row.owner):
            continue
        owner = None if row.owner in merged else store.keys.owner(row.tenant, row.owner)
        if owner is None or damage.stops(service, metadata.keep, store, owner):
            store.ledger.change(segments.drop_owner, row.owner)


def vacuum_ledger(service: Service) -> None:
    """Rewrite the key store and the ledger. Every request waits meanwhile, so it is scheduled."""
    with service.purging:
        _vacuum_keys(service)
        service.store.ledger.vacuum()
        service.store.set(VACUUM_OWED, None)


def _vacuum_keys(service: Service) -> None:
    with service.purging:
        service.store.keys.database.vacuum()
        service.store.set(_KEYS_VACUUMED, service.clock().timestamp())


def vacuum_ledger_if_due(service: Service) -> None:
    period, now = service.settings.vacuum_seconds, service.clock().timestamp()
    owed, vacuumed = service.store.get(VACUUM_OWED), service.store.get(_KEYS_VACUUMED)
    # A time in the future was set by a clock that ran fast, so how long ago it was is unknown.
    if owed is not None and not owed <= now < owed + period:
        vacuum_ledger(service)
    elif vacuumed is None:
        service.store.set(_KEYS_VACUUMED, now)
    # A failed write drops its values with no record, perhaps because the ledger cannot take one.
    elif not vacuumed <= now < vacuumed + max(period, DAY):
        _vacuum_keys(service)


def sweep_orphans(service: Service) -> None:
    """Drop what writes that never committed left in the key store."""
    with service.purging:
        if service.vaults.sweep(service.store.keys.unswept()):
            service.store.keys.database.vacuum()
