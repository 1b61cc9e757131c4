"""Bind a write to its users' subjects as it arrives, so that an erasure cannot miss it.

An erasure destroys the link from a user id to a subject. A write that looked its user up later
would take them for someone new, and store its text after the receipt was signed.
"""

from contextlib import ExitStack
from dataclasses import replace

import sqlalchemy as sa

from twincore.access.caller import Caller
from twincore.errors import Conflict
from twincore.memory import catalogue
from twincore.service import Service
from twincore.storage import standing
from twincore.storage.owner import Owner
from twincore.storage.tables import requests
from twincore.subjects import erasure
from twincore.wire.fields import Request
from twincore.wire.memories import Batch, Update


class Arrival:
    """`caller` carries the subjects. An unused new one is swept if `stack` ends in an error."""

    def __init__(
        self, service: Service, caller: Caller, request: Request, stack: ExitStack
    ) -> None:
        self.caller = caller
        self._service = service
        self._stack = stack
        writes = request.items if isinstance(request, Batch) else [request]
        named = {getattr(write, "user_id", None) for write in writes}
        # Any other caller is refused by the operation, or speaks only for its key's subject.
        may_enrol = caller.has("agent") and caller.subject is None
        self._user_ids = [user_id for user_id in named if user_id is not None and may_enrol]
        self._others = {caller.subject} if caller.subject else set()
        with service.store.ledger.read() as connection:
            self._position = service.store.chain.head(connection).size
            if isinstance(request, Update):
                self._others |= {
                    row.owner for row in catalogue.rows(connection, [request.id]).values()
                }
        self._bind(self._user_ids)
        # An erasure that came before this request may have failed to shred the key.
        if late := self._erased_before():
            erasure.finish_shreds(service)
            self._bind(late)

    def _bind(self, user_ids: list[str]) -> None:
        enrolled = self._service.vaults.enrolled(self.caller.tenant, user_ids)
        bound: dict[str, Owner] = {**self.caller.users, **self._stack.enter_context(enrolled)}
        self.caller = replace(self.caller, users=bound)

    def _erased_before(self) -> list[str]:
        with self._service.store.ledger.read() as connection:
            found = {u: standing.read(connection, o.id) for u, o in self.caller.users.items()}
        erased = {u: one.erased_entry for u, one in found.items() if one.erased_entry is not None}
        return [user_id for user_id, entry in erased.items() if entry < self._position]

    def require_unerased(self) -> None:
        """Call this before a request starts again. Raises `Conflict` if it must not."""
        store, users = self._service.store, self.caller.users
        # The keys are read first: one that is gone by then was swept, or shows as erased below.
        gone = [user_id for user_id, owner in users.items() if not store.keys.subject(owner.id)]
        with store.ledger.read() as connection:
            subjects = {*self._others, *(owner.id for owner in users.values())}
            if any(standing.read(connection, subject).erased for subject in subjects):
                raise Conflict(
                    "The user was erased while this write was under way. Nothing was stored.",
                    code="erased",
                )
        if not gone:
            return
        # Another process swept a subject that the ledger did not know yet. An erasure in between
        # would have found nobody, and left no sign of whom it was for.
        self._bind(gone)
        since = (requests.c.tenant == self.caller.tenant) & (requests.c.entry >= self._position)
        with store.ledger.read() as connection:
            if connection.scalar(sa.select(sa.exists().where(since, requests.c.type == "erasure"))):
                raise Conflict(
                    "An erasure came while this user's first write was under way, and may have "
                    "been theirs. Nothing was stored.",
                    code="contended",
                )
