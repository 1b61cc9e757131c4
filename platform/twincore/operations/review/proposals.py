"""Proposing, reviewing and activating tables."""

from dataclasses import asdict, replace
from functools import partial

import twincore_routing
from twincore.engine import rulebook
from twincore.engine.service import Service
from twincore.errors import Conflict, Invalid, NotFound
from twincore.operations import people
from twincore.operations.handlers import handles
from twincore.operations.memory import retention, screening
from twincore.operations.review import completeness, dossier, history, impact, stored_impact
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
    Rollback,
    Rules,
)
from twincore.storage.caller import Caller, forbid
from twincore.storage.commit import Commit
from twincore.storage.owner import new_id
from twincore.storage.records import Stale
from twincore_guard import PolicyError
from twincore_routing import Message

_REACHES_STORED = Change(
    text="Each rule's retention also applies to what that rule has already stored.", weakens=False
)


@handles(routes.PROPOSAL)
def get(service: Service, caller: Caller, proposal: ById) -> Proposal:
    """One proposal, with its diff, its impact and its reviews.

    Raises `NotFound`.
    """
    _require_governing(service, caller)
    with service.store.ledger.snapshot() as connection:
        return dossier.describe(service.store, dossier.read(service.store, connection, proposal.id))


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
        return Page[Proposal](
            items=[dossier.describe(store, dossier.read(store, connection, i)) for i in ids]
        )


def may_see(service: Service, caller: Caller) -> bool:
    """A proposal's impact counts every tenant's requests."""
    return caller.has("reviewer") or caller.has("auditor") or service.governs(caller)


def _require_governing(service: Service, caller: Caller) -> None:
    if not may_see(service, caller):
        raise forbid(
            "Only reviewers, auditors and the default tenant see proposals.", "other_tenant"
        )


@handles(routes.PROPOSE)
def propose(service: Service, caller: Caller, new: NewProposal) -> Proposal:
    """Propose a table.

    Raises `Invalid` if it fails lint, and `Conflict` if it would change nothing or `against` is
    no longer in force.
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
    body = dossier.Proposed(
        table=table.text,
        digest=table.digest,
        reason=screening.mask_note(service, new.reason),
        # The table in force sets this, so a proposal cannot lower its own bar.
        approvals_needed=old.approvers,
        diff=changes,
        impact=Impact(**asdict(impact.estimate(service.store, old, table)), stored=stored),
        apply_to_stored=new.apply_to_stored,
        warnings=list(map(str, twincore_routing.lint(table.text))),
    )
    proposal = ById(id=new_id())

    def work(commit: Commit) -> None:
        if commit.table != old.digest:
            raise Stale
        commit.flush()
        against = history.in_force(service.store, commit.connection).version
        if new.against not in (None, against):
            raise Conflict("The table has changed since you began.", code="table_changed")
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


def _undecided(service: Service, commit: Commit, proposal: str) -> dossier.Dossier:
    commit.flush()
    file = dossier.read(service.store, commit.connection, proposal)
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
        is_them = partial(people.are_one, service.store, commit.connection, caller.actor)
        if is_them(file.first.actor):
            raise forbid("A proposal needs someone other than its author.", "own_proposal")
        if any(map(is_them, file.approvers)):
            raise Conflict("This reviewer has already approved it.", code="already_approved")
        if approval.digest not in (None, digest):
            raise Conflict("digest: is not that of the proposed table", code="digest_mismatch")
        if approval.apply_to_stored not in (None, reaches):
            raise Conflict("apply_to_stored: is not as in the proposal", code="digest_mismatch")
        body = dossier.Reviewed(
            digest=digest, comment=comment, key=caller.key, apply_to_stored=reaches
        )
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
        first = dossier.read(service.store, connection, proposal.id).first.index
        completeness.check(service.store, connection, proposal.id, first)

    def work(commit: Commit) -> Rules:
        file = _undecided(service, commit, proposal.id)
        if missing := max(0, file.proposed.approvals_needed - len(file.approvers)):
            needs = Message("The proposal needs %(count)d more approval(s).", count=missing)
            raise Conflict(needs, code="not_approved")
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
