"""POST a note to someone outside, who may be slow, silent or endless."""

import threading
import time
from concurrent.futures import Future
from typing import NamedTuple

SECONDS = 10.0
# Room for the 16 signatures of 5 kB that c2sp.org/signed-note tells a verifier to expect.
_MOST_BYTES = 2**17


class Undelivered(Exception):
    """The message gives the cause, and never the URL, which may hold a secret."""


class Reply(NamedTuple):
    status: int
    text: str


def deadline() -> float:
    return time.monotonic() + SECONDS


def post(url: str, text: str, until: float) -> Reply:
    """Raises `Undelivered` if there is no whole answer by `until`, which is from `deadline`."""
    reply: Future[Reply] = Future()

    def send() -> None:
        try:
            reply.set_result(_exchange(url, text, until))
        except Exception as error:  # noqa: BLE001 - its message may hold the URL's secret
            reply.set_exception(Undelivered(type(error).__name__))

    # httpx limits each read and not their sum, nor the lookup of a name.
    threading.Thread(target=send, name="twincore-post", daemon=True).start()
    try:
        return reply.result(until - time.monotonic())
    except TimeoutError:
        raise Undelivered(f"no answer in {SECONDS:g} seconds") from None


def _exchange(url: str, text: str, until: float) -> Reply:
    import httpx

    headers = {"Content-Type": "text/plain; charset=utf-8", "Accept-Encoding": "identity"}
    body = b""
    with httpx.stream("POST", url, content=text, headers=headers, timeout=SECONDS) as answer:
        for chunk in answer.iter_raw():
            body += chunk
            if len(body) > _MOST_BYTES:
                break
            if time.monotonic() > until:
                raise TimeoutError
    return Reply(answer.status_code, body[:_MOST_BYTES].decode(errors="replace"))
