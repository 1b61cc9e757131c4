"""A proposal's state. It has no row: its signed entries are read each time."""

from dataclasses import dataclass, field
from typing import Literal

from twincore.engine.rulebook import Activation
from twincore.errors import NotFound
from twincore.operations import people
from twincore.operations.review import history
from twincore.schemas.actions import Action
from twincore.schemas.rules import Change, Impact, Proposal, Review
from twincore.schemas.stored import Stored
from twincore.storage.database import Connection
from twincore.storage.store import Store
from twincore.storage.tables import actors, api_keys
from twincore_audit import Header


class Proposed(Stored):
    table: str
    digest: str
    reason: str
    approvals_needed: int
    diff: list[Change]
    impact: Impact
    against: int = 0  # the version that was in force
    apply_to_stored: bool = False
    warnings: list[str] = field(default_factory=list)


class Reviewed(Stored):
    digest: str
    comment: str | None
    key: str | None = None  # of an approval
    apply_to_stored: bool = False


_Reviews = list[tuple[Header, Reviewed]]


@dataclass(frozen=True)
class Dossier:
    """What a proposal's entries say, and the version now in force."""

    first: Header
    proposed: Proposed
    reviews: _Reviews
    lapsed: _Reviews
    is_activated: bool
    version: int

    @property
    def approvers(self) -> list[str]:
        """An approval counts only for the table that it names, and for as far as that reaches."""
        bound = Action.RULES_APPROVE, self.proposed.digest, self.proposed.apply_to_stored
        return [
            h.actor for h, r in self.reviews if (h.action, r.digest, r.apply_to_stored) == bound
        ]

    @property
    def status(self) -> Literal["open", "approved", "rejected", "activated", "outdated"]:
        if self.is_activated:
            return "activated"
        if len(self.approvers) < len(self.reviews):
            return "rejected"
        if self.proposed.against != self.version:
            return "outdated"
        return "approved" if len(self.approvers) >= self.proposed.approvals_needed else "open"


def read(store: Store, connection: Connection, proposal: str) -> Dossier:
    """Raises `NotFound`."""
    entries = list(store.entries(connection, ref=proposal))
    if not entries or entries[0].header.action != Action.RULES_PROPOSE:
        raise NotFound("No proposal has this id.")
    store.chain.authenticate(connection, entries)
    first, last = entries[0], entries[-1]
    given = [
        (entry.header, store.tenant_body(entry, Reviewed))
        for entry in entries
        if entry.header.action in (Action.RULES_APPROVE, Action.RULES_REJECT)
    ]
    if is_activated := last.header.action == Action.RULES_ACTIVATE:
        latest = {header.actor: (header, body) for header, body in given}
        reviews = [latest[actor] for actor in store.tenant_body(last, Activation).approved_by]
    else:
        reviews = _standing(store, connection, first.header.actor, given)
    lapsed = [one for one in given if one not in reviews]
    proposed, version = store.tenant_body(first, Proposed), history.in_force(store, connection)
    return Dossier(first.header, proposed, reviews, lapsed, is_activated, version.version)


def _standing(store: Store, connection: Connection, author: str, given: _Reviews) -> _Reviews:
    """A key may have been revoked because it was stolen, so its approval lapses with it.

    So does one by a name that has since turned out to be the author's, or another approver's.
    """
    standing: _Reviews = []
    for header, body in given:
        others = (author, *(earlier.actor for earlier, _ in standing))
        if header.action == Action.RULES_REJECT or not (
            api_keys.is_revoked(connection, body.key or "")
            or any(people.are_one(store, connection, header.actor, one) for one in others)
        ):
            standing.append((header, body))
    return standing


def describe(store: Store, dossier: Dossier) -> Proposal:
    names, first = actors.Names(store), dossier.first

    def told(reviews: _Reviews) -> list[Review]:
        return [
            Review(
                reviewer=names[header.actor],
                approved=header.action == Action.RULES_APPROVE,
                comment=body.comment,
                time=header.time,
            )
            for header, body in reviews
        ]

    known = {"id": first.ref, "author": names[first.actor], "proposed_at": first.time}
    reviews = {"reviews": told(dossier.reviews), "lapsed": told(dossier.lapsed)}
    return Proposal(**vars(dossier.proposed) | known | reviews, status=dossier.status)
