"""The one way to change the ledger database. Concurrent callers share a commit."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from twincore.clock import Clock, EntryClock
from twincore.errors import Unavailable
from twincore.storage.batching import Batch, Needs
from twincore.storage.commit import Commit
from twincore.storage.store import Store

T = TypeVar("T")


@dataclass(slots=True, eq=False)
class _Job:
    work: Callable[[Commit], Any]
    needs: Needs
    is_done: bool = False
    result: Any = None
    error: BaseException | None = None


class Recorder:
    def __init__(self, store: Store, clock: Clock, table: str) -> None:
        self.table = table
        self._store = store
        self._clock = clock
        self.entry_clock = EntryClock(clock)
        self._waiting: list[_Job] = []
        self._has_leader = False
        self._turn = threading.Condition(threading.Lock())

    def record(self, work: Callable[[Commit], T], needs: Needs | None = None) -> T:
        """Run `work` in a transaction and return once that is durable.

        `work` may run on another thread, and more than once, so it changes nothing but the
        transaction.
        """
        job = _Job(work, needs or Needs())
        with self._turn:
            self._waiting.append(job)
            while self._has_leader and not job.is_done:
                self._turn.wait()
            leads = not job.is_done
            self._has_leader |= leads
        if leads:
            self._lead()
        if job.error:
            raise job.error
        result: T = job.result
        return result

    def _lead(self) -> None:
        """Commit for everyone who is waiting."""
        group = self._take_waiting()
        try:
            self._attempt(group, may_grow=True)
            while unfinished := [job for job in group if not job.is_done]:
                self._attempt(unfinished)
        finally:
            for job in group:
                if not job.is_done:
                    job.error, job.is_done = Unavailable("The commit was interrupted."), True
            with self._turn:
                self._has_leader = False
                self._turn.notify_all()

    def _take_waiting(self) -> list[_Job]:
        with self._turn:
            taken, self._waiting = self._waiting, []
        return taken

    def _attempt(self, group: list[_Job], *, may_grow: bool = False) -> None:
        """Commit the group, or roll it back and fail the jobs that are to blame."""
        store, blamed = self._store, group
        results = []
        try:
            with store.ledger.write() as connection:
                if may_grow:  # by those who came while another process had the ledger
                    group += self._take_waiting()
                now = self._clock()
                appender = store.appender(connection, self.entry_clock.stamp(now))
                batch = Batch(store, connection, [job.needs for job in group])
                commit = Commit(store, batch, appender, now, appender.table or self.table)
                for job in group:
                    blamed = [job]
                    batch.begin_job()
                    results.append(job.work(commit))
                blamed = group
                commit.flush()
            self.table = commit.table
            if commit.has_choices:
                store.journal.sync()
        except Exception as error:  # noqa: BLE001 - raised again in each caller's own thread
            for job in blamed:
                job.error, job.is_done = error, True
        else:
            for job, result in zip(group, results, strict=True):
                job.result, job.is_done = result, True
