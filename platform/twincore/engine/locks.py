"""Locks by name, which exist only while someone holds or awaits them."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from weakref import WeakValueDictionary


class NamedLocks:
    def __init__(self) -> None:
        self._registry = threading.Lock()
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()

    @contextmanager
    def hold(
        self, names: Iterable[str], on_wait: Callable[[], None] = lambda: None
    ) -> Iterator[None]:
        # Taken in sorted order, so two callers cannot deadlock.
        with self._registry:
            locks = [self._locks.setdefault(name, threading.Lock()) for name in sorted(set(names))]
        with ExitStack() as stack:
            for lock in locks:
                if not lock.acquire(blocking=False):
                    on_wait()
                    lock.acquire()
                stack.callback(lock.release)
            yield
