"""Check what is sealed beside the ledger and can be made again: indexes, and cold vectors."""

from collections.abc import Iterator
from functools import cache

from twincore.engine import cold, metadata
from twincore.engine.service import Service
from twincore.schemas.admin import Fault
from twincore.storage.database import Connection
from twincore.storage.store import Store
from twincore.storage.tables import catalogue, segments, statuses, tiers
from twincore.storage.tables.tiers import Vectors

_PAGE = 200


def check(service: Service, *, repair: bool) -> Iterator[Fault]:
    """The catalogue must be sound."""
    yield from _check_indexes(service, repair)
    yield from _check_vectors(service.store, repair)


def _check_indexes(service: Service, repair: bool) -> Iterator[Fault]:
    store = service.store
    for id in store.ledger.query(segments.left_behind):
        if repair:
            store.ledger.change(segments.drop_owner, id)
        problem = f"that of {id}, who was erased or merged, is still stored"
        yield Fault(store="metadata index", problem=problem, repaired=repair)
    tenants = {tenant.id: tenant for tenant in store.keys.tenants()}
    for id in store.ledger.query(segments.owners):
        owner = tenants.get(id) or store.keys.subject(id)
        if owner and metadata.differs(store, owner):
            if repair:
                metadata.rebuild(store, owner)
                service.views.forget(id)
            problem = f"that of {id} differs from the ledger"
            yield Fault(store="metadata index", problem=problem, repaired=repair)


def _check_vectors(store: Store, repair: bool) -> Iterator[Fault]:
    after, wrong = "", list[str]()
    while True:
        with store.ledger.write() if repair else store.ledger.snapshot() as connection:
            if not (page := tiers.vectors_after(connection, after, _PAGE)):
                break
            mended = dict(_mended(store, connection, page))
            if repair:
                tiers.drop_vectors(connection, mended)
                tiers.add_vectors(connection, [*filter(None, mended.values())])
        after, wrong = page[-1].memory, [*wrong, *mended]
    if wrong:
        problem = f"{len(wrong):,} sealed vector(s) are damaged or stray, such as {wrong[0][:32]}"
        yield Fault(store="cold tier", problem=problem, repaired=repair)


def _mended(
    store: Store, connection: Connection, page: list[Vectors]
) -> Iterator[tuple[str, Vectors | None]]:
    """Each bad row, with what should be in its place."""
    rows = catalogue.by_id(connection, [one.memory for one in page])
    standing = statuses.of(connection, {one.owner for one in page})
    owner_of = cache(store.keys.subject)
    for one in page:
        row = rows.get(one.memory)
        if row is None or not row.is_live or (row.owner, row.core) != (one.owner, "user"):
            yield one.memory, None
            continue
        owner = None if standing[one.owner].erased else owner_of(one.owner)
        if owner and one.embedder and cold.unseal(owner, row, one) is None:
            yield one.memory, cold.seal(owner, row, "", ())
