"""/healthz, /readyz and /metrics, which need no key and tell nothing about anyone."""

from collections.abc import Awaitable, Callable
from functools import partial

import prometheus_client
from anyio import CapacityLimiter, to_thread
from anyio.lowlevel import RunVar
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from twincore import metrics
from twincore.cores.contract import CoreError
from twincore.errors import TwincoreError
from twincore.jobs import queue
from twincore.memory.index import Index
from twincore.service import Service
from twincore.subjects import register
from twincore.upkeep import writable
from twincore_audit import AuditError

# Without a core, writes are still durable and recall is partial, so the service stays in use.
# Without the broker, jobs wait.
_OPTIONAL = ("user_core", "system_core", "broker")
_THREADS = 4


def add_routes(app: FastAPI, service: Service) -> None:
    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    def ready() -> Response:
        parts = dependencies(service)
        down = {name for name, works in parts.items() if not works}
        status = "unavailable" if down.difference(_OPTIONAL) else "degraded" if down else "ready"
        checks = {name: "ok" if works else "down" for name, works in parts.items()}
        code = 503 if status == "unavailable" else 200
        return JSONResponse({"status": status, "checks": checks}, code)

    def measures() -> Response:
        _works(partial(_update_gauges, service))
        text = prometheus_client.generate_latest(metrics.REGISTRY)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    app.add_route("/healthz", alive)
    app.add_route("/readyz", _on_own_threads(ready))
    app.add_route("/metrics", _on_own_threads(measures))


def _on_own_threads(answer: Callable[[], Response]) -> Callable[[Request], Awaitable[Response]]:
    """So that a probe never queues behind requests, nor behind the other probe."""
    # A limiter belongs to one event loop, and an app may be served on several.
    limiters: RunVar[CapacityLimiter] = RunVar(answer.__name__)

    async def endpoint(_: Request) -> Response:
        limiter = limiters.get(CapacityLimiter(_THREADS))
        limiters.set(limiter)
        return await to_thread.run_sync(answer, limiter=limiter)

    return endpoint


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
        with store.ledger.read() as connection:
            return store.chain.head(connection)

    checks: dict[str, Callable[[], object]] = {
        "ledger": ledger,
        "keys": keys,
        "journal": store.journal.check,
        "guard": lambda: service.rules.guard,
        "user_core": lambda: _index(service).feeds["user"].is_ready(),
        "system_core": lambda: _index(service).feeds["system"].is_ready(),
    }
    if service.settings.server and service.settings.server.broker_url:
        checks["broker"] = partial(queue.broker_answers, service.settings)
    _works(service.refresh)
    return {name: _works(check) for name, check in checks.items()}


def _works(check: Callable[[], object]) -> bool:
    try:
        return check() is not False
    except (TwincoreError, AuditError, CoreError):
        return False


def _update_gauges(service: Service) -> None:
    metrics.OVERDUE.set(register.count_overdue(service.store, service.clock().timestamp()))
    for name, feed in _index(service).feeds.items():
        metrics.INDEX_LAG.labels(name).set(feed.backlog())
