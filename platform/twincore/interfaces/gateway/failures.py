"""Errors in OpenAI's shape, which its clients parse."""

import json
import re
from typing import Any

from fastapi import Response

from twincore.errors import Invalid, TwincoreError
from twincore.interfaces.api import problems
from twincore.interfaces.gateway.events import parsed

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_FIELD = re.compile(r"([\w.-]+): ")
_LONGEST_QUOTE = 500


class NoUpstream(TwincoreError):
    status = 501
    code = "no_upstream"


def described(status: int, message: str, code: str, param: str | None = None) -> dict[str, Any]:
    kind = _TYPES.get(status, "invalid_request_error" if status < 500 else "server_error")
    return {"message": message, "type": kind, "param": param, "code": code}


def of(error: TwincoreError) -> Response:
    is_invalid = isinstance(error, Invalid)
    status, field = 400 if is_invalid else error.status, is_invalid and _FIELD.match(str(error))
    headers = problems.headers_of(error)
    if isinstance(error, NoUpstream) or error.code == "erased":
        # OpenAI's clients would send it again, and after an erasure that would store it.
        headers["X-Should-Retry"] = "false"
    body = described(status, str(error), error.code, field[1] if field else None)
    return _response(status, {"error": body}, headers)


def of_upstream(status: int, body: bytes, key: str | None, headers: dict[str, str]) -> Response:
    """The upstream's own error and status, without the operator's key."""
    text = body.decode(errors="replace")
    text = text.replace(key, "[key]") if key else text
    if status == 401:
        # Its message may quote a part of the key, and would read as if the caller's were wrong.
        message = "The upstream refused the operator's key. Check TWINCORE_UPSTREAM_KEY."
        return _response(status, {"error": described(status, message, "upstream_key")}, headers)
    if status < 400:
        message = f"The upstream answered {status}. Check TWINCORE_UPSTREAM_URL."
        return _response(502, {"error": described(502, message, "upstream_failed")}, headers)
    if isinstance((given := parsed(text) or {}).get("error"), dict):
        return _response(status, given, headers)
    message = f"The upstream answered {status}: {text[:_LONGEST_QUOTE]}"
    return _response(status, {"error": described(status, message, "upstream_error")}, headers)


def _response(status: int, body: object, headers: dict[str, str]) -> Response:
    return Response(json.dumps(body), status, headers, "application/json")
