"""From an HTTP request to the fields of an operation."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NoReturn

from fastapi import Request
from starlette.requests import ClientDisconnect

from twincore.errors import Invalid, TooLarge
from twincore.wire.fields import MAX_BODY_BYTES
from twincore.wire.routes import Route


def declared_size(request: Request) -> int | None:
    size = request.headers.get("content-length", "")
    return int(size) if size.isdecimal() and len(size) < 30 else None


async def read_body(
    request: Request, limit: int = MAX_BODY_BYTES, on_size: Callable[[int], None] = lambda _: None
) -> bytes:
    """`on_size` is told each time that the body turns out to be larger, and may refuse it."""
    known = 0

    def grow(size: int) -> None:
        nonlocal known
        if size > limit:
            raise TooLarge(f"A request may be at most {limit:,} bytes.")
        if size > known:
            on_size(known := size)

    grow(declared_size(request) or 0)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            grow(len(body))
    except ClientDisconnect:
        raise Invalid("request: the body was cut short") from None
    return bytes(body)


def fields_of(route: Route[Any, Any], request: Request, body: bytes) -> object:
    query = request.query_params.multi_items()
    if route.has_body and query:
        raise Invalid("request: give the fields in the JSON body, not in the URL")
    if not route.has_body and body.strip() not in (b"", b"{}"):
        raise Invalid("request: takes no body")
    fields = _from_json(body) if route.has_body else _from_query(route, query)
    if not isinstance(fields, dict):
        return fields
    if "id" in fields and request.path_params:
        raise Invalid("id: unknown field")
    return {**fields, **request.path_params}


def _from_json(body: bytes) -> object:
    if not body.strip():
        return {}
    try:
        return json.loads(body, object_pairs_hook=_once_each, parse_constant=_no_constant)
    except json.JSONDecodeError as error:
        cause = f"is not JSON (line {error.lineno}, column {error.colno})"
    except UnicodeDecodeError:
        cause = "is not UTF-8"
    except RecursionError:
        cause = "is nested too deeply"
    except ValueError:
        cause = "has a number that is too long"
    raise Invalid(f"request: the body {cause}")


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise Invalid("request: a field is given twice")
    return fields


def _no_constant(name: str) -> NoReturn:
    raise Invalid("request: NaN and Infinity are not JSON")


def _from_query(route: Route[Any, Any], query: list[tuple[str, str]]) -> dict[str, Any]:
    fields = _once_each(query)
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
