"""/healthz, /readyz and /metrics, which need no key and tell nothing about anyone."""

from collections.abc import Awaitable, Callable

import prometheus_client
from anyio import CapacityLimiter, to_thread
from anyio.lowlevel import RunVar
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse

from twincore import metrics
from twincore.engine.service import Service
from twincore.operations.admin import health
from twincore.storage import connections

_THREADS = 4


def add_routes(app: FastAPI, service: Service) -> None:
    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    def ready() -> Response:
        status, parts = health.readiness(service)
        checks = {name: "ok" if works else "down" for name, works in parts.items()}
        code = 503 if status == "unavailable" else 200
        return JSONResponse({"status": status, "checks": checks}, code)

    def measures() -> Response:
        health.update_gauges(service)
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
        return await to_thread.run_sync(connections.ahead()(answer), limiter=limiter)

    return endpoint
