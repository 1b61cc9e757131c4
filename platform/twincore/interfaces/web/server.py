"""Serving: the API on TCP, and the same routes for the operator on a private socket."""

import shutil
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

import uvicorn
from fastapi import FastAPI

from twincore.errors import SetupError
from twincore.interfaces.stopping import DEADLINE_SECONDS, Stopping
from twincore.storage.directory import SOCKET

# The rest of the time to stop in is for closing the stores.
_GRACE_SECONDS = DEADLINE_SECONDS - 8
# A socket's path holds about a hundred bytes on every system.
_LONGEST_PATH = 100


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise SetupError(
            f"Cannot listen on {host} port {port}: {getattr(error, 'strerror', error)}",
            code="address_unusable",
        ) from None
    # asyncio sets this only on sockets made for IPPROTO_TCP. Without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


@contextmanager
def operator_socket(data: Path) -> Iterator[socket.socket]:
    """Call this as the directory's owner. With a long path, the directory holds a link."""
    link = path = data / SOCKET
    link.unlink(missing_ok=True)
    if len(bytes(path)) > _LONGEST_PATH:
        path = Path(tempfile.mkdtemp(prefix="twincore-")) / SOCKET
        link.symlink_to(path)
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(path))
            path.chmod(0o600)  # nothing can connect before `listen`
            listener.listen(128)
            yield listener
    finally:
        link.unlink(missing_ok=True)
        if path != link:
            shutil.rmtree(path.parent, ignore_errors=True)


def _config(app: FastAPI) -> uvicorn.Config:
    # No access log: a path may hold whatever a caller typed.
    return uvicorn.Config(
        app,
        access_log=False,
        log_config=None,
        log_level="warning",
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )


def run(app: FastAPI, listener: socket.socket, stopping: Stopping) -> None:
    """Serve until SIGINT or SIGTERM, and answer the requests under way."""

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            stopping.begin()
            super().handle_exit(sig, frame)

    Server(_config(app)).run([listener])


@contextmanager
def in_background(app: FastAPI, listener: socket.socket) -> Iterator[None]:
    server = uvicorn.Server(_config(app))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
