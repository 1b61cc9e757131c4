"""Proposing, reviewing and activating tables.

A proposal has no row. Its state is read from its signed entries each time, so there is nothing
to edit.
"""

from dataclasses import asdict, dataclass, replace
from typing import Literal

import twincore_routing
from twincore.engine import rulebook
from twincore.engine.service import Service
from twincore.errors import Conflict, Invalid, NotFound
from twincore.operations.handlers import handles
from twincore.operations.memory import retention, screening
from twincore.operations.review import completeness, history, impact, stored_impact
from twincore.schemas import routes
from twincore.schemas.actions import Action
from twincore.schemas.fields import ById, Nothing, Page
from twincore.schemas.rules import (
    Approval,
    Change,
    Impact,
    NewProposal,
    Proposal,
    Rejection,
    Review,
    Rollback,
    Rules,
)
from twincore.schemas.stored import Stored
from twincore.storage.caller import Caller, forbid
from twincore.storage.commit import Commit
from twincore.storage.database import Connection
from twincore.storage.owner import new_id
from twincore.storage.records import Stale
from twincore.storage.store import Store
from twincore.storage.tables import actors, api_keys
from twincore_audit import Header
from twincore_guard import PolicyError

_REACHES_STORED = Change(
    text="Each rule's retention also applies to what that rule has already stored.", weakens=False
)


class _Proposed(Stored):
    table: str
    digest: str
    reason: str
    approvals_needed: int
    diff: list[Change]
    impact: Impact
    against: int = 0  # the version that was in force
    apply_to_stored: bool = False


class _Review(Stored):
    digest: str
    comment: str | None
    key: str | None = None  # of an approval
    apply_to_stored: bool = False


@dataclass(frozen=True)
class _File:
    """What a proposal's entries say, and the version now in force."""

    first: Header
    proposed: _Proposed
    reviews: list[tuple[Header, _Review]]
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


def _read(store: Store, connection: Connection, proposal: str) -> _File:
    entries = list(store.entries(connection, ref=proposal))
    if not entries or entries[0].header.action != Action.RULES_PROPOSE:
        raise NotFound("No proposal has this id.")
    store.chain.authenticate(connection, entries)
    first, *later = entries
    is_activated = entries[-1].header.action == Action.RULES_ACTIVATE
    reviews = [
        (e.header, store.tenant_body(e, _Review)) for e in later[: len(later) - is_activated]
    ]
    if not is_activated:
        # A key may have been revoked because it was stolen, so its approval lapses with it.
        reviews = [(h, r) for h, r in reviews if not api_keys.is_revoked(connection, r.key or "")]
    version = history.in_force(store, connection).version
    return _File(first.header, store.tenant_body(first, _Proposed), reviews, is_activated, version)


def _describe(store: Store, file: _File) -> Proposal:
    names, first = actors.Names(store), file.first
    reviews = [
        Review(
            reviewer=names[h.actor],
            approved=h.action == Action.RULES_APPROVE,
            comment=review.comment,
            time=h.time,
        )
        for h, review in file.reviews
    ]
    known = {"id": first.ref, "author": names[first.actor], "proposed_at": first.time}
    return Proposal(**vars(file.proposed) | known, status=file.status, reviews=reviews)


@handles(routes.PROPOSAL)
def get(service: Service, caller: Caller, proposal: ById) -> Proposal:
    """One proposal, with its diff, its impact and its reviews.

    Raises `NotFound`.
    """
    _require_governing(service, caller)
    with service.store.ledger.snapshot() as connection:
        return _describe(service.store, _read(service.store, connection, proposal.id))


@handles(routes.PROPOSALS)
def list_proposals(service: Service, caller: Caller, _: Nothing) -> Page[Proposal]:
    """Every proposal, oldest first."""
    _require_governing(service, caller)
    store = service.store
    with store.ledger.snapshot() as connection:
        ids = [
            entry.header.ref or ""
            for entry in store.entries(connection, action=Action.RULES_PROPOSE)
        ]
        return Page[Proposal](items=[_describe(store, _read(store, connection, i)) for i in ids])


def may_see(service: Service, caller: Caller) -> bool:
    """A proposal's impact counts every tenant's requests."""
    return caller.has("reviewer") or service.governs(caller)


def _require_governing(service: Service, caller: Caller) -> None:
    if not may_see(service, caller):
        raise forbid("Only reviewers and the default tenant see proposals.", "other_tenant")


@handles(routes.PROPOSE)
def propose(service: Service, caller: Caller, new: NewProposal) -> Proposal:
    """Propose a table.

    Raises `Invalid` if it fails lint, and `Conflict` if it would change nothing.
    """
    old = service.rules.table
    try:
        table = twincore_routing.parse(new.table)
        rulebook.make_guard(table, service.recognizers)
    except (twincore_routing.TableError, PolicyError) as error:
        raise Invalid(f"table: {error}", code="invalid_table") from None
    if table.digest == old.digest and not new.apply_to_stored:
        raise Conflict("This is the table that is in force.", code="no_change")
    changes, stored = [Change(**asdict(one)) for one in twincore_routing.diff(old, table)], None
    if new.apply_to_stored:
        if not stored_impact.periods(table):
            raise Invalid("apply_to_stored: no rule of this table has `retention_days`")
        changes.append(_REACHES_STORED)
        stored = stored_impact.count(service.store, table, service.clock())
    body = _Proposed(
        table=table.text,
        digest=table.digest,
        reason=screening.mask_note(service, new.reason),
        # The table in force sets this, so a proposal cannot lower its own bar.
        approvals_needed=old.approvers,
        diff=changes,
        impact=Impact(**asdict(impact.estimate(service.store, old, table)), stored=stored),
        apply_to_stored=new.apply_to_stored,
    )
    proposal = ById(id=new_id())

    def work(commit: Commit) -> None:
        if commit.table != old.digest:
            raise Stale
        commit.flush()
        against = history.in_force(service.store, commit.connection).version
        commit.log(
            caller, Action.RULES_PROPOSE, replace(body, against=against).dump(), ref=proposal.id
        )

    service.record(work)
    return get(service, caller, proposal)


@handles(routes.ROLLBACK)
def roll_back(service: Service, caller: Caller, rollback: Rollback) -> Proposal:
    """Propose an earlier table again.

    Raises `NotFound`, and what `propose` does.
    """
    with service.store.ledger.snapshot() as connection:
        versions = history.versions(service.store, connection)
    for earlier in versions:
        if earlier.version == rollback.version:
            return propose(
                service, caller, NewProposal(table=earlier.table, reason=rollback.reason)
            )
    raise NotFound("No table has this version.")


def _undecided(service: Service, commit: Commit, proposal: str) -> _File:
    commit.flush()
    file = _read(service.store, commit.connection, proposal)
    if file.status == "outdated":
        raise Conflict(
            "Another table has been activated since this proposal. Propose it again.",
            code="proposal_outdated",
        )
    if file.status in ("rejected", "activated"):
        raise Conflict(f"The proposal was {file.status}.", code=f"proposal_{file.status}")
    return file


@handles(routes.APPROVE)
def approve(service: Service, caller: Caller, approval: Approval) -> Proposal:
    """Approve a proposal.

    Raises `Refusal` for its author, and `Conflict` if it is decided, outdated or approved by them.
    """
    comment = approval.comment and screening.mask_note(service, approval.comment)

    def work(commit: Commit) -> None:
        file = _undecided(service, commit, approval.id)
        digest, reaches = file.proposed.digest, file.proposed.apply_to_stored
        if caller.actor == file.first.actor:
            raise forbid("A proposal needs someone other than its author.", "own_proposal")
        if caller.actor in file.approvers:
            raise Conflict("This reviewer has already approved it.", code="already_approved")
        if approval.digest not in (None, digest):
            raise Conflict("digest: is not that of the proposed table", code="digest_mismatch")
        if approval.apply_to_stored not in (None, reaches):
            raise Conflict("apply_to_stored: is not as in the proposal", code="digest_mismatch")
        body = _Review(digest=digest, comment=comment, key=caller.key, apply_to_stored=reaches)
        commit.log(caller, Action.RULES_APPROVE, body.dump(), ref=approval.id)

    service.record(work)
    return get(service, caller, approval)


@handles(routes.REJECT)
def reject(service: Service, caller: Caller, rejection: Rejection) -> Proposal:
    """Reject a proposal.

    Raises `Conflict` if it is decided or outdated.
    """
    comment = screening.mask_note(service, rejection.comment)

    def work(commit: Commit) -> None:
        digest = _undecided(service, commit, rejection.id).proposed.digest
        commit.log(
            caller, Action.RULES_REJECT, {"digest": digest, "comment": comment}, ref=rejection.id
        )

    service.record(work)
    return get(service, caller, rejection)


@handles(routes.ACTIVATE)
def activate(service: Service, caller: Caller, proposal: ById) -> Rules:
    """Put a proposed table in force.

    Raises `Conflict` if it is decided, outdated or short of approvals.
    """
    # Outside the commit, as it reads every header since the proposal.
    with service.store.ledger.snapshot() as connection:
        first = _read(service.store, connection, proposal.id).first.index
        completeness.check(service.store, connection, proposal.id, first)

    def work(commit: Commit) -> Rules:
        file = _undecided(service, commit, proposal.id)
        if missing := max(0, file.proposed.approvals_needed - len(file.approvers)):
            raise Conflict(f"The proposal needs {missing} more approval(s).", code="not_approved")
        commit.table = file.proposed.digest
        body = rulebook.Activation(
            version=file.version + 1,
            table=file.proposed.table,
            author=file.first.actor,
            approved_by=file.approvers,
            apply_to_stored=file.proposed.apply_to_stored,
        ).dump()
        commit.log(caller, Action.RULES_ACTIVATE, body, ref=proposal.id)
        if file.proposed.apply_to_stored:
            days = stored_impact.periods(twincore_routing.parse(file.proposed.table))
            retention.apply(commit, caller, proposal.id, days)
        commit.flush()
        return history.in_force(service.store, commit.connection)

    rules = service.record(work)
    if rules.apply_to_stored:
        retention.sweep(service.store)
        service.work_is_owed.set()
    return rules
