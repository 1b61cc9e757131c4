"""The gateway's two routes, under the API's keys."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from fastapi import FastAPI, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from twincore.engine.service import Service
from twincore.engine.upstream import Upstream
from twincore.errors import Invalid, TwincoreError
from twincore.interfaces.api import payloads
from twincore.interfaces.api.threads import Threads
from twincore.interfaces.gateway import failures
from twincore.interfaces.gateway.call import Call
from twincore.interfaces.gateway.relay import PATHS, Relay
from twincore.logs import describe
from twincore.operations import dispatch
from twincore.schemas import routes
from twincore.schemas.fields import parse
from twincore.schemas.gateway import MAX_PROMPT_BYTES, Api, Sending
from twincore.storage.caller import Caller

_log = logging.getLogger(__name__)
_HEADERS = {
    "user_id": payloads.USER_HEADER,
    "session_id": "Twincore-Session",
    "purpose": "Twincore-Purpose",
}
# JSON may spend three times the bytes on a character.
_BODY_BYTES = 3 * MAX_PROMPT_BYTES


def add_routes(
    app: FastAPI, service: Service, threads: Threads, identify: Callable[[Request], Caller]
) -> None:
    """Raises `SetupError` if the upstream's settings cannot be used."""
    settings, upstream = service.settings, None
    if url := settings.upstream_url:
        seconds = settings.upstream_timeout_seconds
        upstream = Upstream("TWINCORE_UPSTREAM_URL", url, settings.upstream_key, seconds)
        app.router.on_shutdown.append(upstream.aclose)
    for api, path in PATHS.items():
        endpoint: Any = _Endpoint(api, service, threads, identify, upstream)
        app.add_route(f"/v1{path}", endpoint, ["POST"])


@dataclass(frozen=True)
class _Endpoint:
    api: Api
    service: Service
    threads: Threads
    identify: Callable[[Request], Caller]
    upstream: Upstream | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response: ASGIApp
        try:
            with self.service.admission.arriving(), ExitStack() as stack:
                response = await self._clear(Request(scope, receive), stack)
        except TwincoreError as error:
            response = failures.of(error)
        except Exception as error:  # noqa: BLE001 - the server would log its message
            _log.error("%s failed: %s", routes.GATEWAY_SEND.name, describe(error))
            response = failures.of(TwincoreError("The server failed. Its log says where."))
        try:
            await response(scope, receive, send)
        except Exception as error:  # noqa: BLE001 - likewise, and the client sees the answer end
            _log.error("The gateway's relay failed: %s", describe(error))

    async def _clear(self, request: Request, stack: ExitStack) -> Relay:
        caller, upstream = await self.threads.run("queued", partial(self._admit, request))
        route, key = routes.GATEWAY_SEND, self.service.settings.upstream_key
        body = await payloads.read_queued(self.service, caller, route, request, stack, _BODY_BYTES)

        def begin() -> Call:
            return Call(self.service, caller, self._sending(request, caller, body, upstream.name))

        return Relay(await self.threads.run("queued", begin), upstream, key, self.threads)

    def _admit(self, request: Request) -> tuple[Caller, Upstream]:
        caller = self.identify(request)
        dispatch.refuse_early(self.service, caller, routes.GATEWAY_SEND)
        if self.upstream is None:
            raise failures.NoUpstream(
                "The gateway has no upstream. Start the server with TWINCORE_UPSTREAM_URL, such "
                "as http://127.0.0.1:8000/v1, and with TWINCORE_UPSTREAM_KEY if that needs a key."
            )
        return caller, self.upstream

    def _sending(self, request: Request, caller: Caller, body: bytes, upstream: str) -> Sending:
        fields = {field: payloads.header(request, name) for field, name in _HEADERS.items()}
        if fields["user_id"] is None and caller.subject is None:
            message = f"{payloads.USER_HEADER}: is needed, unless the key is bound to a user"
            raise Invalid(message, code="no_user")
        given = {**fields, "api": self.api, "body": payloads.from_json(body), "upstream": upstream}
        try:
            return parse(Sending, given)
        except Invalid as error:
            field, _, cause = str(error).partition(":")
            raise Invalid(f"{_HEADERS.get(field, field)}:{cause}") from None
