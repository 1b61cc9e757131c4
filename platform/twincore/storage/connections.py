"""Who may have one of a database's few connections, and how long each waits for one.

A plain cap deadlocks once every holder needs another. So some are kept back:

- One is the writer's, and is not counted here. A process has one writer of a database at a time.
- A thread's first connection leaves two free, and its second leaves one. The thread that holds
  most can therefore always go on. Both databases count, and so does being a writer.
- A thread has one connection for all its advisory locks. It may wait for anything while it holds
  that, so such connections always leave some for queries. No one kind of work takes the last of
  them, so a core that hangs does not stop the other.
"""

import itertools
import threading
from bisect import insort
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from twincore.errors import RateLimited, TwincoreError, Unavailable

_KEPT_FOR_NESTING = 2
_KEPT_FROM_LOCKS = 2
_REFUSED_AFTER_SECONDS = 10.0
# Only a server that stays full, or one that hangs, keeps anyone waiting for this long.
_LONGEST_WAIT_SECONDS = 600.0

# Whether a client can be told to come back later, because nothing that it asked for is done yet.
REFUSABLE: ContextVar[bool] = ContextVar("refusable", default=False)


class Busy(Unavailable):
    """Others kept a lock, or every connection, for longer than this thread would wait."""

    code = "storage_busy"


def insist() -> None:
    """From here on the request waits for connections, since it may have changed something."""
    REFUSABLE.set(False)


def patience() -> float:
    return _REFUSED_AFTER_SECONDS if REFUSABLE.get() else _LONGEST_WAIT_SECONDS


def none_free(database: str) -> TwincoreError:
    """For a wait that has outlasted `patience`."""
    message = f"The {database} database has no connection free."
    if REFUSABLE.get():
        return RateLimited(f"{message} Nothing was stored. Try again shortly.", code="overloaded")
    return Busy(message)


@dataclass
class _Held:
    """What one thread has, in any database."""

    connections: int = 0
    locks: int = 0


class _Threads(threading.local):
    def __init__(self) -> None:
        self.held = _Held()


_THREAD = _Threads()


@contextmanager
def ahead() -> Iterator[None]:
    """Count this thread as holding a connection, so that it passes those that hold none."""
    held = _THREAD.held  # a generator's block can end on another thread
    held.connections += 1
    try:
        yield
    finally:
        held.connections -= 1


@dataclass(order=True)
class _Waiter:
    # Those that others may be waiting for go first, and then the earliest.
    place: tuple[int, bool, int]
    must_leave: int
    locks_of: str | None
    served: threading.Event = field(default_factory=threading.Event)


class Connections:
    """Counts the connections to one database. `most` includes the writer's."""

    def __init__(self, database: str, most: int) -> None:
        self.most = most
        self._database = database
        self._taken = 0
        self._taken_for_locks = Counter[str]()
        self._waiting: list[_Waiter] = []
        self._arrivals = itertools.count()
        self._lock = threading.Lock()

    @contextmanager
    def for_queries(self) -> Iterator[None]:
        must_leave = max(0, _KEPT_FOR_NESTING - _THREAD.held.connections)
        if not self._take(must_leave, patience(), None):
            raise none_free(self._database)
        try:
            with ahead():
                yield
        finally:
            self._give_back(None)

    @contextmanager
    def for_locks(self, seconds: float | None, kind: str) -> Iterator[None]:
        """Raises `Busy` after `seconds`, as the wait for the locks themselves would."""
        held = _THREAD.held
        if not self._take(_KEPT_FOR_NESTING, seconds or patience(), kind):
            if seconds:
                raise Busy(f"Other requests are keeping the {self._database} database busy.")
            raise none_free(self._database)
        held.locks += 1
        try:
            yield
        finally:
            held.locks -= 1
            self._give_back(kind)

    def _take(self, must_leave: int, seconds: float, locks_of: str | None) -> bool:
        with self._lock:
            # Whoever still waits cannot be served, so this passes nobody who could.
            if self._grant(must_leave, locks_of):
                return True
            place = (must_leave, not _THREAD.held.locks, next(self._arrivals))
            insort(self._waiting, waiter := _Waiter(place, must_leave, locks_of))
        try:
            waiter.served.wait(seconds)
        except BaseException:
            if self._stop_waiting(waiter):
                self._give_back(locks_of)
            raise
        return self._stop_waiting(waiter)

    def _stop_waiting(self, waiter: _Waiter) -> bool:
        """Whether it has been served."""
        with self._lock:
            if not waiter.served.is_set():
                self._waiting.remove(waiter)
            return waiter.served.is_set()

    def _grant(self, must_leave: int, locks_of: str | None) -> bool:
        shared = self.most - 1
        most_for_locks = shared - _KEPT_FOR_NESTING - _KEPT_FROM_LOCKS
        if shared - self._taken <= must_leave:
            return False
        if locks_of is not None:
            taken = self._taken_for_locks
            if taken.total() >= max(1, most_for_locks):
                return False
            if taken[locks_of] >= max(1, most_for_locks - 1):
                return False
            taken[locks_of] += 1
        self._taken += 1
        return True

    def _give_back(self, locks_of: str | None) -> None:
        with self._lock:
            self._taken -= 1
            if locks_of is not None:
                self._taken_for_locks[locks_of] -= 1
            for waiter in self._waiting:
                if self._grant(waiter.must_leave, waiter.locks_of):
                    self._waiting.remove(waiter)
                    waiter.served.set()
                    return
