"""Whether the service can work, and the gauges that are read only when asked for."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from twincore import metrics
from twincore.engine.index import Index
from twincore.engine.service import Service
from twincore.errors import TwincoreError
from twincore.operations.jobs import census, queue
from twincore.storage import writable
from twincore.storage.cores.contract import CoreError
from twincore.storage.tables import register
from twincore_audit import AuditError

# Without a core, writes are still durable and recall is partial, so the service stays in use.
# Without the broker, jobs wait.
_OPTIONAL = ("user_core", "system_core", "broker")
_FAILURES = (TwincoreError, AuditError, CoreError)


def readiness(service: Service) -> tuple[str, dict[str, bool]]:
    """`ready`, `degraded` or `unavailable`, and whether each dependency works."""
    parts = dependencies(service)
    down = {name for name, works in parts.items() if not works}
    return "unavailable" if down.difference(_OPTIONAL) else "degraded" if down else "ready", parts


def _index(service: Service) -> Index:
    """`service.index` waits while a reindex changes the embedder."""
    return service.loaded_index or service.index


def dependencies(service: Service) -> dict[str, bool]:
    store = service.store

    def keys() -> object:
        writable.require_keys(store)
        return store.keys.signers()

    def ledger() -> object:
        writable.require_ledger(store)
        return store.size()

    checks: dict[str, Callable[[], object]] = {
        "ledger": ledger,
        "keys": keys,
        "journal": store.journal.check,
        "guard": lambda: service.rules.guard,
        "user_core": lambda: _index(service).indexers["user"].is_ready(),
        "system_core": lambda: _index(service).indexers["system"].is_ready(),
    }
    if service.settings.server and service.settings.server.broker_url:
        checks["broker"] = partial(queue.broker_answers, service.settings)
    _works(service.refresh)
    return {name: _works(check) for name, check in checks.items()}


def _works(check: Callable[[], object]) -> bool:
    try:
        return check() is not False
    except _FAILURES:
        return False


def update_gauges(service: Service) -> None:
    """A gauge whose source is down keeps its last value."""
    with suppress(*_FAILURES):
        now = service.clock().timestamp()
        metrics.OVERDUE.set(service.store.ledger.query(register.count_overdue, now))
        sizes = census.sizes(service)
        for tier, size in (("hot", sizes.hot), ("warm", sizes.warm), ("cold", sizes.cold)):
            metrics.TIER_USERS.labels(tier).set(size.users)
            metrics.TIER_MEMORIES.labels(tier).set(size.memories)
        for name, indexer in _index(service).indexers.items():
            metrics.INDEX_LAG.labels(name).set(indexer.backlog())
