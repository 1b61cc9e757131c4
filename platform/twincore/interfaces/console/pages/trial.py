"""What would become of a message, under the table in force and under a proposal."""

from collections.abc import Iterator, Sequence

from fastapi import Response

import twincore_routing
from twincore.interfaces.console.page_context import PageContext, Screen
from twincore.interfaces.console.pages import rules
from twincore.schemas import routes
from twincore.schemas.memories import Finding, Routed

# The route looks nobody up. It only needs to know that there is a user.
_ANY_USER = "anyone"


def show(ctx: PageContext, results: Sequence[Routed] = ()) -> Response:
    ctx.require(routes.ROUTE)
    waiting = [one for one in rules.proposals(ctx) or () if one.status in rules.UNDECIDED]
    chosen = ctx.given("proposal") if ctx.form else ctx.asked("proposal")
    tables = map(
        twincore_routing.parse, [ctx.call(routes.RULES).table, *(p.table for p in waiting)]
    )
    known = {(table.digest, rule.id): rule for table in tables for rule in table.rules}
    named = {role for one in known.values() for role in (*one.spec.when.role, *one.spec.readers)}
    text = ctx.form.get("text", "")
    # The answer lacks some of a rule's terms, such as its decay and what it lets be revealed.
    fired = [known.get((one.table, one.rule or "")) if one.core else None for one in results]
    treatments = {
        (one.model_dump_json(exclude={"table"}), rule and rule.outcome)
        for one, rule in zip(results, fired, strict=True)
    }
    return ctx.render(
        "trial",
        waiting=waiting,
        chosen=chosen,
        roles=sorted(named - set(routes.WRITE.roles)),
        results=[(one, list(_marked(text, one.findings))) for one in results],
        fired=fired,
        differ=len(treatments) > 1,
    )


def attempt(ctx: PageContext) -> Response:
    text, writes = ctx.form.get("text", ""), ctx.given("operation") != "recall"
    is_shared = ctx.given("about") == "nobody"
    sender = ctx.given("sender") or ("curator" if writes and is_shared else "agent")
    question = {
        "operation": "write" if writes else "recall",
        "user_id": None if is_shared else _ANY_USER,
        "roles": [sender, *filter(None, [ctx.given("role")])],
        "intent": ctx.given("intent"),
        "purpose": ctx.given("purpose"),
        **({"text": text, "kind": ctx.given("kind")} if writes else {"query": text}),
    }
    tables = dict.fromkeys([None, ctx.given("proposal")])
    return show(ctx, [ctx.call(routes.ROUTE, **question, proposal=one) for one in tables])


def _marked(text: str, findings: Sequence[Finding]) -> Iterator[tuple[str, str | None]]:
    """The text in pieces, each with the type that was found there."""
    done = 0
    for finding in sorted(findings, key=lambda finding: finding.start):
        start = max(done, finding.start)
        yield text[done:start], None
        yield text[start : finding.end], finding.type
        done = max(done, finding.end)
    yield text[done:], None


SCREENS = (Screen("/try", show, {"try": attempt}),)
