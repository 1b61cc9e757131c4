"""Streamable HTTP at /mcp, under the API's keys."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from fastapi import FastAPI, Request
from starlette.types import Message, Receive, Scope, Send

from twincore.engine.service import Service
from twincore.errors import Forbidden, Invalid, SetupError, TwincoreError
from twincore.interfaces.api import payloads, problems
from twincore.interfaces.api.payloads import USER_HEADER
from twincore.interfaces.api.threads import Threads
from twincore.interfaces.mcp import require_sdk
from twincore.interfaces.mcp.tools import ToolContext
from twincore.operations import dispatch
from twincore.schemas.agents import Agent
from twincore.schemas.facts import UserRead
from twincore.schemas.fields import parse
from twincore.storage.caller import Caller

# The SDK takes no more.
_BODY_BYTES = 4 * 2**20


def add_routes(
    app: FastAPI, service: Service, threads: Threads, identify: Callable[[Request], Caller]
) -> None:
    endpoint: Any = _Endpoint(service, threads, identify)  # Starlette takes an ASGI app here too
    app.add_route("/mcp", endpoint, ["POST"])


@dataclass(frozen=True)
class _Endpoint:
    service: Service
    threads: Threads
    identify: Callable[[Request], Caller]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        unread: list[Message] = []

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                arrived.set()  # no erasure waits for a client to read its answer
                message["headers"] = [*message["headers"], (b"cache-control", b"no-store")]
            await send(message)

        # Any message may turn out to be a write.
        with self.service.admission.arriving() as arrived:
            try:
                context = await self.threads.run("queued", partial(self._tool_context, request))
                body = await payloads.read_body(request, _BODY_BYTES)
            except SetupError as error:
                refusal = problems.problem(501, str(error), error.code, {})
            except TwincoreError as error:
                refusal = problems.from_error(error)
            else:
                from twincore.interfaces.mcp import server

                unread.append({"type": "http.request", "body": body})
                on_thread = partial(self.threads.run, "queued")
                return await server.over_http(context, on_thread, scope, replay, send_privately)
        await refusal(scope, receive, send)

    def _tool_context(self, request: Request) -> ToolContext:
        # The specification asks for this, so that a web page cannot call a local server.
        origin, host = request.headers.get("origin"), request.headers.get("host", "")
        if origin is not None and origin.lower().partition("://")[2] != host.lower():
            raise Forbidden("Origin: is not this server's.", code="foreign_origin")
        caller = self.identify(request)
        require_sdk()
        import_module("twincore.interfaces.mcp.server")  # slow, so not on the event loop
        settings = _settings(request)
        call = partial(dispatch.call, self.service, caller, agent=Agent(settings.user_id))
        return ToolContext(call, settings)


def _settings(request: Request) -> UserRead:
    query: dict[str, Any] = dict(request.query_params)
    if query.keys() - {"purpose", "reveal"}:
        raise Invalid(f"request: the URL takes `purpose` and `reveal`. {USER_HEADER} names a user")
    if "reveal" in query:
        query["reveal"] = {"true": True, "false": False}.get(query["reveal"], query["reveal"])
    return parse(UserRead, {**query, "user_id": payloads.header(request, USER_HEADER)})
