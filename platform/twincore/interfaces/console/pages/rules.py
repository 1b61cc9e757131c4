"""The routing table: what is in force, what is proposed, and what went before."""

from collections.abc import Sequence
from difflib import unified_diff
from functools import lru_cache

from fastapi import Response

import twincore_routing
from twincore.errors import Invalid, NotFound
from twincore.interfaces.console.page_context import PageContext, Screen, address, step
from twincore.schemas import routes
from twincore.schemas.rules import Proposal, Rules

UNDECIDED = ("open", "approved")
_parsed = lru_cache(8)(twincore_routing.parse)


def proposals(ctx: PageContext) -> list[Proposal] | None:
    """Newest first, or None for a key that the service would not show them to."""
    shown = ctx.may(routes.PROPOSALS) and ctx.viewer.sees_proposals
    return ctx.call(routes.PROPOSALS).items[::-1] if shown else None


def active(ctx: PageContext) -> Response:
    versions = ctx.call(routes.HISTORY).items[::-1]
    table = _parsed(versions[0].table)
    return ctx.render("rules", versions=versions, table=table, proposals=proposals(ctx))


def _version(ctx: PageContext) -> tuple[Rules, Sequence[Rules]]:
    versions = ctx.call(routes.HISTORY).items
    for one in versions:
        if str(one.version) == ctx.part("version"):
            return one, versions
    raise NotFound("No table has this version.")


def version(ctx: PageContext) -> Response:
    one, versions = _version(ctx)
    table = _parsed(one.table)
    return ctx.render("version", version=one, table=table, in_force=one is versions[-1])


def roll_back(ctx: PageContext) -> Response:
    number = _version(ctx)[0].version
    made = ctx.call(routes.ROLLBACK, version=number, reason=ctx.given("reason"))
    return ctx.go(address(f"/rules/proposals/{made.id}"), "proposed")


def draft(ctx: PageContext) -> Response:
    ctx.require(routes.PROPOSE)
    return ctx.render("propose", rules=ctx.call(routes.RULES))


def propose(ctx: PageContext) -> Response:
    asked = {"table": ctx.form.get("table"), "reason": ctx.given("reason")}
    made = ctx.call(routes.PROPOSE, **asked, apply_to_stored="apply_to_stored" in ctx.form)
    return ctx.go(address(f"/rules/proposals/{made.id}"), "proposed")


def _base(versions: Sequence[Rules], proposal: Proposal) -> Rules:
    """The version that the proposal would replace, or did."""
    if proposal.status in UNDECIDED:
        return versions[-1]
    base = versions[0]
    for one in versions:
        if one.proposal == proposal.id or one.activated_at > proposal.proposed_at:
            break
        base = one
    return base


def review(ctx: PageContext) -> Response:
    proposal = ctx.call(routes.PROPOSAL, id=ctx.part("id"))
    base = _base(ctx.call(routes.HISTORY).items, proposal)
    lines = list(unified_diff(base.table.splitlines(), proposal.table.splitlines(), lineterm=""))
    before, after = ({r.id: r.spec for r in _parsed(one.table).rules} for one in (base, proposal))
    pairs = ((before.get(id), after.get(id)) for id in {**after, **before})
    edits = [(old, new) for old, new in pairs if old != new]
    were, proposed = (_parsed(one.table).workflows for one in (base, proposal))
    workflows = [one for id, one in proposed.items() if one != were.get(id)]
    changes = {"lines": lines[2:], "edits": edits, "workflows": workflows}
    return ctx.render("proposal", proposal=proposal, base=base, **changes)


def activate(ctx: PageContext) -> Response:
    proposal = ctx.call(routes.PROPOSAL, id=ctx.part("id"))
    if proposal.apply_to_stored and "sure" not in ctx.form:
        raise Invalid("Confirm that stored memories may be destroyed. Nothing was activated.")
    return step(routes.ACTIVATE, "activated", then="/rules")(ctx)


_VERDICTS = {
    "approve": step(routes.APPROVE, "approved", "comment", "digest"),
    "reject": step(routes.REJECT, "rejected", "comment"),
    "activate": activate,
}
SCREENS = (
    Screen("/rules", active),
    Screen("/rules/new", draft, {"propose": propose}),
    Screen("/rules/proposals/{id}", review, _VERDICTS),
    Screen("/rules/versions/{version}", version, {"roll-back": roll_back}),
)
