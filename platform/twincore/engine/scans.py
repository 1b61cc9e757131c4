"""The guard's notes on what each user had masked lately. They are in memory only."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import LRUCache

from twincore_guard import Notes

_MOST_NOTED = 500_000
_AN_EMPTY_ONE = 20


class Scans:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._notes = LRUCache[str, Notes](_MOST_NOTED, lambda notes: _AN_EMPTY_ONE + notes.size)

    def __contains__(self, subject: str) -> bool:
        return subject in self._notes

    def subjects(self) -> list[str]:
        with self._lock:
            return list(self._notes)

    @contextmanager
    def of(self, subject: str) -> Iterator[Notes]:
        """For the span of a write. One that fails leaves none, since its user may be erased."""
        with self._lock:
            notes = self._notes.setdefault(subject, Notes())
        try:
            yield notes
        except BaseException:
            self.forget(subject)
            raise
        with self._lock:
            # Set again to be weighed again, unless they were forgotten meanwhile.
            if self._notes.get(subject) is notes:
                self._notes[subject] = notes

    def forget(self, subject: str) -> None:
        with self._lock:
            self._notes.pop(subject, None)
