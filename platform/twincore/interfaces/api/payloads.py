"""From an HTTP request to the fields of an operation."""

import asyncio
import json
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cache
from typing import Any
from urllib.parse import unquote_to_bytes

from fastapi import Request
from starlette.requests import ClientDisconnect

from twincore.engine.admission import CLIENT, Client, Ticket
from twincore.engine.service import Service
from twincore.errors import Invalid, TooLarge
from twincore.operations import dispatch
from twincore.schemas import strict_json
from twincore.schemas.fields import MAX_BODY_BYTES
from twincore.schemas.routes import Route
from twincore.storage.caller import Caller

USER_HEADER = "Twincore-User"
# How long an upload may send nothing, and how long it may keep erasures waiting.
STALL_SECONDS = 30
AWAITED_SECONDS = 2


def declared_size(request: Request) -> int | None:
    size = request.headers.get("content-length", "")
    return int(size) if size.isdecimal() and len(size) < 30 else None


async def read_body(
    request: Request, limit: int = MAX_BODY_BYTES, on_size: Callable[[int], None] = lambda _: None
) -> bytes:
    """`on_size` is told each time that the body turns out to be larger, and may refuse it.

    Raises `TooLarge`, or `Invalid` if the body stalls or is cut short.
    """
    known = 0

    def grow(size: int) -> None:
        nonlocal known
        if size > limit:
            raise TooLarge(f"A request may be at most {limit:,} bytes.")
        if size > known:
            on_size(known := size)

    grow(declared_size(request) or 0)
    body, loop = bytearray(), asyncio.get_running_loop()
    arrived = (CLIENT.get() or Client()).arrived
    overdue = loop.call_later(AWAITED_SECONDS, arrived.set)
    try:
        async with asyncio.timeout(STALL_SECONDS) as stall:
            async for chunk in request.stream():
                stall.reschedule(loop.time() + STALL_SECONDS)
                body += chunk
                grow(len(body))
    except ClientDisconnect:
        raise Invalid("request: the body was cut short") from None
    except TimeoutError:
        message = f"request: no more of the body came for {STALL_SECONDS} seconds"
        raise Invalid(message, code="upload_stalled") from None
    finally:
        overdue.cancel()
    # However slow the upload was, an erasure that comes from now on waits for it.
    arrived.clear()
    return bytes(body)


async def read_queued(
    service: Service,
    caller: Caller,
    route: Route[Any, Any],
    request: Request,
    stack: ExitStack,
    limit: int = MAX_BODY_BYTES,
) -> bytes:
    """The body counts as queued while it arrives, so the excess is refused before it is read."""
    if not route.queued or (client := CLIENT.get()) is None:
        return await read_body(request, limit)
    ticket = client.ticket = stack.enter_context(closing(Ticket(service.admission, caller.key)))
    return await read_body(
        request, limit, lambda size: ticket.charge(dispatch.cost_of(route, size))
    )


def header(request: Request, name: str) -> str | None:
    """One of our own headers, whose values are percent-encoded UTF-8."""
    given = request.headers.getlist(name)
    if len(given) > 1:
        raise Invalid(f"{name}: is given twice")
    try:
        return unquote_to_bytes(given[0].encode("latin-1")).decode() if given else None
    except UnicodeDecodeError:
        raise Invalid(f"{name}: must be percent-encoded UTF-8") from None


def fields_of(route: Route[Any, Any], request: Request, body: bytes) -> object:
    query = request.query_params.multi_items()
    if route.has_body and query:
        raise Invalid("request: give the fields in the JSON body, not in the URL")
    if not route.has_body and body.strip() not in (b"", b"{}"):
        raise Invalid("request: takes no body")
    fields = from_json(body) if route.has_body else _from_query(route, query)
    if not isinstance(fields, dict):
        return fields
    if "id" in fields and request.path_params:
        raise Invalid("id: unknown field")
    return {**fields, **request.path_params}


def from_json(body: bytes) -> object:
    if not body.strip():
        return {}
    try:
        return strict_json.loads(body)
    except json.JSONDecodeError as error:
        cause = f"is not JSON (line {error.lineno}, column {error.colno})"
    except UnicodeDecodeError:
        cause = "is not UTF-8"
    except strict_json.BadJson as error:
        cause = f"cannot be read: {error}"
    raise Invalid(f"request: the body {cause}")


def _from_query(route: Route[Any, Any], query: list[tuple[str, str]]) -> dict[str, Any]:
    fields: dict[str, Any] = dict(query)
    if len(fields) != len(query):
        raise Invalid("request: a field is given twice")
    for name in _unquoted_fields(route).intersection(fields):
        with suppress(ValueError, RecursionError):
            fields[name] = json.loads(fields[name].lower())
    return fields


@cache
def _unquoted_fields(route: Route[Any, Any]) -> frozenset[str]:
    """A query string has only text, so numbers and booleans are known by the model."""
    properties = route.request.model_json_schema()["properties"]
    return frozenset(
        name
        for name, schema in properties.items()
        if schema.get("anyOf", [schema])[0].get("type") in ("integer", "boolean")
    )
