"""Server mode: have Milvus rewrite its files, now and then, if something was removed from them."""

from twincore.engine.service import Service
from twincore.storage.cores._remote import RemoteCore
from twincore.storage.tables.properties import Property

# The ledger's size at the system core's last purge, and at the last that a compaction covered.
_PURGED = Property("system_core_purged", int)
_COMPACTED = Property("system_core_compacted", int)
# The purge that the next compaction covers, and when this job noticed it.
_OWED = Property("system_core_compaction_owed", tuple[int, float])


def compact_if_due(service: Service) -> None:
    """A compaction rewrites every tenant's segments, so all the purges of a period share one.

    It also misses deletions that Milvus has yet to apply to those segments. So it counts only for
    purges that are a period old, and later ones get the next.
    """
    store, now = service.store, service.clock().timestamp()
    if owed := store.get(_OWED):
        purged, since = owed
        # A time in the future was set by a clock that ran fast.
        if not since <= now < since + service.settings.vacuum_seconds:
            _core(service).compact()
            with store.ledger.write() as connection:
                _COMPACTED.set(connection, purged)
                _OWED.set(connection, None)
    elif (latest := store.get(_PURGED)) is not None and latest != store.get(_COMPACTED):
        # Milvus may have refused the purge's own flush as too soon after another.
        _core(service).vacuum([service.home])
        store.set(_OWED, (latest, now))


def _core(service: Service) -> RemoteCore:
    core = service.index.indexers["system"].core
    assert isinstance(core, RemoteCore)
    return core
