"""The FastAPI application, made from the table of routes."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from functools import cache, partial
from typing import Any
from urllib.parse import unquote

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic_core import to_json
from starlette.exceptions import HTTPException

from twincore.engine.service import Service
from twincore.errors import TwincoreError, Unauthorized
from twincore.interfaces.api import openapi, payloads, problems, reference
from twincore.interfaces.api.clients import Clients
from twincore.interfaces.api.request_ids import RequestIds
from twincore.interfaces.api.threads import Lane, Threads
from twincore.interfaces.client.remote import AGENT_SCHEME, TENANT_HEADER
from twincore.interfaces.console import application as console
from twincore.interfaces.gateway import http as gateway
from twincore.interfaces.mcp import http as mcp
from twincore.interfaces.web import health
from twincore.logs import describe
from twincore.operations import dispatch, keys
from twincore.schemas.agents import Agent
from twincore.schemas.routes import ROUTES, Route
from twincore.storage import connections
from twincore.storage.caller import Caller

_log = logging.getLogger(__name__)
# A body this small is read before the key is checked, which saves a trip to a thread.
_SMALL_BODY = 64 * 2**10


def create_app(service: Service, *, operator: bool = False) -> FastAPI:
    """With `operator`, a request with no key is the operator's. That is for the 0600 socket."""
    app = FastAPI(openapi_url=None, redirect_slashes=False)
    threads = Threads()
    served = [route for route in ROUTES if operator or route.roles != {"operator"}]
    for route in served:
        app.add_route(route.path, _endpoint(service, threads, route, operator), [route.method])
    health.add_routes(app, service)
    if not operator:
        console.add_routes(app, service, threads)
        for door in (mcp, gateway):
            door.add_routes(app, service, threads, partial(_holder_of_key, service))
    document = cache(lambda: openapi.document(served))
    app.add_route("/openapi.json", lambda _: JSONResponse(document()))
    reference.add_routes(app)
    app.add_middleware(Clients, may_wait=operator)
    app.add_middleware(RequestIds)
    app.add_exception_handler(HTTPException, _no_such_route)
    return app


def _holder_of_key(service: Service, request: Request) -> Caller:
    return keys.authenticate(service, bearer_key(request))


def bearer_key(request: Request) -> str:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not key.strip():
        raise Unauthorized("Send an API key, as `Authorization: Bearer KEY`.")
    return key.strip()


def _endpoint(
    service: Service, threads: Threads, route: Route[Any, Any], operator: bool
) -> Callable[[Request], Awaitable[Response]]:
    lane: Lane = "queued" if route.queued else "rights" if route.rights else "other"

    def identify(request: Request) -> tuple[Caller, Agent | None]:
        if route.rights:  # an erasure or a hold is never refused as overload
            connections.insist()
        tenant = unquote(request.headers.get(TENANT_HEADER, "")) or None
        scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == AGENT_SCHEME:
            user, _, key = credentials.partition(":")
            agent, keyless = Agent(unquote(user) or None), not key
        else:
            agent, keyless = None, "authorization" not in request.headers
        if operator and keyless:
            return service.operator(tenant), agent
        return keys.authenticate(service, key if agent else bearer_key(request), tenant), agent

    def answer(request: Request, body: bytes) -> Response:
        caller, agent = identify(request)
        given = dispatch.call(
            service, caller, route, payloads.fields_of(route, request, body), agent
        )
        if given is None:
            return Response(None, route.status, problems.PRIVATE)
        if isinstance(given, str):
            return Response(given, route.status, problems.PRIVATE, "text/plain")
        return Response(to_json(given), route.status, problems.PRIVATE, "application/json")

    def admit(request: Request) -> Caller:
        caller, _ = identify(request)
        dispatch.refuse_early(service, caller, route)
        return caller

    async def endpoint(request: Request) -> Response:
        try:
            size = payloads.declared_size(request) or 0
            is_large = "transfer-encoding" in request.headers or size > _SMALL_BODY
            body = b"" if is_large else await payloads.read_body(request)
            with ExitStack() as stack:
                if route.stores:
                    stack.enter_context(service.admission.arriving())
                if is_large:
                    caller = await threads.run(lane, partial(admit, request))
                    body = await payloads.read_queued(service, caller, route, request, stack)
                return await threads.run(lane, partial(answer, request, body))
        except TwincoreError as error:
            return problems.from_error(error)
        except Exception as error:  # noqa: BLE001 - the server would log its message
            _log.error("%s failed: %s", route.name, describe(error))
            return problems.from_error(TwincoreError("The server failed. Its log says where."))

    return endpoint


def _no_such_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 405:
        return problems.problem(
            405, "This path takes another method.", "method_not_allowed", dict(error.headers or {})
        )
    return problems.problem(
        error.status_code, "There is no such route. See /docs.", "not_found", {}
    )
