"""One user's tools on stdio, for as long as a desktop client runs."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial

from twincore.errors import TwincoreError, Unavailable
from twincore.interfaces.client.local import Local
from twincore.interfaces.client.transport import Transport
from twincore.interfaces.mcp.tools import ToolContext
from twincore.schemas.agents import Agent
from twincore.schemas.facts import UserRead
from twincore.schemas.routes import Asked, Given, Route


class Connection:
    """A way to the service that outlasts the directory's owner.

    When this process is the owner, it does what a server would for the others: it runs the jobs,
    and answers commands and other MCP clients on the operator's socket.
    """

    def __init__(self, connect: Callable[[], AbstractContextManager[Transport]]) -> None:
        self._connect = connect
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._closed = False
        self._transport = self._stack.enter_context(connect())
        self._hosting = False

    def ready(self, lost: Transport | None = None) -> Transport:
        with self._lock:
            if self._closed:
                raise Unavailable("The MCP server is stopping.", code="closed")
            if lost is self._transport:
                self._transport = self._stack.enter_context(self._connect())
            if isinstance(self._transport, Local) and not self._hosting:
                self._host(self._transport)
                self._hosting = True
            return self._transport

    def _host(self, local: Local) -> None:
        from twincore.interfaces.web import server
        from twincore.interfaces.web.app import create_app

        runtime, service = local.runtime, local.runtime.service
        with ExitStack() as stack:
            private = stack.enter_context(server.operator_socket(service.settings.data))
            runtime.warm()
            runtime.start_jobs()
            stack.enter_context(server.in_background(create_app(service, operator=True), private))
            self._stack.push(stack.pop_all())

    def call(
        self, route: Route[Asked, Given], payload: object, agent: Agent | None = None
    ) -> Given:
        transport = self.ready()
        try:
            return transport.call(route, payload, agent)
        except Unavailable as error:
            if error.code != "unreachable":  # only then is it sure that nothing was carried out
                raise
        return self.ready(lost=transport).call(route, payload, agent)

    def stop(self) -> None:
        if isinstance(self._transport, Local):
            self._transport.runtime.service.admission.stop()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._stack.close()


def serve(connection: Connection, settings: UserRead) -> None:
    """Return when the client closes stdin."""
    from twincore.interfaces.mcp import server

    context = ToolContext(partial(connection.call, agent=Agent(settings.user_id)), settings)
    ended: Future[None] = Future()

    def warm() -> None:
        with suppress(TwincoreError):  # the first call meets it again, and reports it
            connection.ready()

    def run() -> None:
        try:
            ended.set_result(asyncio.run(server.over_stdio(context)))
        except BaseException as error:  # noqa: BLE001 - raised again below
            ended.set_exception(error)

    # Clients wait only so long for a greeting, so the models load meanwhile. And a read of stdin
    # cannot be cancelled, so the main thread stays free for signals.
    for job in (warm, run):
        threading.Thread(target=job, daemon=True).start()
    ended.result()
