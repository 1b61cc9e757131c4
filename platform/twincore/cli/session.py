"""The options that every command takes, and how a command reaches the service."""

import inspect
import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from twincore.cli import output
from twincore.errors import SetupError, TwincoreError, Unavailable
from twincore.interfaces.client.transport import Transport
from twincore.schemas.admin import Done
from twincore.schemas.routes import Asked, Given, Route
from twincore.settings import Settings, require_supported_platform

if TYPE_CHECKING:
    from twincore.interfaces.client.local import Local

Data = Annotated[
    Path | None,
    typer.Option("--data", metavar="DIR", help="The data directory. Also TWINCORE_DATA."),
]
Tenant = Annotated[str | None, typer.Option("--tenant", help="The tenant, if not the default.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
User = Annotated[str | None, typer.Option("--user", metavar="ID", help="The user's id.")]

# Another command may be about to finish, or a server to start.
_WAIT_SECONDS = 8


@dataclass(frozen=True)
class Session:
    data: Path | None = None
    tenant: str | None = None
    json: bool = False

    @property
    def settings(self) -> Settings:
        return Settings.load(self.data)

    @property
    def would_upgrade(self) -> bool:
        if os.environ.get("TWINCORE_URL") or self.settings.server:
            return False
        from twincore.storage.directory import awaits_upgrade

        return awaits_upgrade(self.settings.data)

    def call(
        self, route: Route[Asked, Given], payload: object = None, *, models: bool = False
    ) -> Given:
        with self.connect(models=models) as transport:
            return transport.call(route, payload or {})

    @contextmanager
    def connect(self, *, models: bool = False, create: bool = False) -> Iterator[Transport]:
        """The server at TWINCORE_URL, or the one that owns the directory, or the directory."""
        from twincore.interfaces.client.remote import Remote
        from twincore.storage.directory import SOCKET

        url, key = os.environ.get("TWINCORE_URL"), os.environ.get("TWINCORE_KEY")
        deadline = time.monotonic() + _WAIT_SECONDS
        if url and self.data:
            raise typer.BadParameter("--data names a directory, but TWINCORE_URL names a server")
        if self.tenant == "":
            raise typer.BadParameter("--tenant is empty")
        transport: Remote | Local | None = None
        if url:
            transport = Remote.at(url, key or "", None, retries=2, tenant=self.tenant)
        while transport is None:
            path = (self.settings.data / SOCKET).resolve()
            try:
                if not self.settings.server and _answers(path):
                    transport = Remote.on_socket(path, self.tenant, key)
                else:
                    transport = self._own(key, create=create)
            except SetupError as error:
                if error.code != "directory_in_use" or time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
        with closing(transport):
            if models and not isinstance(transport, Remote):
                with self.progress("Indexing") as advance:
                    transport.runtime.warm(advance, lasting=False)
            yield transport

    def _own(self, key: str | None, *, create: bool) -> "Local":
        from twincore.interfaces.client.local import Local
        from twincore.operations.runtime import Runtime

        # A mistyped path must not become a new, empty deployment in which nobody has data.
        data = self.settings.data
        create = create or (not self.settings.server and data.is_dir() and not any(data.iterdir()))
        return Local(Runtime(self.settings, create=create), self.tenant, key)

    def show(self, value: object, for_people: Callable[[], object] | str) -> None:
        if self.json:
            output.json_line(value)
        elif isinstance(for_people, str):
            output.say(for_people)
        else:
            for_people()

    def table(
        self, value: object, columns: Sequence[str], rows: Iterable[Any], empty: str = "None."
    ) -> None:
        self.show(value, lambda: output.table(columns, rows, empty))

    def fields(self, value: object, /, **shown: object) -> None:
        self.show(value, lambda: output.fields(**shown))

    def done(self, done: Done) -> None:
        self.show(done, done.message)

    def progress(self, label: str) -> AbstractContextManager[Callable[[int, int], None]]:
        return output.progress(label, hidden=self.json)


def _answers(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        try:
            probe.connect(str(path))
        except OSError:
            return False
    return True


def command(
    app: typer.Typer, name: str | None = None, *, local: bool = False
) -> Callable[[Callable[..., None]], None]:
    """Register a function whose first parameter is a `Session`.

    A `local` one always runs the service itself, so the platform is checked before its imports.
    """

    def register(function: Callable[..., None]) -> None:
        @wraps(function)
        def run(
            _context: typer.Context, _data: Data, _tenant: Tenant, _json: Json, **arguments: Any
        ) -> None:
            outer: Session = _context.obj or Session()
            session = Session(_data or outer.data, _tenant or outer.tenant, _json or outer.json)
            try:
                if local:
                    require_supported_platform()
                function(session, **arguments)
            except TwincoreError as error:
                output.complain(str(error))
                # 1: refused, or a check failed. 2: it could not be tried.
                untried = isinstance(error, SetupError | Unavailable)
                raise typer.Exit(2 if untried and error.code != "ledger_tampered" else 1) from None

        keyword = inspect.Parameter.KEYWORD_ONLY
        _, *own = inspect.signature(function).parameters.values()
        parameters = [
            *own,
            inspect.Parameter("_context", keyword, annotation=typer.Context),
            inspect.Parameter("_data", keyword, default=None, annotation=Data),
            inspect.Parameter("_tenant", keyword, default=None, annotation=Tenant),
            inspect.Parameter("_json", keyword, default=False, annotation=Json),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app.command(name)(run)

    return register
