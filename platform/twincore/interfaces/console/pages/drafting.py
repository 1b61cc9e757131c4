"""Writing a proposal, with forms or in YAML. The form holds the whole draft."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fastapi import Response

import twincore_routing
from twincore.errors import Conflict, Invalid
from twincore.interfaces.console import notes, table_form
from twincore.interfaces.console.page_context import PageContext, Screen, address
from twincore.interfaces.console.pages import rules
from twincore.schemas import routes
from twincore.schemas.rules import Rules
from twincore_routing import Problem, Table, TableError, parse


@dataclass(frozen=True)
class _Draft:
    base: Rules  # the version that it changes
    text: str
    # Fields that are not yet in `text`, and the table that they were filled from.
    typed: Mapping[str, str] = field(default_factory=dict)
    shown: Table | None = None


def _passing(text: str) -> Table | None:
    try:
        return parse(text)
    except TableError:
        return None


def _as_sent(ctx: PageContext, versions: Sequence[Rules]) -> _Draft:
    base = rules.numbered(versions, ctx.given("base") or versions[-1].version)
    shown = _passing(ctx.form.get("shown", ""))
    return _Draft(base, ctx.form.get("table", ""), ctx.form if shown else {}, shown)


def _render(
    ctx: PageContext, draft: _Draft, faults: Sequence[Problem] = (), **context: object
) -> Response:
    """`faults` are those that the fields would bring, so their lines are in no text on the page."""
    base, table = parse(draft.base.table), _passing(draft.text)
    shown = draft.shown or table or base
    return ctx.render(
        "propose",
        draft=draft,
        shown=shown,
        values=draft.typed or table_form.fields_of(shown),
        changes=twincore_routing.diff(base, table) if table else [],
        problems=twincore_routing.lint(draft.text),
        readers=rules.narrowed_readers(ctx, base, table or base),
        faults=faults,
        actions=table_form.actions_of(shown),
        categories=twincore_routing.CATEGORIES,
        **{"earlier": None, "clashes": False, **context},
    )


def show(ctx: PageContext) -> Response:
    ctx.require(routes.PROPOSE)
    versions = ctx.call(routes.HISTORY).items
    if ctx.form:
        return _render(ctx, _as_sent(ctx, versions))
    now = versions[-1]
    if not ctx.asked("again"):
        return _render(ctx, _Draft(now, now.table))
    earlier = ctx.call(routes.PROPOSAL, id=ctx.asked("again"))
    was = rules.numbered(versions, earlier.against).table
    text, clashes = twincore_routing.carry_over(was, earlier.table, now.table)
    return _render(ctx, _Draft(now, text), earlier=earlier, clashes=clashes)


def advance(ctx: PageContext) -> Response:
    """Put the fields into the text, and then show what changes or send it for review."""
    ctx.require(routes.PROPOSE)
    versions = ctx.call(routes.HISTORY).items
    sent, now = _as_sent(ctx, versions), versions[-1]
    failed = Invalid("The table does not pass lint.", code="invalid_table")
    if not _passing(sent.text):
        raise failed
    text = table_form.apply(sent.text, sent.shown, ctx.form) if sent.shown else sent.text
    if not _passing(text):
        ctx.error = failed
        return _render(ctx, sent, [p for p in twincore_routing.lint(text) if p.severity == "error"])
    if sent.base.version != now.version:
        text, clashes = twincore_routing.carry_over(sent.base.table, text, now.table)
        ctx.error = Conflict(
            "The table has changed since you began. Your edit is kept, on top of the new table. "
            "Read what it changes, and send it again.",
            code="table_changed",
        )
        return _render(ctx, _Draft(now, text), clashes=clashes)
    if ctx.given("do") == "check":
        return _render(ctx, _Draft(now, text))
    asked = {"table": text, "reason": notes.accepted(ctx, "reason"), "against": now.version}
    made = ctx.call(routes.PROPOSE, **asked, apply_to_stored="apply_to_stored" in ctx.form)
    return ctx.go(address(f"/rules/proposals/{made.id}"), "draft_sent")


SCREENS = (Screen("/rules/new", show, {"check": advance, "propose": advance, "resume": show}),)
