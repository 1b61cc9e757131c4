"""What the guard and the table would make of a request, without carrying it out."""

from collections import Counter

from twincore.engine.service import Service
from twincore.operations.handlers import handles
from twincore.operations.memory import pipeline, read, scope, screening, write
from twincore.schemas import routes
from twincore.schemas.kinds import Body
from twincore.schemas.memories import Finding, Routed, RouteQuestion
from twincore.storage.caller import Caller
from twincore_guard import TokenBook, uncovered_language


@handles(routes.ROUTE)
def route(service: Service, caller: Caller, question: RouteQuestion) -> Routed:
    user = scope.concerns_user(caller, question.user_id)
    if caller.subject:
        scope.find_owner(service, caller, question.user_id)
    rules, writes = service.rules, question.operation == "write"
    screening.check_labels(rules, question)
    content = write.content_of(question) if writes else read.content_of(question)
    (scan,) = rules.scan([content])
    # An empty vault, so that the answer tells nothing about what a user has stored.
    masked = rules.guard.mask(scan, TokenBook() if user else None, allocate=user and writes)
    body = Body(
        kind=write.kind_of(question, user=user), intent=question.intent, purpose=question.purpose
    )
    decision = rules.table.decide(
        screening.write_traits(caller, masked, body, user=user)
        if writes
        else screening.read_traits(caller, masked, question, user=user)
    )
    if not screening.refused_types(masked):
        masked = rules.as_published(content, masked, decision.keep)
    refusal = screening.refused_types(masked)
    return Routed(
        core=None if refusal else decision.core,
        rule=None if refusal else decision.rule,
        table=decision.table,
        reason=refusal or decision.reason,
        retention_days=decision.retention_days,
        legal_basis=decision.legal_basis,
        text=masked.text,
        findings=[Finding(**vars(found)) for found in pipeline.findings_of(masked)],
        kept=Counter(found.type for found in masked.findings if found.action == "keep"),
        uncovered_language=uncovered_language(masked.content),
    )
