"""Send a cleared request upstream, and relay the filled reply. Waiting holds no thread."""

import json
from functools import partial

import anyio
from fastapi import Response
from starlette.types import Receive, Scope, Send

from twincore.engine import upstream
from twincore.engine.upstream import Answer, Upstream, UpstreamFailed
from twincore.errors import TwincoreError
from twincore.interfaces.api.problems import PRIVATE
from twincore.interfaces.api.threads import Threads
from twincore.interfaces.gateway import failures
from twincore.interfaces.gateway.call import Call
from twincore.interfaces.gateway.chat import ChatReply
from twincore.interfaces.gateway.events import Event, EventReader, parsed
from twincore.interfaces.gateway.reply import Reply
from twincore.interfaces.gateway.responses import ResponsesReply
from twincore.schemas.gateway import Api

PATHS: dict[Api, str] = {"chat": upstream.CHAT, "responses": upstream.RESPONSES}
_REPLIES: dict[Api, type[ChatReply | ResponsesReply]] = {
    "chat": ChatReply,
    "responses": ResponsesReply,
}
_PASSED_ON = ("retry-after", "x-ratelimit-", "x-should-retry", "openai-processing-ms")
_WHOLE_BYTES, _ERROR_BYTES = 32 * 2**20, 2**20
# A stream spends some hundred bytes on each word.
_STREAM_BYTES = 256 * 2**20


class Relay:
    """An ASGI response. If the client hangs up, so does it, and the upstream stops writing."""

    def __init__(self, call: Call, to: Upstream, key: str | None, threads: Threads) -> None:
        self._call, self._upstream, self._key, self._threads = call, to, key, threads
        self._reply: Reply = _REPLIES[call.sending.api](call.sending.body, call.value_at)
        self._is_owed = False  # whether the turn is still to be remembered

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def hang_up_with_the_client() -> None:
            await receive()
            tasks.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(hang_up_with_the_client)
                if response := await self._exchange(send):
                    response.headers.update(PRIVATE)
                    await response(scope, receive, send)
                tasks.cancel_scope.cancel()
        finally:
            await self._remember()

    async def _exchange(self, send: Send) -> Response | None:
        """The answer, unless it has been streamed."""
        body = self._call.cleared.body
        try:
            async with self._upstream.send(PATHS[self._call.sending.api], body) as answer:
                headers = {k: v for k, v in answer.headers.items() if k.startswith(_PASSED_ON)}
                if answer.status >= 300:
                    error = await answer.read(_ERROR_BYTES)
                    return failures.of_upstream(answer.status, error, self._key, headers)
                form = answer.headers.get("content-type", "")
                if "event-stream" in form or (body.get("stream") and "/json" not in form):
                    await self._stream(answer, headers, send)
                    return None
                whole = await answer.read(_WHOLE_BYTES)
            filled = await self._threads.run("other", partial(self._fill_whole, whole))
        except TwincoreError as error:
            return failures.of(error)
        if not await self._remember():
            headers["Twincore-Remembered"] = "false"
        return Response(filled, answer.status, headers, "application/json")

    def _fill_whole(self, whole: bytes) -> str:
        if (body := parsed(whole)) is None:
            raise UpstreamFailed("The upstream's answer is not JSON. Check TWINCORE_UPSTREAM_URL.")
        self._reply.whole(body)
        self._is_owed = not body.get("error")
        return json.dumps(body)

    async def _stream(self, answer: Answer, headers: dict[str, str], send: Send) -> None:
        async def write(events: list[Event]) -> None:
            if data := b"".join(event.encode() for event in events):
                await send({"type": "http.response.body", "body": data, "more_body": True})

        async def relay(events: list[Event]) -> bool:
            """Whether the reply has ended. It is remembered before the client learns that."""
            filled = await self._threads.run("other", partial(self._fill, events)) if events else []
            end = next((n for n, event in enumerate(filled) if reply.is_last(event)), len(filled))
            await write(filled[:end])
            if filled[end:]:
                await self._remember()
                await write(filled[end:])
            return bool(filled[end:])

        # The last of these asks nginx not to buffer.
        headers |= PRIVATE | {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        await send({"type": "http.response.start", "status": answer.status, "headers": raw})
        reader, reply, ended, self._is_owed = EventReader(), self._reply, False, True
        try:
            async for chunk in answer.chunks(_STREAM_BYTES):
                ended |= await relay(reader.feed(chunk))
            ended |= await relay(reader.finish())
            if not (ended or reply.is_whole):
                raise UpstreamFailed("The upstream's answer broke off.")
            await write(reply.flush())
        except UpstreamFailed as error:
            failure = failures.described(error.status, str(error), error.code)
            await write([] if ended else [*reply.flush(), reply.failure(failure)])
        await self._remember()
        await send({"type": "http.response.body"})

    def _fill(self, events: list[Event]) -> list[Event]:
        return [filled for event in events for filled in self._reply.take(event)]

    async def _remember(self) -> bool:
        """Half a reply is not remembered, but the turn that it began to answer is."""
        if not self._is_owed:
            return False
        self._is_owed = False
        said = "".join(self._reply.said) if self._reply.is_whole else ""
        with anyio.CancelScope(shield=True):
            is_stored = await self._threads.run("other", partial(self._call.remember, said))
        return is_stored
