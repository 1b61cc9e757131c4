"""The table in force, read from the ledger and from nowhere else.

Every header names the digest of the table in force, and the newest one is signed. So editing a
row or a file cannot put another table in its place.
"""

import threading
from collections.abc import Sequence
from typing import Any

import twincore_routing
from twincore import metrics
from twincore.engine import admission
from twincore.engine.embedding import load_encoder
from twincore.engine.parallel import spread
from twincore.errors import SetupError, Unavailable
from twincore.schemas.actions import Action
from twincore.schemas.stored import Stored
from twincore.storage.store import Store
from twincore_audit import Tampered
from twincore_encoders import GUARD_MODEL
from twincore_guard import Content, Guard, GuardError, Masked, Policy, Scan, cost
from twincore_routing import Table


class Activation(Stored):
    """The body of the entry that put a table in force."""

    version: int
    table: str
    author: str | None
    approved_by: list[str]
    apply_to_stored: bool = False


def make_guard(table: Table, recognizers: Sequence[Any], keep: Sequence[str] = ()) -> Guard:
    actions = {**table.guard.actions, **dict.fromkeys(keep, "keep")}
    policy = Policy(actions, table.guard.allow, table.guard.patterns, table.guard.recognizers)
    # The name finder was fitted to this encoder, whichever embedder is configured.
    return Guard(load_encoder(GUARD_MODEL), policy, recognizers)


class Rulebook:
    """A table with the guard that its policy describes."""

    def __init__(self, table: Table, recognizers: Sequence[Any]) -> None:
        self.table = table
        self._recognizers = recognizers
        self._guards: dict[tuple[str, ...], Guard] = {}
        self._lock = threading.Lock()

    @classmethod
    def read(cls, store: Store, digest: str, recognizers: Sequence[Any]) -> "Rulebook":
        search, action = store.chain.search, Action.RULES_ACTIVATE
        for entry in store.ledger.query(search, action=action, limit=2, newest_first=True):
            if entry.header.table == digest:
                text = store.tenant_body(entry, Activation).table
                try:
                    table = twincore_routing.parse(text)
                except twincore_routing.TableError as error:
                    raise SetupError(f"The active table cannot be read: {error}") from None
                if table.digest == digest:
                    return cls(table, recognizers)
        raise Tampered(None, "the entry that activated the table in force is missing")

    @property
    def guard(self) -> Guard:
        return self._keeping(())

    def _keeping(self, types: tuple[str, ...]) -> Guard:
        with self._lock:
            if types not in self._guards:
                self._guards[types] = make_guard(self.table, self._recognizers, types)
            return self._guards[types]

    def scan(self, contents: Sequence[Content]) -> list[Scan]:
        return self._scan(self.guard, contents)

    def as_published(self, content: Content, masked: Masked, keep: tuple[str, ...]) -> Masked:
        """`masked`, but with the types that a rule keeps left in clear, and no user's tokens.

        The content is read again: in the first reading, a kept type may have hidden a card or a
        secret that it overlaps.
        """
        if not any(finding.type in keep for finding in masked.findings):
            return masked
        guard = self._keeping(keep)
        return guard.mask(self._scan(guard, [content])[0], None)

    def _scan(self, guard: Guard, contents: Sequence[Content]) -> list[Scan]:
        admission.charge(sum(map(cost, contents)))
        try:
            with metrics.STAGE.labels("guard").time():
                return spread(guard.scan, contents)
        except GuardError as error:
            raise Unavailable(f"The guard could not run: {error}", code="guard_failed") from None
