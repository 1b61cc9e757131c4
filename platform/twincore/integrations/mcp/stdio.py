"""One user's tools on stdio, for as long as a desktop client runs."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, suppress

from twincore.client.local import Local
from twincore.client.transport import Transport
from twincore.errors import NotFound, TwincoreError, Unavailable
from twincore.integrations.mcp.tools import Seat
from twincore.wire import routes
from twincore.wire.context import Context
from twincore.wire.fields import ById, parse
from twincore.wire.layers import Fact, Look
from twincore.wire.memories import Recalled, Written
from twincore.wire.routes import Asked, Given, Route


class Line:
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
        from twincore.api import server
        from twincore.api.app import create_app

        runtime, service = local.runtime, local.runtime.service
        with ExitStack() as stack:
            private = stack.enter_context(server.operator_socket(service.settings.data))
            runtime.warm()
            runtime.start_jobs()
            stack.enter_context(server.in_background(create_app(service, operator=True), private))
            self._stack.push(stack.pop_all())

    def call(self, route: Route[Asked, Given], payload: object) -> Given:
        transport = self.ready()
        try:
            return transport.call(route, payload)
        except Unavailable as error:
            if error.code != "unreachable":  # only then is it sure that nothing was carried out
                raise
        return self.ready(lost=transport).call(route, payload)

    def stop(self) -> None:
        if isinstance(self._transport, Local):
            self._transport.runtime.service.admission.stop()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._stack.close()


class _Confined:
    """Deletes only what it has itself shown of this user's.

    A deletion names no user, and the operator or an unbound key could delete anyone's memory.
    """

    def __init__(self, line: Line) -> None:
        self._line = line
        self._shown: set[str] = set()

    def call(self, route: Route[Asked, Given], payload: object) -> Given:
        if route is routes.DELETE and parse(ById, payload).id not in self._shown:
            raise NotFound(
                "This id is not among the user's memories shown so far. Recall it first."
            )
        answer = self._line.call(route, payload)
        self._shown.update(_users_own(answer))
        return answer


def _users_own(answer: object) -> Iterator[str]:
    match answer:
        case Written(id=str(id), core="user") | Fact(id=id):
            yield id
        case Recalled():
            yield from (hit.id for hit in answer if hit.core == "user")
        case Context():
            # A citation does not name its core, and of its kinds only a fact is surely a user's.
            yield from (
                id for cited in answer.citations if cited.kind == "fact" for id in cited.ids
            )


def serve(line: Line, settings: Look) -> None:
    """Return when the client closes stdin."""
    from twincore.integrations.mcp import server

    seat = Seat(_Confined(line).call, settings.user_id, settings.purpose, settings.reveal)
    ended: Future[None] = Future()

    def warm() -> None:
        with suppress(TwincoreError):  # the first call meets it again, and reports it
            line.ready()

    def run() -> None:
        try:
            ended.set_result(asyncio.run(server.over_stdio(seat)))
        except BaseException as error:  # noqa: BLE001 - raised again below
            ended.set_exception(error)

    # Clients wait only so long for a greeting, so the models load meanwhile. And a read of stdin
    # cannot be cancelled, so the main thread stays free for signals.
    for job in (warm, run):
        threading.Thread(target=job, daemon=True).start()
    ended.result()
