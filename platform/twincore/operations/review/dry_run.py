"""What a write or a recall would come to, by its own checks, without carrying it out.

It is tried for a user of whom nothing is stored, so the answer tells nothing about anyone.
"""

import secrets
from collections import Counter
from dataclasses import replace

import twincore_routing
from twincore.engine.rulebook import Rulebook
from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.operations.memory import pipeline, read, scope, screening, write
from twincore.operations.review import proposals
from twincore.schemas import routes
from twincore.schemas.fields import ById
from twincore.schemas.memories import Finding, Routed, RouteQuestion
from twincore.storage.caller import Caller, Refusal, forbid
from twincore.storage.owner import Owner, new_id
from twincore_guard import TokenBook, uncovered_language


@handles(routes.ROUTE)
def route(service: Service, caller: Caller, question: RouteQuestion) -> Routed:
    """Try a write or a recall. Nothing is stored, and a refusal is an answer.

    Raises `Refusal` for `roles` or `proposal` from an agent, and `NotFound` for the proposal.
    """
    user, writes = scope.concerns_user(caller, question.user_id), question.operation == "write"
    if caller.subject:
        scope.find_owner(service, caller, question.user_id)
    if (question.roles or question.proposal) and caller.roles.isdisjoint(("reviewer", "officer")):
        raise forbid("`roles` and `proposal` are for reviewers and officers.", "role_required")
    rules = service.rules
    if question.proposal:
        table = proposals.get(service, caller, ById(id=question.proposal)).table
        rules = Rulebook(twincore_routing.parse(table), service.recognizers)
    sender = _sender(caller, question, user=user)

    content = write.content_of(question) if writes else read.content_of(question)
    (scan,) = rules.scan([content])
    masked = rules.guard.mask(scan, TokenBook() if user else None, allocate=user and writes)
    try:
        if writes:
            id = (caller.subject or new_id()) if user else caller.tenant
            owner = Owner(id, caller.tenant, secrets.token_bytes(32))
            write.require_allowed(sender, question, user=user)
            draft = write.draft_of(question, owner)
            decision, masked = pipeline.rehearse(sender, rules, draft, masked)
        else:
            if sender.roles.isdisjoint(routes.RECALL.roles):
                raise forbid("A recall needs the agent or the curator role.", "role_required")
            scope.require_reader(sender, question, user=user)
            screening.check_labels(rules, question)
            traits = screening.read_traits(sender, masked, question, user=user)
            decision = screening.decide(rules, traits, masked, None)
        outcome = {"core": decision.core, "rule": decision.rule, "reason": decision.reason}
        terms = {name: getattr(decision, name) for name in _TERMS if not decision.skip}
        told = {**outcome, **terms, "skipped": decision.skip}
    except Refusal as refusal:
        error = refusal.error
        told = {"core": None, "rule": refusal.rule, "reason": str(error), "refusal": error.code}
    found = {
        "text": masked.text,
        "findings": [Finding(**vars(one)) for one in pipeline.findings_of(masked)],
        "kept": Counter(one.type for one in masked.findings if one.action == "keep"),
        "refused_types": sorted({one.type for one in masked.findings if one.action == "refuse"}),
        "special_categories": sorted(masked.categories),
        "uncovered_language": uncovered_language(masked.content),
    }
    unstored = {"retention_days": None, "legal_basis": None}
    return Routed.model_validate({"table": rules.table.digest, **unstored, **told, **found})


_TERMS = ("retention_days", "legal_basis", "readers")


def _sender(caller: Caller, question: RouteQuestion, *, user: bool) -> Caller:
    """A reviewer or an officer sends no such request, and so asks about a key that would."""
    if question.roles:
        return replace(caller, roles=frozenset(question.roles), reveal=True)
    if caller.roles.isdisjoint(routes.WRITE.roles):
        needed = "curator" if question.operation == "write" and not user else "agent"
        return replace(caller, roles=caller.roles | {needed}, reveal=True)
    return caller
