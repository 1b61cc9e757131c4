"""Give each HTTP request an id, for its answer and for every log line about it."""

import logging
import secrets
import time

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twincore import logs

_log = logging.getLogger("twincore.requests")
_METHODS = ("GET", "HEAD", "POST", "PATCH", "DELETE")
_PROBES = ("/healthz", "/readyz", "/metrics")


class RequestIds:
    """The id is always ours, and a route is logged by its pattern, so no caller's text is."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        name, start, status = secrets.token_hex(8), time.perf_counter(), 500

        async def stamped(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"x-request-id", name.encode())]
            await send(message)

        token = logs.request_id.set(name)
        try:
            await self._app(scope, receive, stamped)
        finally:
            if scope["path"] not in _PROBES:
                route = _pattern(scope)
                fields = {"method": route and scope["method"], "route": route, "status": status}
                milliseconds = round(1000 * (time.perf_counter() - start), 1)
                _log.info("request", extra={"fields": {**fields, "milliseconds": milliseconds}})
            logs.request_id.reset(token)


def _pattern(scope: Scope) -> str | None:
    endpoint = scope.get("endpoint")
    for route in scope["app"].routes if endpoint else ():
        if endpoint in (getattr(route, "endpoint", None), getattr(route, "app", None)):
            return str(route.path) if scope["method"] in _METHODS else None
    return None
