"""Finding a user, and reading what is remembered about them and who read it."""

from functools import partial

from fastapi import Response

from twincore.errors import Forbidden, Invalid, NotFound
from twincore.interfaces.console import people, periods, readers
from twincore.interfaces.console.page_context import PageContext, Screen, View, address
from twincore.interfaces.console.people import Person
from twincore.schemas import routes
from twincore.schemas.audit import Entry
from twincore.schemas.console import REVIEW_PURPOSE
from twincore.schemas.kinds import RESERVED_KINDS

_PAGE = 25


def ask(ctx: PageContext) -> Response:
    ctx.require(routes.SUBJECT)
    return ctx.render("users")


def find(ctx: PageContext) -> Response:
    return ctx.go(address(people.find(ctx, ctx.form.get("user_id", "")).path))


def memories(ctx: PageContext) -> Response:
    person = people.opened(ctx)
    whose = {"user_id": person.user_id, "purpose": REVIEW_PURPOSE}
    which = {"containing": ctx.given("query"), "cursor": ctx.given("after") or ctx.asked("after")}
    try:
        page = ctx.call(routes.LIST, **whose, **which, preserved=True, limit=_PAGE)
    except (Forbidden, Invalid) as error:  # the table may refuse it, and the other tabs still work
        page, ctx.error = None, error
    return ctx.render("user_memories", person=person, page=page)


def facts(ctx: PageContext) -> Response:
    person = people.opened(ctx)
    whose = {"user_id": person.user_id, "purpose": REVIEW_PURPOSE}
    try:
        page = ctx.call(routes.FACTS, **whose, history=True, cursor=ctx.asked("after"))
    except Forbidden as error:
        ctx.error = error
        return ctx.render("user_facts", person=person, facts=None)
    profile, blocks = ctx.call(routes.PROFILE, **whose), ctx.call(routes.BLOCKS, **whose)
    return ctx.render("user_facts", person=person, facts=page, profile=profile, blocks=blocks)


def _written(ctx: PageContext, person: Person) -> Entry:
    """The entry that stored the memory in the address, which shows that it is this user's."""
    which = {"subject": person.subject, "memory_id": ctx.part("memory")}
    for entry in ctx.call(routes.SEARCH, **which, log="operation", limit=1):
        return entry
    raise NotFound("No memory has this id.")


def memory(ctx: PageContext, *, reveal: bool = False) -> Response:
    person = people.opened(ctx)
    written = _written(ctx, person)
    purpose = ctx.given("purpose") if reveal else REVIEW_PURPOSE
    found = ctx.call(routes.GET, id=ctx.part("memory"), purpose=purpose, reveal=reveal)
    shown = {"memory": found, "written": written, "is_record": found.kind in RESERVED_KINDS}
    return ctx.render("memory", person=person, revealed=reveal, **shown)


def correct(ctx: PageContext) -> Response:
    person, text = people.opened(ctx), ctx.form.get("text", "")
    if person.open("rectification"):
        ctx.call(routes.UPDATE, id=_written(ctx, person).memory_id, text=text)
    else:
        change = {"memory_id": ctx.part("memory"), "text": text}
        ctx.call(routes.NEW_REQUEST, type="rectification", user_id=person.user_id, **change)
    return ctx.go(ctx.here(), "corrected")


def delete(ctx: PageContext) -> Response:
    person = people.opened(ctx)
    ctx.call(routes.DELETE, id=_written(ctx, person).memory_id)
    return ctx.go(address(person.path), "deleted")


def reads(ctx: PageContext) -> Response:
    person, named = people.opened(ctx), periods.named(ctx.service.clock().date())
    page = partial(ctx.render, "user_reads", person=person, periods=named)
    if ctx.asked("from") or ctx.asked("to"):
        try:
            days = periods.Days.between(ctx.asked("from"), ctx.asked("to"))
        except Invalid as error:
            ctx.error = error
            return page(days=periods.Days(), readers=None, latest=None)
    else:
        days = named.get(ctx.asked("period") or "", named["30-days"])
    everyone, latest = readers.tally(ctx, person.subject, days)
    return page(days=days, readers=everyone, latest=latest)


_ACTIONS: dict[str, View] = {
    "reveal": partial(memory, reveal=True),
    "correct": correct,
    "delete": delete,
}
SCREENS = (
    Screen("/users", ask, {"find": find}),
    Screen("/users/{subject}", memories, {"search": memories}),
    Screen("/users/{subject}/facts", facts),
    Screen("/users/{subject}/reads", reads),
    Screen("/users/{subject}/memories/{memory}", memory, _ACTIONS),
)
