"""The one way to change the ledger database. Concurrent callers share a commit."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from twincore.clock import Clock, EntryClock
from twincore.errors import Unavailable
from twincore.storage.commit import Commit
from twincore.storage.store import Store

T = TypeVar("T")
_Job = tuple[Callable[[Commit], Any], "Future[Any]"]


class Recorder:
    def __init__(self, store: Store, clock: Clock, table: str) -> None:
        self.table = table
        self._store = store
        self._clock = clock
        self.entry_clock = EntryClock(clock)
        self._waiting: list[_Job] = []
        self._has_leader = False
        self._turn = threading.Condition()

    def record(self, work: Callable[[Commit], T]) -> T:
        """Run `work` in a transaction and return once that is durable.

        `work` may run on another thread, and more than once, so it changes nothing but the
        transaction.
        """
        outcome: Future[T] = Future()
        with self._turn:
            self._waiting.append((work, outcome))
            self._turn.wait_for(lambda: outcome.done() or not self._has_leader)
            leads = not outcome.done()
            self._has_leader |= leads
        if leads:
            self._lead()
        return outcome.result()

    def _lead(self) -> None:
        """Commit for everyone who is waiting."""
        group = self._take_waiting()
        try:
            self._attempt(group, may_grow=True)
            while unfinished := [job for job in group if not job[1].done()]:
                self._attempt(unfinished)
        finally:
            for _, future in group:
                if not future.done():
                    future.set_exception(Unavailable("The commit was interrupted."))
            with self._turn:
                self._has_leader = False
                self._turn.notify_all()

    def _take_waiting(self) -> list[_Job]:
        with self._turn:
            taken, self._waiting = self._waiting, []
        return taken

    def _attempt(self, group: list[_Job], *, may_grow: bool = False) -> None:
        """Commit the group, or roll it back and fail the jobs that are to blame."""
        blamed = group
        results = []
        try:
            with self._store.ledger.write() as connection:
                if may_grow:  # by those who came while another process had the ledger
                    group += self._take_waiting()
                table = self._store.refresh(self.table, connection)
                now = self._clock()
                commit = Commit(self._store, connection, now, self.entry_clock.stamp(now), table)
                for job in group:
                    blamed = [job]
                    results.append(job[0](commit))
                blamed = group
                commit.flush()
            self.table = commit.table
            if commit.has_choices:
                self._store.journal.sync()
        except Exception as error:  # noqa: BLE001 - raised again in each caller's own thread
            for _, future in blamed:
                future.set_exception(error)
        else:
            for (_, future), result in zip(group, results, strict=True):
                future.set_result(result)
