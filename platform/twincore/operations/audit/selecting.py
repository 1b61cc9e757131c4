"""Which entries a search, a CSV or a bundle holds."""

import heapq
import re
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Any

from twincore.errors import Invalid
from twincore.schemas.actions import Action, Does
from twincore.schemas.audit import Selection
from twincore.schemas.stored import Operation
from twincore.storage.caller import Caller, forbid
from twincore.storage.database import Connection
from twincore.storage.store import Store
from twincore.storage.tables import actors, statuses
from twincore_audit import Entry

_NOBODY = "0" * 32
# An id as the console shows it, or any longer beginning of one.
_SHORTENED = re.compile("[0-9a-f]{8,31}")
_MASKED_READS = set(Action.that(Does.READS)) - set(Action.that(Does.IN_CLEAR))
_MASKED_READS -= {Action.SEND, Action.EXTRACT}
_BATCH = 1000


class Selector:
    """Use it within one snapshot.

    Raises `Refusal` for a user id without the officer role, and `Invalid` for a shortened id that
    stands for several.
    """

    def __init__(
        self, store: Store, connection: Connection, caller: Caller, wanted: Selection
    ) -> None:
        self._store, self._connection, self._caller = store, connection, caller
        self._hides_reviews = wanted.hide_reviews
        self._reach = None if caller.has("auditor") else caller.tenant
        self.filters: dict[str, Any] = {
            "tenant": self._tenant(wanted.tenant) if wanted.tenant else self._reach,
            "subject": self._subject(wanted),
            "memory": self._whole_id("memory", wanted.memory_id),
            "actor": self._actor(wanted.actor),
            "log": wanted.log,
            "action": wanted.action,
            "since": wanted.since,
            "until": wanted.until,
        }

    def _whole_id(self, column: str, given: str | None) -> str | None:
        if given is None or not _SHORTENED.fullmatch(given):
            return given
        chain, found = self._store.chain, []
        for one in chain.ids_starting(self._connection, column, given):
            theirs: dict[str, Any] = {"tenant": self._reach, column: one}
            found += [one] if chain.search(self._connection, **theirs, limit=1) else []
        if len(found) > 1:
            raise Invalid("Several ids begin like this. Give more of it.", code="ambiguous_id")
        return found[0] if found else given

    def _tenant(self, given: str) -> str | None:
        if self._reach:
            is_own = given == self._store.keys.tenant_name(self._reach)
            return self._reach if is_own or self._reach.startswith(given) else _NOBODY
        named = self._store.keys.find_tenant(given)
        return named.id if named else self._whole_id("tenant", given)

    def _subject(self, wanted: Selection) -> str | None:
        subject = self._whole_id("subject", wanted.subject)
        if wanted.user_id is None:
            return subject
        if not self._caller.has("officer"):
            raise forbid("Searching by user id needs the officer role.", "role_required")
        owner = self._store.keys.find_subject(self._caller.tenant, wanted.user_id)
        return owner.id if owner and subject in (None, owner.id) else _NOBODY

    def _actor(self, given: str | None) -> str | None:
        if given is not None and self._caller.has("officer"):
            for tenant in (self._caller.tenant, ""):
                if named := actors.find(self._store, self._connection, given, tenant):
                    return named
        return self._whole_id("actor", given)

    def find(self, limit: int, after: int | None = None, newest_first: bool = False) -> list[Entry]:
        """The first `limit` entries that come after the index `after`."""
        sign = -1 if newest_first else 1

        def order(entry: Entry) -> int:
            return sign * entry.header.index

        def matching(**changes: object) -> Iterator[Entry]:
            filters: dict[str, Any] = {**self.filters, **changes, "newest_first": newest_first}
            search, size, last = self._store.chain.search, min(limit, _BATCH), after
            while page := search(self._connection, **filters, after=last, limit=size):
                yield from page
                last = page[-1].header.index

        theirs = heapq.merge(*(matching(subject=one) for one in self._family), key=order)
        found = list(islice(filter(self._is_wanted, theirs), limit))
        if self._takes_trail_reads():
            end = order(found[-1]) if len(found) == limit else None
            reads: list[Entry] = []
            written = min(self._versions.values())
            since = max(written, self.filters["since"] or written)
            for entry in matching(subject=None, action=Action.AUDIT, since=since):
                if len(reads) == limit or (end is not None and order(entry) > end):
                    break
                reads += [entry] if self._showed_their_memory(entry) else []
            found = sorted(found + reads, key=order)[:limit]
        return found

    @cached_property
    def _family(self) -> list[str | None]:
        """A subject's trail takes in those of the subjects that were merged into it."""
        subject = self.filters["subject"]
        is_id = subject and subject.isalnum()
        return [subject, *(statuses.merged_into(self._connection, subject) if is_id else ())]

    def _is_wanted(self, entry: Entry) -> bool:
        header = entry.header
        # By the actor, and not by the purpose, which any agent could give.
        is_own_look = header.actor == self._caller.actor and header.action in _MASKED_READS
        return not (self._hides_reviews and (header.action == Action.AUDIT or is_own_look))

    def _takes_trail_reads(self) -> bool:
        """Being shown a memory in the trail is a read, which is logged under no subject."""
        is_for_one = self.filters["subject"] and not self._hides_reviews
        return bool(
            is_for_one and self.filters["action"] in (None, Action.AUDIT) and self._versions
        )

    def _showed_their_memory(self, read: Entry) -> bool:
        """One whose body is gone may have, and the trail then shows it as damaged."""
        shown = self._store.tenant_body(read, Operation).entries if read.sealed else self._versions
        return not self._versions.keys().isdisjoint(shown)

    @cached_property
    def _versions(self) -> dict[int, datetime]:
        stored = {"log": "semantic", "action": Action.that(Does.STORES), "tenant": self._reach}
        return {
            entry.header.index: entry.header.time
            for one in self._family
            for entry in self._store.entries(self._connection, subject=one, **stored)
        }
