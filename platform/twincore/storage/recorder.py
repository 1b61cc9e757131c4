"""The one way to change the ledger database. Concurrent callers share a commit."""

import threading
from collections.abc import Callable, Mapping, Set
from concurrent.futures import Future
from datetime import datetime
from typing import Any, TypeVar

import sqlalchemy as sa

from twincore.access.caller import Caller
from twincore.clock import Clock as Clock
from twincore.clock import EntryClock
from twincore.errors import Unavailable
from twincore.storage import standing
from twincore.storage.owner import Owner
from twincore.storage.standing import Standing
from twincore.storage.store import Store
from twincore.storage.tables import api_keys, standings, vault
from twincore_audit import Draft

T = TypeVar("T")
_KEY_STATE = sa.select(api_keys.c.state).where(api_keys.c.id == sa.bindparam("key"))


class Stale(Exception):
    """What a request saw before its commit no longer holds, so it must start again."""


class Commit:
    """One signed transaction."""

    def __init__(
        self, store: Store, connection: sa.Connection, now: datetime, stamp: datetime, table: str
    ) -> None:
        self.connection = connection
        self.now = now
        self.table = table
        self.has_choices = False
        self.keeps_choices = True
        self._keys_checked: set[str] = set()
        self._store = store
        self._appender = store.chain.appender(connection, stamp)
        self._standings: dict[str, Standing] = {}

    def standing(self, owner: Owner) -> Standing:
        """Recheck a subject, so that nothing lands after its erasure."""
        if owner.subject is None:
            return Standing()
        if owner.id not in self._standings:
            found = standing.read(self.connection, owner.id)
            if found.erased:
                raise Stale
            if not found.recorded:
                # Until now only the key store knew this subject, and may have swept it.
                if self._store.keys.subject(owner.id) is None:
                    raise Stale
                standing.add(self.connection, owner.id, owner.tenant)
            self._standings[owner.id] = found
        return self._standings[owner.id]

    def require_key(self, caller: Caller) -> None:
        """So that a request under way does not outlast the revocation of its key."""
        if caller.key and caller.key not in self._keys_checked:
            if self.connection.scalar(_KEY_STATE, {"key": caller.key}) == "revoked":
                raise Stale
            self._keys_checked.add(caller.key)

    def require_values(self, owner: Owner, values: Set[int]) -> None:
        """A sweep may have taken a value before it was pinned, or from another process."""
        if values:
            mine = (vault.c.subject == owner.id) & vault.c.id.between(min(values), max(values))
            with self._store.keys.database.read() as connection:
                if not values <= set(connection.scalars(sa.select(vault.c.id).where(mine))):
                    raise Stale

    def change_standing(self, subject: str, **values: object) -> None:
        change = standings.update().where(standings.c.subject == subject).values(**values)
        self.connection.execute(change)
        self._standings.pop(subject, None)

    def log(
        self,
        caller: Caller,
        action: str,
        body: Mapping[str, Any],
        owner: Owner | None = None,
        *,
        log: str = "operation",
        **header: str | None,
    ) -> int:
        """Append an entry with its body sealed under `owner`, or else the caller's tenant."""
        owner = owner or self._store.keys.tenant(caller.tenant)
        self.standing(owner)
        return self._appender.append(
            Draft(
                log=log,
                action=action,
                tenant=owner.tenant,
                actor=caller.actor,
                table=self.table,
                subject=owner.subject,
                body=body,
                key=owner.seal_key,
                core=header.get("core"),
                memory=header.get("memory"),
                ref=header.get("ref"),
                rule=header.get("rule"),
            )
        )

    def log_header(
        self,
        caller: Caller,
        action: str,
        subject: str | None,
        ref: str | None,
        *,
        log: str = "operation",
        core: str | None = None,
    ) -> int:
        """Append an entry with no body, as those about an erased subject must be."""
        return self._appender.append(
            Draft(log, action, caller.tenant, caller.actor, self.table, core, subject, ref=ref)
        )

    def note(self, kind: str, subject: str | None, **fields: object) -> None:
        """Journal a choice that a restore must not undo."""
        choice = {"time": self.now.timestamp(), "kind": kind, "subject": subject, **fields}
        if self.keeps_choices:
            self._store.journal.note(self.connection, choice)
            self.has_choices = True

    def flush(self) -> None:
        """Sign and insert the entries so far, so that this transaction can read them."""
        self._appender.finish()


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
