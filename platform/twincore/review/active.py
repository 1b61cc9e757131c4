"""The table in force, read from the ledger and from nowhere else.

Every header names the digest of the table in force, and the newest one is signed. So editing a
row or a file cannot put another table in its place.
"""

import threading
from collections.abc import Sequence
from typing import Any

import twincore_routing
from twincore import admission, metrics
from twincore.errors import SetupError, Unavailable
from twincore.memory.index import load_encoder
from twincore.parallel import spread
from twincore.storage.store import Store
from twincore_audit import Tampered
from twincore_guard import Content, Guard, GuardError, Policy, Scan, cost
from twincore_routing import Table

ACTIVATE = "rules.activate"


def make_guard(table: Table, recognizers: Sequence[Any]) -> Guard:
    policy = Policy(table.guard.actions, table.guard.allow, table.guard.patterns)
    # The name finder was fitted to the default encoder, whichever embedder is configured.
    return Guard(load_encoder(), policy, recognizers)


class Rulebook:
    """A table with the guard that its policy describes."""

    def __init__(self, table: Table, recognizers: Sequence[Any]) -> None:
        self.table = table
        self._recognizers = recognizers
        self._guard: Guard | None = None
        self._lock = threading.Lock()

    @classmethod
    def read(cls, store: Store, digest: str, recognizers: Sequence[Any]) -> "Rulebook":
        with store.ledger.read() as connection:
            found = store.chain.search(connection, action=ACTIVATE, limit=2, newest_first=True)
        for entry in found:
            if entry.header.table == digest:
                text = entry.body(store.keys.tenant(entry.header.tenant).seal_key)["table"]
                try:
                    table = twincore_routing.parse(text)
                except twincore_routing.TableError as error:
                    raise SetupError(f"The active table cannot be read: {error}") from None
                if table.digest == digest:
                    return cls(table, recognizers)
        raise Tampered(None, "the entry that activated the table in force is missing")

    @property
    def guard(self) -> Guard:
        with self._lock:
            self._guard = self._guard or make_guard(self.table, self._recognizers)
            return self._guard

    def scan(self, contents: Sequence[Content]) -> list[Scan]:
        admission.charge(sum(map(cost, contents)))
        try:
            with metrics.STAGE.labels("guard").time():
                return spread(self.guard.scan, contents)
        except GuardError as error:
            raise Unavailable(f"The guard could not run: {error}", code="guard_failed") from None
