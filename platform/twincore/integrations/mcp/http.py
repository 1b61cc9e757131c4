"""Streamable HTTP at /mcp, under the API's keys."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any
from urllib.parse import unquote_to_bytes

from fastapi import FastAPI, Request
from starlette.types import Message, Receive, Scope, Send

from twincore import dispatch
from twincore.access.caller import Caller
from twincore.api import problems
from twincore.api.threads import Threads
from twincore.errors import Invalid, NotFound, SetupError, TwincoreError
from twincore.integrations.mcp import require_sdk
from twincore.integrations.mcp.tools import Seat
from twincore.service import Service
from twincore.wire import routes
from twincore.wire.fields import parse
from twincore.wire.layers import Look
from twincore.wire.routes import Asked, Given, Route

USER_HEADER = "Twincore-User"
# A model acts as an agent, whatever else the key may do.
_WITHHELD_ROLES = frozenset(("curator", "officer"))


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
        async def send_privately(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"cache-control", b"no-store")]
            await send(message)

        try:
            seat = await self.threads.run("queued", partial(self._seat, Request(scope)))
        except SetupError as error:
            await problems.problem(501, str(error), error.code, {})(scope, receive, send)
        except TwincoreError as error:
            await problems.from_error(error)(scope, receive, send)
        else:
            from twincore.integrations.mcp import server

            await server.over_http(
                seat, partial(self.threads.run, "queued"), scope, receive, send_privately
            )

    def _seat(self, request: Request) -> Seat:
        caller = self.identify(request)
        require_sdk()
        import_module("twincore.integrations.mcp.server")  # slow, so not on the event loop
        settings = _settings(request)
        agent = _Agent(
            self.service, replace(caller, roles=caller.roles - _WITHHELD_ROLES), settings.user_id
        )
        return Seat(agent.call, settings.user_id, settings.purpose, settings.reveal)


def _settings(request: Request) -> Look:
    query: dict[str, Any] = dict(request.query_params)
    if query.keys() - {"purpose", "reveal"}:
        raise Invalid(f"request: the URL takes `purpose` and `reveal`. {USER_HEADER} names a user")
    if "reveal" in query:
        query["reveal"] = {"true": True, "false": False}.get(query["reveal"], query["reveal"])
    users = request.headers.getlist(USER_HEADER)
    if len(users) > 1:
        raise Invalid(f"{USER_HEADER}: is given twice")
    try:
        user_id = unquote_to_bytes(users[0].encode("latin-1")).decode() if users else None
    except UnicodeDecodeError:
        raise Invalid(f"{USER_HEADER}: must be percent-encoded UTF-8") from None
    return parse(Look, {**query, "user_id": user_id})


@dataclass(frozen=True)
class _Agent:
    service: Service
    caller: Caller
    user_id: str | None

    def call(self, route: Route[Asked, Given], payload: object) -> Given:
        caller = self.caller
        if caller.subject is None and self.user_id is None and route is not routes.RECALL:
            raise Invalid(
                "This connection has no user. Use a key that is bound to one (`twincore keys "
                f"create NAME --role agent --user ID`), or send the header {USER_HEADER}.",
                code="no_user",
            )
        if route is routes.DELETE and self.user_id is not None:
            # A deletion names no user, so the key is bound to this one for the call.
            subject = self.service.store.keys.find_subject(caller.tenant, self.user_id)
            if subject is None or caller.subject not in (None, subject.id):
                raise NotFound("No memory has this id.")
            caller = replace(caller, subject=subject.id)
        return dispatch.call(self.service, caller, route, payload)
