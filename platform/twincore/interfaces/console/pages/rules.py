"""The routing table: what is in force, what is proposed, and what went before."""

from collections.abc import Iterable, Sequence
from difflib import unified_diff

from fastapi import Response

import twincore_routing
from twincore.errors import Invalid, NotFound
from twincore.interfaces.console import notes
from twincore.interfaces.console.page_context import PageContext, Screen, address, step
from twincore.schemas import routes
from twincore.schemas.rules import Proposal, Rules
from twincore_routing import Table, parse

UNDECIDED = ("open", "approved")


def proposals(ctx: PageContext) -> list[Proposal] | None:
    """Newest first, or None for a key that the service would not show them to."""
    shown = ctx.may(routes.PROPOSALS) and ctx.viewer.sees_proposals
    return ctx.call(routes.PROPOSALS).items[::-1] if shown else None


def narrowed_readers(ctx: PageContext, old: Table, new: Table) -> dict[str, list[str]]:
    """Each rule that has other readers than before, with those of them that no key has."""
    before = {rule.id: rule.outcome.readers for rule in old.rules}
    changed = [one for one in new.rules if one.outcome.readers not in ((), before.get(one.id))]
    held = ctx.call(routes.ROLES_HELD) if changed else set()
    return {one.id: [role for role in one.outcome.readers if role not in held] for one in changed}


def _rollbacks(versions: Sequence[Rules]) -> dict[int, int]:
    """For each version that brought an earlier table back, the last one that had that table."""
    last: dict[str, int] = {}
    found = {}
    for one in versions:
        if last.get(one.digest, one.version) < one.version - 1:
            found[one.version] = last[one.digest]
        last[one.digest] = one.version
    return found


def active(ctx: PageContext) -> Response:
    versions = ctx.call(routes.HISTORY).items
    history = {"versions": versions[::-1], "rollbacks": _rollbacks(versions)}
    return ctx.render("rules", table=parse(versions[-1].table), proposals=proposals(ctx), **history)


def numbered(versions: Iterable[Rules], number: object) -> Rules:
    for one in versions:
        if str(one.version) == str(number):
            return one
    raise NotFound("No table has this version.")


def version(ctx: PageContext) -> Response:
    versions = ctx.call(routes.HISTORY).items
    one = numbered(versions, ctx.part("version"))
    return ctx.render("version", version=one, table=parse(one.table), in_force=one is versions[-1])


def roll_back(ctx: PageContext) -> Response:
    number = numbered(ctx.call(routes.HISTORY), ctx.part("version")).version
    made = ctx.call(routes.ROLLBACK, version=number, reason=notes.accepted(ctx, "reason"))
    return ctx.go(address(f"/rules/proposals/{made.id}"), "proposed")


def review(ctx: PageContext) -> Response:
    proposal = ctx.call(routes.PROPOSAL, id=ctx.part("id"))
    base = numbered(ctx.call(routes.HISTORY), proposal.against)
    old, new = parse(base.table), parse(proposal.table)
    lines = list(unified_diff(base.table.splitlines(), proposal.table.splitlines(), lineterm=""))
    before, after = ({rule.id: rule.spec for rule in table.rules} for table in (old, new))
    pairs = ((before.get(id), after.get(id)) for id in {**after, **before})
    return ctx.render(
        "proposal",
        proposal=proposal,
        base=base,
        # The ledger has these in English. Made again, they can be said in either language.
        changes=twincore_routing.diff(old, new),
        warnings=twincore_routing.lint(proposal.table),
        readers=narrowed_readers(ctx, old, new) if proposal.status in UNDECIDED else {},
        lines=lines[2:],
        edits=[(was, now) for was, now in pairs if was != now],
        workflows=[one for id, one in new.workflows.items() if one != old.workflows.get(id)],
    )


def approve(ctx: PageContext) -> Response:
    notes.accepted(ctx, "comment")
    return step(routes.APPROVE, "approved", "comment", "digest")(ctx)


def reject(ctx: PageContext) -> Response:
    notes.accepted(ctx, "comment")
    return step(routes.REJECT, "rejected", "comment")(ctx)


def activate(ctx: PageContext) -> Response:
    proposal = ctx.call(routes.PROPOSAL, id=ctx.part("id"))
    if proposal.apply_to_stored and "sure" not in ctx.form:
        raise Invalid("Confirm that stored memories may be destroyed. Nothing was activated.")
    return step(routes.ACTIVATE, "activated", then="/rules")(ctx)


_VERDICTS = {"approve": approve, "reject": reject, "activate": activate}
SCREENS = (
    Screen("/rules", active),
    Screen("/rules/proposals/{id}", review, _VERDICTS),
    Screen("/rules/versions/{version}", version, {"roll-back": roll_back}),
)
