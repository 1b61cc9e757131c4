"""Locks for long work, which nobody waits for. All of a process's share one connection."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

import sqlalchemy as sa

from twincore.errors import Unavailable
from twincore.storage import postgres_driver as driver


class Claims:
    def __init__(self, connect: Callable[[], AbstractContextManager[sa.Connection]]) -> None:
        self._connect = connect
        self._lock = threading.Lock()
        self._held: set[str] = set()
        self._stack = ExitStack()
        self._connection: sa.Connection | None = None

    @contextmanager
    def hold(self, name: str) -> Iterator[bool]:
        """False if it is held already. A lost connection frees it early, as it does any lock."""
        with self._lock:
            if is_ours := name not in self._held and self._ask("pg_try_advisory_lock", name):
                self._held.add(name)
            self._close_if_unused()
        try:
            yield is_ours
        finally:
            if is_ours:
                with self._lock, suppress(Unavailable):
                    self._held.remove(name)
                    self._ask("pg_advisory_unlock", name)
                    self._close_if_unused()

    def _ask(self, function: str, name: str) -> bool:
        self._connection = self._connection or self._stack.enter_context(self._connect())
        query = sa.text(f"SELECT {function}({driver.lock_id(name)})")
        try:
            return bool(self._connection.scalar(query))
        except sa.exc.DBAPIError as error:
            # It must not go back to the pool with a lock.
            self._connection.invalidate()
            self._connection = None
            self._stack.close()
            cause = driver.cause_of(error)
            raise Unavailable(f"A lock failed: {cause}", code="storage_failed") from None

    def _close_if_unused(self) -> None:
        if not self._held:
            self._connection = None
            self._stack.close()
