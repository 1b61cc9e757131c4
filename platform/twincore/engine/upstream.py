"""The one client for an OpenAI-compatible endpoint. The gateway and fact extraction both use it."""

import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import TYPE_CHECKING

import anyio

from twincore.errors import SetupError, Unavailable

# Every start imports this module, and few call an endpoint. httpx takes a tenth of a second.
if TYPE_CHECKING:
    import httpx

CHAT, RESPONSES = "/chat/completions", "/responses"
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 5


class UpstreamFailed(Unavailable):
    """No whole answer came. The message never holds the URL, which may hold a secret."""

    status = 502
    code = "upstream_failed"


class UpstreamSilent(UpstreamFailed):
    status = 504
    code = "upstream_timeout"


class AnswerTooLong(UpstreamFailed):
    pass


class Answer:
    """A status and headers. The body is still to be read."""

    def __init__(self, response: "httpx.Response") -> None:
        self._response = response
        self.status = response.status_code
        self.headers = response.headers

    @property
    def retry_after(self) -> float | None:
        """In seconds. RFC 9110 lets it be given as a number or as a date."""
        given = self.headers.get("retry-after", "").strip()
        if given.isdecimal():
            return float(given)
        with suppress(ValueError, TypeError, OverflowError):
            return (parsedate_to_datetime(given) - datetime.now(UTC)).total_seconds()
        return None

    async def chunks(self, limit: int) -> AsyncIterator[bytes]:
        """Raises `UpstreamFailed` if the body breaks off, stalls or passes `limit` bytes."""
        with _failures():
            async for chunk in self._response.aiter_bytes():
                if (limit := limit - len(chunk)) < 0:
                    raise AnswerTooLong("The upstream's answer is too long.")
                yield chunk

    async def read(self, limit: int) -> bytes:
        return b"".join([chunk async for chunk in self.chunks(limit)])


class Upstream:
    """It sends no header but its own key, follows no redirect, and uses no proxy.

    `setting` names the variable that gave `url`. `seconds` is the longest silence to wait out.
    Its connections belong to one event loop.
    """

    def __init__(self, setting: str, url: str, key: str | None, seconds: float) -> None:
        import httpx

        try:
            self._base = httpx.URL(url)
        except httpx.InvalidURL:
            self._base = httpx.URL()
        if self._base.scheme not in ("http", "https") or not self._base.host:
            raise SetupError(f"{setting} must be an http or https URL.", code="bad_setting")
        if key and not (key.isascii() and key.isprintable()):
            raise SetupError(f"The key for {setting} must be printable ASCII.", code="bad_setting")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._timeout = httpx.Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))

    @property
    def name(self) -> str:
        """The host and port, for the ledger. The rest of the URL may hold a secret."""
        return self._base.netloc.decode()

    @cached_property
    def _http(self) -> "httpx.AsyncClient":
        import httpx

        try:
            # The transport reads SSL_CERT_FILE, and a client that is given one reads no proxy.
            # With a bound on connections, slow answers would keep other requests waiting.
            transport = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_keepalive_connections=20))
        except (OSError, ssl.SSLError):
            message = "SSL_CERT_FILE names no file of certificates."
            raise SetupError(message, code="bad_setting") from None
        return httpx.AsyncClient(transport=transport, timeout=self._timeout)

    @asynccontextmanager
    async def send(self, path: str, body: object = None) -> AsyncIterator[Answer]:
        """POST `body` as JSON, or GET with none. Leaving the block hangs up."""
        import httpx

        base = self._base.raw_path.decode().partition("?")[0].rstrip("/").removesuffix(CHAT)
        url = self._base.copy_with(path=base + path)
        # Not built by the client, which would add the cookies that another user's call was given.
        method = "GET" if body is None else "POST"
        request = httpx.Request(method, url, headers=self._headers, json=body)
        with _failures():
            response = await self._http.send(request, stream=True)
        try:
            yield Answer(response)
        finally:
            with anyio.move_on_after(_CLOSE_SECONDS, shield=True):
                await response.aclose()

    async def aclose(self) -> None:
        if http := vars(self).pop("_http", None):
            await http.aclose()


@contextmanager
def _failures() -> Iterator[None]:
    import httpx

    try:
        yield
    except httpx.ReadTimeout:
        raise UpstreamSilent("The upstream did not answer in time.") from None
    except httpx.HTTPError as error:
        raise UpstreamFailed(f"The call to the upstream failed: {type(error).__name__}.") from None
