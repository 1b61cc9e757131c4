"""A service over HTTP."""

import json
import math
import random
import secrets
import time
from pathlib import Path
from typing import Any, cast
from urllib.parse import quote

import httpx

from twincore import errors
from twincore.errors import Invalid, NotFound, RateLimited, TooLarge, TwincoreError, Unavailable
from twincore.schemas import routes
from twincore.schemas.agents import Agent
from twincore.schemas.fields import MAX_BODY_BYTES, Answer, parse
from twincore.schemas.routes import Asked, Given, Route

TENANT_HEADER = "Twincore-Tenant"
# `Authorization: Agent USER:KEY`. A server that cannot confine an agent refuses this scheme, where
# it would ignore a header of its own.
AGENT_SCHEME = "agent"
_LONGEST_PAUSE = 30
# The server drops a connection after five idle seconds, and a request must not cross with that.
_POOL = httpx.Limits(max_connections=100, keepalive_expiry=3)
_BY_STATUS = {
    kind.status: kind
    for kind in (
        errors.Unauthorized,
        errors.Forbidden,
        NotFound,
        errors.Conflict,
        TooLarge,
        Invalid,
    )
}


class Remote:
    def __init__(self, http: httpx.Client, retries: int) -> None:
        self._http = http
        self._retries = retries

    @classmethod
    def at(
        cls, url: str, key: str, timeout: float | None, retries: int, tenant: str | None = None
    ) -> "Remote":
        try:
            address = httpx.URL(url)
        except (httpx.InvalidURL, TypeError):
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise Invalid("url: must be like http://127.0.0.1:8750. Give it, or set TWINCORE_URL")
        if address.userinfo or address.query:  # httpx would send a password in place of the key
            raise Invalid("url: must have no user name, password or query")
        if timeout is not None and not (type(timeout) in (int, float) and 0 < timeout < math.inf):
            raise Invalid("timeout: must be a number of seconds above zero, or None")
        if type(retries) is not int or retries < 0:
            raise Invalid("retries: must be a whole number, zero or more")
        headers = {**_bearer(key), **_naming(tenant)}
        http = httpx.Client(base_url=address, headers=headers, timeout=timeout, limits=_POOL)
        return cls(http, retries)

    @classmethod
    def on_socket(cls, path: Path, tenant: str | None, key: str | None) -> "Remote":
        """The operator's way in to a running server."""
        headers = {**(_bearer(key) if key else {}), **_naming(tenant)}
        transport = httpx.HTTPTransport(uds=str(path), limits=_POOL)
        http = httpx.Client(
            base_url="http://operator", headers=headers, transport=transport, timeout=None
        )
        return cls(http, retries=0)

    def call(
        self, route: Route[Asked, Given], payload: object, agent: Agent | None = None
    ) -> Given:
        fields = parse(route.request, payload).model_dump(mode="json", exclude_unset=True)
        repeatable = _make_repeatable(route, fields) if self._retries else False
        request = self._request(route, fields)
        # A framework has the roles of the key that its program was given.
        if agent and not agent.framework:
            key = request.headers.get("Authorization", "").removeprefix("Bearer ")
            user = quote(agent.user_id or "", safe="")
            request.headers["Authorization"] = f"{AGENT_SCHEME} {user}:{key}"
        deadline = time.monotonic() + (self._http.timeout.read or math.inf)
        retried = 0
        while True:
            try:
                return self._send(route, request)
            except RateLimited as error:
                pause: float = error.retry_after
                if error.code == "overloaded" and self._retries:
                    # Nothing was carried out, so waiting for room uses up time and not retries.
                    if time.monotonic() + pause > deadline:
                        raise
                elif pause > _LONGEST_PAUSE or (retried := retried + 1) > self._retries:
                    raise
            except Unavailable as error:
                # A request that never connected cannot have been carried out.
                is_safe = error.code != "closed" and (repeatable or error.code == "unreachable")
                if not is_safe or retried == self._retries:
                    raise
                pause = min(_LONGEST_PAUSE, random.uniform(0.1, 0.3) * 2 ** min(retried, 10))
                retried += 1
            time.sleep(pause)

    def _request(self, route: Route[Any, Any], fields: dict[str, Any]) -> httpx.Request:
        path = route.path
        if "{id}" in path:
            # An id is one word. Anything else could name another route, or put text in a URL.
            if not (fields["id"].isascii() and fields["id"].isalnum()):
                raise NotFound("Nothing has this id.")
            path = path.format(id=fields.pop("id"))
        if not route.has_body:
            return self._http.build_request(route.method, path, params=fields)
        content = json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()
        if len(content) > MAX_BODY_BYTES:
            raise TooLarge(f"A request may be at most {MAX_BODY_BYTES:,} bytes.")
        headers = {"Content-Type": "application/json"}
        return self._http.build_request(route.method, path, content=content, headers=headers)

    def _send(self, route: Route[Asked, Given], request: httpx.Request) -> Given:
        if self._http.is_closed:
            raise Unavailable("This Twincore has been closed.", code="closed")
        try:
            response = self._http.send(request)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout):
            raise Unavailable("The server cannot be reached.", code="unreachable") from None
        except httpx.TimeoutException:
            raise Unavailable("The server did not answer in time.", code="timeout") from None
        except httpx.HTTPError as error:
            raise Unavailable(f"The connection failed: {type(error).__name__}.") from None
        if not response.is_success:
            raise _error(response)
        answer: Any = route.answer
        try:
            # Another server's 200 must not pass for a deletion.
            if response.status_code != route.status:
                raise ValueError
            if answer is str or response.status_code == 204:
                return cast(Given, response.text or None)
            if isinstance(answer, type) and issubclass(answer, Answer):
                return cast(Given, answer.model_validate_json(response.content))
            return cast(Given, response.json())
        except ValueError:
            raise Unavailable("The answer is not a Twincore server's.", code="bad_answer") from None

    def close(self) -> None:
        self._http.close()


def _naming(tenant: str | None) -> dict[str, str]:
    return {TENANT_HEADER: quote(tenant, errors="replace")} if tenant else {}


def _bearer(key: str) -> dict[str, str]:
    key = key.strip() if isinstance(key, str) else ""
    if not key or not key.isascii() or not key.isprintable():
        raise errors.Unauthorized(
            "An API key is needed. It starts with twc_. Give it, or set TWINCORE_KEY."
        )
    return {"Authorization": f"Bearer {key}"}


def _make_repeatable(route: Route[Any, Any], fields: dict[str, Any]) -> bool:
    """Give each write an idempotency key, and say whether sending twice is now safe."""
    if route not in (routes.WRITE, routes.BATCH):
        return route.reads_only
    for write in fields["items"] if route is routes.BATCH else [fields]:
        write.setdefault("idempotency_key", secrets.token_hex(16))
    return True


def _error(response: httpx.Response) -> TwincoreError:
    status = response.status_code
    try:
        problem = response.json()
        message, code = str(problem["detail"]), str(problem["code"])
    except (ValueError, KeyError, TypeError):
        message, code = f"The server answered {status}, and not as Twincore does.", "bad_answer"
        # A proxy's 404 says nothing about a memory.
        if status not in (401, 403, 413, 429):
            return Unavailable(message, code=code)
    as_agent = response.request.headers.get("Authorization", "").startswith(AGENT_SCHEME)
    if as_agent and message.startswith("Send an API key"):
        message = "The server is too old to confine an agent to one user. Upgrade it."
    if status == RateLimited.status:
        wait = response.headers.get("Retry-After", "")
        return RateLimited(message, code=code, retry_after=int(wait) if wait.isdecimal() else 1)
    return _BY_STATUS.get(status, Unavailable if status > 500 else TwincoreError)(
        message, code=code
    )
