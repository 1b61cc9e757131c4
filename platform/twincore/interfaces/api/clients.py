"""Tell the service about the connection behind each request, and when it has closed."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twincore.engine.admission import CLIENT, Client
from twincore.storage.connections import REFUSABLE


class Clients:
    """With `may_wait`, as on the operator's socket, a request waits instead of being refused."""

    def __init__(self, app: ASGIApp, *, may_wait: bool) -> None:
        self._app = app
        self._may_wait = may_wait

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        client = Client(self._may_wait)
        watch: asyncio.Task[Message] | None = None

        async def until_closed() -> Message:
            message = await receive()
            client.gone = True
            return message

        async def watched() -> Message:
            """After the body, the only message left is that the connection has closed."""
            nonlocal watch
            if watch:
                return await asyncio.shield(watch)
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body"):
                watch = asyncio.create_task(until_closed())
            return message

        token, refusable = CLIENT.set(client), REFUSABLE.set(not self._may_wait)
        try:
            await self._app(scope, watched, send)
        finally:
            CLIENT.reset(token)
            REFUSABLE.reset(refusable)
            client.gone = True
            if watch:
                watch.cancel()
