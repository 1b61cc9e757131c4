"""Keep the stored metadata index of each large owner close to the ledger."""

from twincore.engine import metadata
from twincore.engine.service import Service
from twincore.operations.jobs import damage
from twincore.storage.directory import CORES
from twincore.storage.owner import Owner
from twincore.storage.tables import catalogue, segments
from twincore.storage.tables.properties import Property

# A first read opens at most about this many memories to level an owner's index.
BEHIND = 256
_ROWS_A_STEP = 2000


def keep(service: Service) -> None:
    """Look at each owner who has changed since the last run."""
    store = service.store
    for core in CORES:
        looked = Property(f"{core}_segments_looked", int)
        after = store.get(looked) or -1
        while rows := store.ledger.query(catalogue.changed_in_core, core, after, _ROWS_A_STEP):
            for whose in {(row.tenant, row.owner) for row in rows}:
                if service.admission.stopping:
                    return
                is_behind = store.ledger.query(segments.is_behind, whose[1], BEHIND)
                if is_behind and (owner := store.keys.owner(*whose)):
                    damage.stops(service, metadata.keep, store, owner)
            store.set(looked, after := rows[-1].entry)
            if len(rows) < _ROWS_A_STEP:
                break


def open_system_memory(service: Service) -> None:
    """At a start, so that no recall waits for a large tenant's index."""
    for tenant in service.store.keys.tenants():
        damage.stops(service, _open, service, tenant)


def _open(service: Service, tenant: Owner) -> None:
    store = service.store
    if store.ledger.query(segments.is_behind, tenant.id, BEHIND):
        metadata.keep(store, tenant)
    if store.ledger.query(segments.head, tenant.id) and service.views.has_room:
        service.views.level(tenant).index.corpus.layout()
        # A core loads a scope, and Milvus Lite builds its index of terms, at the first search.
        service.index.indexers["system"].core.match(tenant.id, [{0: 1.0}], 1)
