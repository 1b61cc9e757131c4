"""Bind a write to its users' subjects as it arrives, so that an erasure cannot miss it.

An erasure destroys the link from a user id to a subject. A write that looked its user up later
would take them for someone new, and store its text after the receipt was signed.
"""

from contextlib import ExitStack
from dataclasses import replace

from twincore.engine.service import Service
from twincore.errors import Conflict
from twincore.operations.subjects import erasure
from twincore.schemas.fields import Request
from twincore.schemas.memories import Batch, Update
from twincore.storage.caller import Caller
from twincore.storage.owner import Owner
from twincore.storage.tables import catalogue, register, statuses


def erased() -> Conflict:
    message = "The user was erased while this write was under way. Nothing was stored."
    return Conflict(message, code="erased")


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
                    row.owner for row in catalogue.by_id(connection, [request.id]).values()
                }
        self._bind(self._user_ids)
        # An erasure that came before this request may have failed to shred the key, and a merge
        # to free the user id.
        if late := self._erased_before():
            erasure.shred(service)
            self._bind(late)

    def _bind(self, user_ids: list[str]) -> None:
        enrolled = self._service.vaults.enrolled(self.caller.tenant, user_ids)
        bound: dict[str, Owner] = {**self.caller.users, **self._stack.enter_context(enrolled)}
        self.caller = replace(self.caller, users=bound)

    def _erased_before(self) -> list[str]:
        with self._service.store.ledger.read() as connection:
            found = {u: statuses.read(connection, o.id) for u, o in self.caller.users.items()}
        entries = {u: one.erased_entry for u, one in found.items() if one.erased_entry is not None}
        merged = [user_id for user_id, one in found.items() if one.merged_into]
        return merged + [user_id for user_id, entry in entries.items() if entry < self._position]

    def _subjects(self) -> set[str]:
        return {*self._others, *(owner.id for owner in self.caller.users.values())}

    def is_erased(self) -> bool:
        """Whether one of its users has been erased since. It is one query, however many it has."""
        since = erasure.erased_after(self._service.store, self._position - 1)
        return not self._subjects().isdisjoint(since)

    def require_unerased(self) -> None:
        """Call this before a request starts again. Raises `Conflict` if it must not."""
        store, users = self._service.store, self.caller.users
        # The keys are read first: one that is gone by then was swept, or shows as erased below.
        gone = [user_id for user_id, owner in users.items() if not store.keys.subject(owner.id)]
        with store.ledger.read() as connection:
            if any(statuses.read(connection, subject).erased for subject in self._subjects()):
                raise erased()
            if any(statuses.read(connection, owner.id).merged_into for owner in users.values()):
                raise Conflict(
                    "The user was merged into another while this write was under way. Nothing was "
                    "stored. Send it again for the other.",
                    code="merged",
                )
        if not gone:
            return
        # Another process swept a subject that the ledger did not know yet. An erasure in between
        # would have found nobody, and left no sign of whom it was for.
        self._bind(gone)
        since = store.ledger.query(register.search, self.caller.tenant, cursor=self._position - 1)
        if any(row.type == "erasure" for row in since):
            raise Conflict(
                "An erasure came while this user's first write was under way, and may have "
                "been theirs. Nothing was stored.",
                code="contended",
            )
